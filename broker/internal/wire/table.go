package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
)

// MaxTableDepth limits how deeply tables and arrays nest.
const MaxTableDepth = 32

var errTooDeep = fmt.Errorf("tables and arrays nest more than %d deep", MaxTableDepth)

// Table is a field table. A value is nil, bool, int64, float32, float64,
// Decimal, string, []byte, Timestamp, []any or Table. Integers of every width
// decode to int64, so that they compare by value.
type Table map[string]any

// Decimal is Value divided by ten to the power of Scale.
type Decimal struct {
	Scale uint8
	Value uint32
}

// Timestamp counts seconds since 1970.
type Timestamp uint64

// EncodeTable returns a table's fields, sorted by name: equal tables give equal bytes.
func EncodeTable(t Table) ([]byte, error) {
	c := codec{encoding: true}
	c.putFields(t)
	return c.buf, c.err
}

// DecodeTable undoes EncodeTable.
func DecodeTable(fields []byte) (Table, error) {
	var c codec
	t := c.decodeFields(fields, 1)
	return t, c.err
}

func (c *codec) table(t *Table) {
	if c.encoding {
		start := c.beginSized()
		c.putFields(*t)
		c.endSized(start)
	} else {
		*t = c.decodeFields(c.takeLong(), 1)
	}
}

func (c *codec) putFields(t Table) {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		putShort(c, name)
		c.putValue(t[name])
	}
}

func (c *codec) putValue(value any) {
	switch v := value.(type) {
	case nil:
		c.buf = append(c.buf, 'V')
	case bool:
		c.buf = append(c.buf, 't')
		c.bits(&v)
	case int64:
		c.buf = binary.BigEndian.AppendUint64(append(c.buf, 'l'), uint64(v))
	case float32:
		c.buf = binary.BigEndian.AppendUint32(append(c.buf, 'f'), math.Float32bits(v))
	case float64:
		c.buf = binary.BigEndian.AppendUint64(append(c.buf, 'd'), math.Float64bits(v))
	case Decimal:
		c.buf = binary.BigEndian.AppendUint32(append(c.buf, 'D', v.Scale), v.Value)
	case Timestamp:
		c.buf = binary.BigEndian.AppendUint64(append(c.buf, 'T'), uint64(v))
	case string:
		c.buf = append(c.buf, 'S')
		putLong(c, v)
	case []byte:
		c.buf = append(c.buf, 'x')
		putLong(c, v)
	case []any:
		c.buf = append(c.buf, 'A')
		start := c.beginSized()
		for _, element := range v {
			c.putValue(element)
		}
		c.endSized(start)
	case Table:
		c.buf = append(c.buf, 'F')
		c.table(&v)
	default:
		c.fail(fmt.Errorf("a field table cannot hold a %T", value))
	}
}

// takeValue consumes one value and returns its type tag and its bytes.
func (c *codec) takeValue() (tag byte, raw []byte) {
	switch tag = byte(c.takeUint(1)); tag {
	case 'V':
		return tag, nil
	case 't', 'b', 'B':
		return tag, c.take(1)
	case 's', 'u':
		return tag, c.take(2)
	case 'I', 'i', 'f':
		return tag, c.take(4)
	case 'D':
		return tag, c.take(5)
	case 'l', 'L', 'd', 'T':
		return tag, c.take(8)
	case 'S', 'x', 'A', 'F':
		return tag, c.takeLong()
	}
	c.fail(fmt.Errorf("unknown field type %q", tag))
	return tag, nil
}

// walk checks the contents of a table (tag 'F') or an array, without
// allocating, and shows each of its own values to visit, if that is not nil.
func (c *codec) walk(tag byte, contents []byte, depth int, visit func(name []byte, tag byte, raw []byte)) {
	if depth > MaxTableDepth {
		c.fail(errTooDeep)
		return
	}
	rest := c.buf
	for c.buf = contents; len(c.buf) > 0 && c.err == nil; {
		var name []byte
		if tag == 'F' {
			name = c.takeShort()
		}
		switch inner, raw := c.takeValue(); {
		case c.err != nil:
		case visit != nil:
			visit(name, inner, raw)
		case inner == 'F' || inner == 'A':
			c.walk(inner, raw, depth+1, nil)
		}
	}
	c.buf = rest
}

func (c *codec) decodeFields(fields []byte, depth int) Table {
	t := Table{}
	c.walk('F', fields, depth, func(name []byte, tag byte, raw []byte) {
		t[string(name)] = c.decodeValue(tag, raw, depth)
	})
	return t
}

func (c *codec) decodeValue(tag byte, raw []byte, depth int) any {
	switch tag {
	case 't':
		return raw[0] != 0
	case 'b':
		return int64(int8(raw[0]))
	case 'B':
		return int64(raw[0])
	case 's':
		return int64(int16(binary.BigEndian.Uint16(raw)))
	case 'u':
		return int64(binary.BigEndian.Uint16(raw))
	case 'I':
		return int64(int32(binary.BigEndian.Uint32(raw)))
	case 'i':
		return int64(binary.BigEndian.Uint32(raw))
	case 'l', 'L':
		return int64(binary.BigEndian.Uint64(raw))
	case 'f':
		return math.Float32frombits(binary.BigEndian.Uint32(raw))
	case 'd':
		return math.Float64frombits(binary.BigEndian.Uint64(raw))
	case 'D':
		return Decimal{Scale: raw[0], Value: binary.BigEndian.Uint32(raw[1:])}
	case 'T':
		return Timestamp(binary.BigEndian.Uint64(raw))
	case 'S':
		return string(raw)
	case 'x':
		return bytes.Clone(raw)
	case 'F':
		return c.decodeFields(raw, depth+1)
	case 'A':
		array := []any{}
		c.walk('A', raw, depth+1, func(_ []byte, tag byte, raw []byte) {
			array = append(array, c.decodeValue(tag, raw, depth+1))
		})
		return array
	}
	return nil
}
