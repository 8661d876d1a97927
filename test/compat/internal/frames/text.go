// Package frames is a bare AMQP 0-9-1 client. Unlike a client library it sends
// whatever it is given and hides nothing that comes back, and it shares no code
// with the broker under test.
//
// A method reads and prints as its name and the inside of a TOML inline table:
//
//	queue.declare queue="a", durable=true, arguments={x-max-length=2}
//	basic.publish routing-key="a", body="m1", properties={headers={n={int16=7}}}
//
// A field that is left out is zero. In a field table an integer is a long, and
// the types that TOML lacks are written as {int16=7}, {bytes="a"} or {void=0}.
package frames

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Table holds bool, int64, float64, string, []any and Table values.
type Table = map[string]any

// Method is a method frame. Its content, if any, is in the fields "properties" and "body".
type Method struct {
	Name   string
	Fields Table
}

// Parse reads a method's text. Its fields are checked only when it is sent.
func Parse(text string) (Method, error) {
	name, fields, _ := strings.Cut(text, " ")
	var document struct{ Fields Table }
	if err := toml.Unmarshal([]byte("Fields={"+fields+"}"), &document); err != nil {
		return Method{}, fmt.Errorf("parse %q: %w", text, err)
	}
	if document.Fields == nil {
		document.Fields = Table{}
	}
	return Method{name, document.Fields}, nil
}

// Text returns a string field.
func (m Method) Text(field string) string { text, _ := m.Fields[field].(string); return text }

// Number returns an integer field.
func (m Method) Number(field string) int64 { number, _ := m.Fields[field].(int64); return number }

// Flag returns a bit field.
func (m Method) Flag(field string) bool { return m.Fields[field] == true }

// String sorts each table by name, since the order of its entries means nothing.
func (m Method) String() string { return strings.TrimSpace(m.Name + " " + formatEntries(m.Fields)) }

func formatEntries(table Table) string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(table)) {
		entries = append(entries, name+"="+format(table[name]))
	}
	return strings.Join(entries, ", ")
}

func format(value any) string {
	switch value := value.(type) {
	case Table:
		return "{" + formatEntries(value) + "}"
	case []any:
		var items []string
		for _, item := range value {
			items = append(items, format(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		return fmt.Sprintf("%q", value)
	case float64:
		return fmt.Sprintf("%#g", value)
	default:
		return fmt.Sprint(value)
	}
}
