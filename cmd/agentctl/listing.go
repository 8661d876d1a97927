package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/warrenmq/warren/cmd/internal/render"
)

// listing is how rabbitmqctl shows a list of the management API.
type listing struct {
	// item is the API's type. Each of its plain fields is a column under its JSON name.
	item reflect.Type
	// derived are the columns that rabbitmqctl names or spells differently.
	derived  map[string]func(row) any
	defaults []string
	// keep, if it is set, chooses the items to show.
	keep func(row) bool
}

// row is one item as JSON has it.
type row = map[string]any

// field finds a value by its path of JSON names.
func field(path ...string) func(row) any {
	return func(r row) any {
		for _, name := range path[:len(path)-1] {
			r, _ = r[name].(row)
		}
		return r[path[len(path)-1]]
	}
}

func (l listing) known() map[string]func(row) any {
	columns := map[string]func(row) any{}
	for f := range l.item.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && f.Type.Kind() != reflect.Struct {
			columns[name] = field(name)
		}
	}
	maps.Copy(columns, l.derived)
	return columns
}

// columnChoice is the arguments of a command that lists.
type columnChoice struct {
	Columns []string `arg:"" optional:"" name:"column" help:"What to show. An unknown one lists those that there are."`
}

func (s session) list(ctx context.Context, from route, l listing, chosen []string) error {
	names := words(chosen...)
	if len(names) == 0 {
		names = l.defaults
	}
	known := l.known()
	for _, name := range names {
		if known[name] == nil {
			return usageError{fmt.Errorf("there is no column %q; %s", name, suggestion(name, known))}
		}
	}
	var items []row
	if err := s.get(ctx, from, &items); err != nil {
		return err
	}
	if l.keep != nil {
		items = slices.DeleteFunc(items, func(item row) bool { return !l.keep(item) })
	}

	rows := make([]row, len(items))
	table := [][]string{names}
	for i, item := range items {
		cells := make([]string, len(names))
		rows[i] = row{}
		for j, name := range names {
			rows[i][name] = known[name](item)
			cells[j] = render.Escape(cell(name, rows[i][name]))
		}
		table = append(table, cells)
	}
	return s.result(rows, s.table(table))
}

// tableColumns are the columns that show as [] when they are absent.
var tableColumns = []string{"arguments", "client_properties", "effective_policy_definition", "tags"}

func cell(column string, value any) string {
	switch value := value.(type) {
	case nil:
		if slices.Contains(tableColumns, column) {
			return "[]"
		}
		return ""
	case row:
		return erlangTerm(value)
	case []any:
		var words []string
		for _, word := range value {
			words = append(words, fmt.Sprint(word))
		}
		return "[" + strings.Join(words, ", ") + "]"
	}
	return fmt.Sprint(value)
}

// erlangTerm spells an AMQP table as rabbitmqctl does: [{"x-max-length",10}].
func erlangTerm(value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return "undefined"
	case string:
		return fmt.Sprintf("%q", value)
	case row:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, fmt.Sprintf("{%q,%s}", key, erlangTerm(value[key])))
		}
	case []any:
		for _, item := range value {
			parts = append(parts, erlangTerm(item))
		}
	default:
		return fmt.Sprint(value)
	}
	return "[" + strings.Join(parts, ",") + "]"
}

func compactJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it has just been decoded
	return strings.TrimSpace(text.String())
}

// words takes arguments apart at commas and spaces. It is never nil.
func words(arguments ...string) []string {
	return append([]string{}, strings.Fields(strings.ReplaceAll(strings.Join(arguments, " "), ",", " "))...)
}
