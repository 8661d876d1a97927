package frames

import (
	"fmt"
	"io"
	"math"
)

// decoder gives zeros once it has failed.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.rest, d.err = nil, err
	}
}

// finish returns the first error, and counts unread bytes as one.
func (d *decoder) finish() error {
	if len(d.rest) > 0 {
		d.fail(fmt.Errorf("%d bytes are left over", len(d.rest)))
	}
	return d.err
}

func (d *decoder) take(count int) (taken []byte) {
	if count > len(d.rest) {
		d.fail(io.ErrUnexpectedEOF)
		return nil
	}
	taken, d.rest = d.rest[:count], d.rest[count:]
	return taken
}

func (d *decoder) integer(width int) (value int64) {
	for _, b := range d.take(width) {
		value = value<<8 | int64(b)
	}
	return value
}

func (d *decoder) text(width int) string { return string(d.take(int(d.integer(width)))) }

// each calls item until it has consumed a run of bytes that follows its length.
func (d *decoder) each(item func(*decoder)) {
	inner := decoder{rest: d.take(int(d.integer(4)))}
	for len(inner.rest) > 0 {
		item(&inner)
	}
	if inner.err != nil {
		d.fail(inner.err)
	}
}

// method leaves out the fields that are zero.
func (d *decoder) method() Method {
	id := methodID{uint16(d.integer(2)), uint16(d.integer(2))}
	name, ok := methodNames[id]
	if !ok {
		d.fail(fmt.Errorf("there is no method %v", id))
	}
	fields := d.fields(fieldsOf(signatures[name].fields))
	for name, value := range fields {
		if value == false || value == "" || value == int64(0) {
			delete(fields, name)
		}
	}
	return Method{name, fields}
}

func (d *decoder) contentHeader() (bodyBytes int, properties Table) {
	d.take(4) // class and weight
	bodyBytes, flags := int(d.integer(8)), d.integer(2)
	var present []field
	for i, f := range fieldsOf(propertyFields) {
		if flags&(1<<(15-i)) != 0 {
			present = append(present, f)
		}
	}
	return bodyBytes, d.fields(present)
}

func (d *decoder) fields(fields []field) Table {
	values := Table{}
	var bits, bit int64
	for _, f := range fields {
		switch f.kind {
		case "bit":
			if bit == 0 {
				bits = d.integer(1)
			}
			values[f.name] = bits&(1<<bit) != 0
			bit++
		case "shortstr":
			values[f.name] = d.text(1)
		case "longstr":
			values[f.name] = d.text(4)
		case "table":
			values[f.name] = d.table()
		default:
			values[f.name] = d.integer(widths[f.kind])
		}
	}
	return values
}

func (d *decoder) table() Table {
	table := Table{}
	d.each(func(d *decoder) {
		name := d.text(1)
		if _, repeated := table[name]; repeated {
			d.fail(fmt.Errorf("a table has %q twice", name))
		}
		table[name] = d.value()
	})
	return table
}

func (d *decoder) value() any {
	tag := byte(d.integer(1))
	switch tag {
	case 't':
		return d.integer(1) != 0
	case 'l':
		return d.integer(8)
	case 'd':
		return math.Float64frombits(uint64(d.integer(8)))
	case 'S':
		return d.text(4)
	case 'x':
		return Table{"bytes": d.text(4)}
	case 'F':
		return d.table()
	case 'A':
		items := []any{}
		d.each(func(d *decoder) { items = append(items, d.value()) })
		return items
	}
	for _, kind := range tagged {
		if kind.tag == tag {
			return Table{kind.name: d.integer(kind.width)}
		}
	}
	d.fail(fmt.Errorf("there is no field type %q", tag))
	return nil
}
