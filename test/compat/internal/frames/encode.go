package frames

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// encoder keeps its errors until the end.
type encoder struct {
	bytes.Buffer
	err error
}

func (e *encoder) fail(format string, args ...any) {
	e.err = errors.Join(e.err, fmt.Errorf(format, args...))
}

// as returns the zero value for a field that was left out.
func as[T any](e *encoder, value any) T {
	typed, ok := value.(T)
	if !ok && value != nil {
		e.fail("%s is not a %T", format(value), typed)
	}
	return typed
}

func (e *encoder) integer(width int, value int64) {
	for i := width - 1; i >= 0; i-- {
		e.WriteByte(byte(value >> (8 * i)))
	}
}

func (e *encoder) text(width int, text string) {
	if len(text) >= 1<<(8*width) {
		e.fail("%q is too long", text)
	}
	e.integer(width, int64(len(text)))
	e.WriteString(text)
}

// sized writes what fill writes, after its length.
func (e *encoder) sized(fill func(*encoder)) {
	var inner encoder
	fill(&inner)
	e.text(4, inner.String())
	e.err = errors.Join(e.err, inner.err)
}

func (e *encoder) frame(kind byte, channel uint16, fill func(*encoder)) {
	e.WriteByte(kind)
	e.integer(2, int64(channel))
	e.sized(fill)
	e.WriteByte(frameEnd)
}

func (e *encoder) method(channel uint16, m Method) {
	s, ok := signatures[m.Name]
	if !ok {
		e.fail("there is no method %s", m.Name)
	}
	fields := maps.Clone(m.Fields)
	if hasContent(m.Name) {
		delete(fields, "properties")
		delete(fields, "body")
		defer e.content(channel, as[Table](e, m.Fields["properties"]), as[string](e, m.Fields["body"]))
	}
	e.frame(methodFrame, channel, func(e *encoder) {
		e.integer(2, int64(s.id.class))
		e.integer(2, int64(s.id.method))
		e.fields(fieldsOf(s.fields), fields)
	})
}

func (e *encoder) content(channel uint16, properties Table, body string) {
	var present []field
	var flags int64
	for i, f := range fieldsOf(propertyFields) {
		if _, ok := properties[f.name]; ok {
			present = append(present, f)
			flags |= 1 << (15 - i)
		}
	}
	e.frame(headerFrame, channel, func(e *encoder) {
		e.integer(2, basicClass)
		e.integer(2, 0)
		e.integer(8, int64(len(body)))
		e.integer(2, flags)
		e.fields(present, properties)
	})
	for part := range slices.Chunk([]byte(body), frameMaxBytes-frameOverheadBytes) {
		e.frame(bodyFrame, channel, func(e *encoder) { e.Write(part) })
	}
}

func (e *encoder) fields(fields []field, values Table) {
	for name := range values {
		if !slices.ContainsFunc(fields, func(f field) bool { return f.name == name }) {
			e.fail("there is no field %s", name)
		}
	}
	bit := 0 // no method has two runs of bits, or more than eight
	for _, f := range fields {
		switch value := values[f.name]; f.kind {
		case "bit":
			if bit == 0 {
				e.WriteByte(0)
			}
			if as[bool](e, value) {
				e.Bytes()[e.Len()-1] |= 1 << bit
			}
			bit++
		case "shortstr":
			e.text(1, as[string](e, value))
		case "longstr":
			e.text(4, as[string](e, value))
		case "table":
			e.table(as[Table](e, value))
		default:
			e.integer(widths[f.kind], as[int64](e, value))
		}
	}
}

func (e *encoder) table(table Table) {
	e.sized(func(e *encoder) {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			e.text(1, name)
			e.value(table[name])
		}
	})
}

func (e *encoder) value(value any) {
	switch value := value.(type) {
	case bool:
		e.WriteString(map[bool]string{false: "t\x00", true: "t\x01"}[value])
	case int64:
		e.WriteByte('l')
		e.integer(8, value)
	case float64:
		e.WriteByte('d')
		e.integer(8, int64(math.Float64bits(value)))
	case string:
		e.WriteByte('S')
		e.text(4, value)
	case []any:
		e.WriteByte('A')
		e.sized(func(e *encoder) {
			for _, item := range value {
				e.value(item)
			}
		})
	case Table:
		e.tableOrTagged(value)
	default:
		e.fail("a table cannot hold a %T", value)
	}
}

func (e *encoder) tableOrTagged(table Table) {
	if text, ok := table["bytes"].(string); ok {
		e.WriteByte('x')
		e.text(4, text)
		return
	}
	for _, kind := range tagged {
		if bits, ok := table[kind.name].(int64); ok {
			e.WriteByte(kind.tag)
			e.integer(kind.width, bits)
			return
		}
	}
	e.WriteByte('F')
	e.table(table)
}
