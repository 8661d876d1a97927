package wire

import (
	"iter"
	"math"
)

// Field is one value of a table or an array, still encoded. A table can be
// edited through its fields without changing a byte of the others.
type Field struct {
	Name    []byte // nil in an array
	Encoded []byte // the type tag, then the value
}

// Fields yields the fields of a table that has been checked, as
// Properties.Headers has. They alias it.
func Fields(table []byte) iter.Seq[Field] { return fields(table, true) }

func fields(contents []byte, named bool) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for c := (codec{buf: contents}); len(c.buf) > 0; {
			var f Field
			if named {
				f.Name = c.takeShort()
			}
			rest := c.buf
			c.takeValue()
			if f.Encoded = rest[:len(rest)-len(c.buf)]; c.err != nil || !yield(f) {
				return
			}
		}
	}
}

// Lookup returns a checked table's first field of that name.
func Lookup(table []byte, name string) (Field, bool) {
	for f := range Fields(table) {
		if string(f.Name) == name {
			return f, true
		}
	}
	return Field{}, false
}

// contents returns the bytes of the value, if it is of the given type.
func (f Field) contents(want byte) ([]byte, bool) {
	c := codec{buf: f.Encoded}
	if tag, raw := c.takeValue(); tag == want {
		return raw, true
	}
	return nil, false
}

// Text returns the value if it is a string.
func (f Field) Text() ([]byte, bool) { return f.contents('S') }

// Table returns the value's fields if it is a table.
func (f Field) Table() ([]byte, bool) { return f.contents('F') }

// Array returns the value's contents, for Elements, if it is an array.
func (f Field) Array() ([]byte, bool) { return f.contents('A') }

// Elements is Fields for the contents of an array.
func Elements(array []byte) iter.Seq[Field] { return fields(array, false) }

// Value decodes the value, as a Table would hold it.
func (f Field) Value() any {
	c := codec{buf: f.Encoded}
	tag, raw := c.takeValue()
	return c.decodeValue(tag, raw, 1)
}

// Append adds the field to the fields of a table.
func (f Field) Append(table []byte) []byte {
	return append(append(append(table, byte(len(f.Name))), f.Name...), f.Encoded...)
}

// NewField encodes a value that a Table can hold.
func NewField(name string, value any) Field {
	c := codec{encoding: true}
	if c.putValue(value); c.err != nil {
		panic(c.err)
	}
	return Field{[]byte(name), c.buf}
}

// TableField wraps the encoded fields of a table.
func TableField(name string, table []byte) Field { return sizedField(name, 'F', table) }

// ArrayField wraps the encoded elements of an array.
func ArrayField(name string, array []byte) Field { return sizedField(name, 'A', array) }

func sizedField(name string, tag byte, contents []byte) Field {
	c := codec{buf: []byte{tag}}
	putLong(&c, contents)
	return Field{[]byte(name), c.buf}
}

// Without returns a copy of a checked table that has no field of that name. It is never nil.
func Without(table []byte, name string) []byte {
	kept := make([]byte, 0, len(table))
	for f := range Fields(table) {
		if string(f.Name) != name {
			kept = f.Append(kept)
		}
	}
	return kept
}

// With returns a copy of a checked table in which f takes the place of any field of its name.
func With(table []byte, f Field) []byte { return f.Append(Without(table, string(f.Name))) }

// TypeName returns what RabbitMQ's error texts call the type of a value of a
// Table. An integer's width is not kept, so it gets the one that most clients would send.
func TypeName(value any) string {
	switch v := value.(type) {
	case bool:
		return "bool"
	case int64:
		if math.MinInt32 <= v && v <= math.MaxInt32 {
			return "signedint"
		}
		return "long"
	case float32:
		return "float"
	case float64:
		return "double"
	case Decimal:
		return "decimal"
	case Timestamp:
		return "timestamp"
	case string:
		return "longstr"
	case []byte:
		return "binary"
	case []any:
		return "array"
	case Table:
		return "table"
	}
	return "void"
}
