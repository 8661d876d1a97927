package journal

import "encoding/binary"

// codec appends varints to data, or takes them from it.
type codec struct {
	data           []byte
	reading, short bool
}

func number[T ~uint64 | ~int64 | ~uint32 | ~uint8](c *codec, fields ...*T) {
	for _, field := range fields {
		if !c.reading {
			c.data = binary.AppendUvarint(c.data, uint64(*field))
		} else if value, size := binary.Uvarint(c.data); size > 0 {
			*field, c.data = T(value), c.data[size:]
		} else {
			c.short = true
		}
	}
}

func list[S ~[]T, T any](c *codec, items *S, each func(*T)) {
	count := uint64(len(*items))
	if number(c, &count); c.reading && count > 0 {
		*items = make(S, min(count, uint64(len(c.data))+1)) // any more would prove short
	}
	for i := range *items {
		each(&(*items)[i])
	}
}

func text(c *codec, field *string) {
	bytes := []byte(*field)
	list(c, &bytes, func(b *byte) { number(c, b) })
	*field = string(bytes)
}

func flag(c *codec, field *bool) {
	var bit uint8
	if *field {
		bit = 1
	}
	number(c, &bit)
	*field = bit != 0
}
