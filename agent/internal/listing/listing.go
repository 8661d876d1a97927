// Package listing filters, sorts, pages and trims answers by the parameters of RabbitMQ's management API.
package listing

import (
	"cmp"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
	maxColumns      = 100
	maxFilterBytes  = 255
)

// page is RabbitMQ's.
type page struct {
	FilteredCount int   `json:"filtered_count"`
	ItemCount     int   `json:"item_count"`
	Items         []any `json:"items"`
	Page          int   `json:"page"`
	PageCount     int   `json:"page_count"`
	PageSize      int   `json:"page_size"`
	TotalCount    int   `json:"total_count"`
}

// Shape returns what the query asks for of an answer. Of one that is no slice, it only picks columns.
func Shape(query url.Values, answer any) (any, error) {
	wanted, err := readColumns(query.Get("columns"))
	if err != nil || answer == nil {
		return nil, err
	}
	list := reflect.ValueOf(answer)
	if list.Kind() != reflect.Slice || list.Type().Elem().Kind() == reflect.Uint8 {
		return wanted.pick(list), nil
	}
	rows, err := filter(list, query.Get("name"), query.Get("use_regex") == "true")
	if err != nil {
		return nil, err
	}
	if by := query.Get("sort"); by != "" {
		sortBy(rows, strings.Split(by, "."))
	}
	if query.Get("sort_reverse") == "true" {
		slices.Reverse(rows)
	}
	if !query.Has("page") && query.Get("pagination") != "true" {
		return wanted.pickEach(rows), nil
	}
	p, err := turnTo(query, len(rows))
	if err != nil {
		return nil, err
	}
	p.TotalCount, p.Items = list.Len(), wanted.pickEach(rows[(p.Page-1)*p.PageSize:][:p.ItemCount])
	return p, nil
}

// filter ignores case. Its regular expressions take linear time.
func filter(list reflect.Value, name string, isPattern bool) ([]reflect.Value, error) {
	if len(name) > maxFilterBytes {
		return nil, admin.ErrInvalid.Errorf("name may have up to %d bytes", maxFilterBytes)
	}
	if !isPattern {
		name = regexp.QuoteMeta(name)
	}
	pattern, err := regexp.Compile("(?i)" + name)
	if err != nil {
		return nil, admin.ErrInvalid.Errorf("name is no regular expression: %v", err)
	}
	rows := make([]reflect.Value, 0, list.Len())
	for _, row := range list.Seq2() {
		if name == "" || pattern.MatchString(text(field(row, []string{"name"}))) {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func sortBy(rows []reflect.Value, path []string) {
	type keyed struct {
		key   sortKey
		place int
		row   reflect.Value
	}
	all := make([]keyed, len(rows))
	for i, row := range rows {
		all[i] = keyed{keyOf(field(row, path)), i, row}
	}
	slices.SortFunc(all, func(a, b keyed) int { return cmp.Or(a.key.compare(b.key), a.place-b.place) })
	for i := range all {
		rows[i] = all[i].row
	}
}

func turnTo(query url.Values, rows int) (page, error) {
	number, badNumber := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	size, badSize := strconv.Atoi(cmp.Or(query.Get("page_size"), strconv.Itoa(defaultPageSize)))
	if badNumber != nil || badSize != nil || number < 1 || size < 1 || size > maxPageSize {
		return page{}, admin.ErrInvalid.Errorf("page must be 1 or more, and page_size from 1 to %d", maxPageSize)
	}
	pages := (rows + size - 1) / size
	if number > max(pages, 1) {
		return page{}, admin.ErrInvalid.Errorf("page_out_of_range") // which clients match
	}
	return page{FilteredCount: rows, ItemCount: min(size, rows-(number-1)*size), Page: number, PageCount: pages, PageSize: size}, nil
}

// columns is a tree of names. Where it is empty, all is wanted.
type columns map[string]columns

func readColumns(list string) (columns, error) {
	if strings.Count(list, ",")+strings.Count(list, ".") >= maxColumns {
		return nil, admin.ErrInvalid.Errorf("columns may have up to %d names", maxColumns)
	}
	root := columns{}
	for path := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		branch := root
		for name := range strings.SplitSeq(path, ".") {
			if branch[name] == nil {
				branch[name] = columns{}
			}
			branch = branch[name]
		}
	}
	return root, nil
}

func (c columns) pickEach(rows []reflect.Value) []any {
	picked := make([]any, len(rows))
	for i, row := range rows {
		picked[i] = c.pick(row)
	}
	return picked
}

func (c columns) pick(value reflect.Value) any {
	if len(c) == 0 {
		return value.Interface()
	}
	value = asEncoded(direct(value))
	if value.Kind() == reflect.Slice {
		var rows []reflect.Value
		for _, row := range value.Seq2() {
			rows = append(rows, row)
		}
		return c.pickEach(rows)
	}
	picked := make(map[string]any, len(c))
	for name, within := range c {
		if found := field(value, []string{name}); found.IsValid() {
			picked[name] = within.pick(found)
		}
	}
	return picked
}
