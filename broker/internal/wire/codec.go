package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const maxShortStringBytes = 255

var errTruncated = errors.New("a field runs past the end of the frame")

// codec moves values between variables and bytes in either direction, so that
// a method's layout is written down once. Its first error sticks.
type codec struct {
	buf      []byte // what is left to decode, or what has been encoded
	encoding bool
	err      error
}

func (c *codec) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// take consumes n bytes, or fails and consumes everything.
func (c *codec) take(n uint64) []byte {
	if n > uint64(len(c.buf)) {
		c.fail(errTruncated)
		c.buf = nil
		return nil
	}
	taken := c.buf[:n:n]
	c.buf = c.buf[n:]
	return taken
}

func (c *codec) takeUint(width uint64) (n uint64) {
	if len(c.buf) >= 8 { // one load, whatever the width
		n, c.buf = binary.BigEndian.Uint64(c.buf)>>(64-8*width), c.buf[width:]
		return n
	}
	for _, b := range c.take(width) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (c *codec) takeShort() []byte { return c.take(c.takeUint(1)) }
func (c *codec) takeLong() []byte  { return c.take(c.takeUint(4)) }

func (c *codec) octet(v *uint8) {
	if c.encoding {
		c.buf = append(c.buf, *v)
	} else {
		*v = uint8(c.takeUint(1))
	}
}

func (c *codec) short(v *uint16) {
	if c.encoding {
		c.buf = binary.BigEndian.AppendUint16(c.buf, *v)
	} else {
		*v = uint16(c.takeUint(2))
	}
}

func (c *codec) long(v *uint32) {
	if c.encoding {
		c.buf = binary.BigEndian.AppendUint32(c.buf, *v)
	} else {
		*v = uint32(c.takeUint(4))
	}
}

func (c *codec) longLong(v *uint64) {
	if c.encoding {
		c.buf = binary.BigEndian.AppendUint64(c.buf, *v)
	} else {
		*v = c.takeUint(8)
	}
}

// bits packs up to eight flags into an octet, the first one lowest.
func (c *codec) bits(flags ...*bool) {
	var packed uint8
	for i, flag := range flags {
		if *flag {
			packed |= 1 << i
		}
	}
	c.octet(&packed)
	if !c.encoding {
		for i, flag := range flags {
			*flag = packed&(1<<i) != 0
		}
	}
}

func (c *codec) shortString(v *string) {
	if c.encoding {
		putShort(c, *v)
	} else if text := c.takeShort(); *v != string(text) { // a repeat costs no allocation
		*v = string(text)
	}
}

func (c *codec) shortBytes(v *[]byte) {
	if c.encoding {
		putShort(c, *v)
	} else {
		*v = c.takeShort()
	}
}

func (c *codec) longString(v *string) {
	if c.encoding {
		putLong(c, *v)
	} else {
		*v = string(c.takeLong())
	}
}

func putShort[T string | []byte](c *codec, text T) {
	if len(text) > maxShortStringBytes {
		c.fail(fmt.Errorf("a name of %d bytes is over the limit of %d", len(text), maxShortStringBytes))
		return
	}
	c.buf = append(append(c.buf, byte(len(text))), text...)
}

func putLong[T string | []byte](c *codec, text T) {
	c.buf = append(binary.BigEndian.AppendUint32(c.buf, uint32(len(text))), text...)
}

// beginSized leaves room for a 32-bit size, which endSized fills in.
func (c *codec) beginSized() (start int) {
	c.buf = append(c.buf, 0, 0, 0, 0)
	return len(c.buf)
}

func (c *codec) endSized(start int) {
	binary.BigEndian.PutUint32(c.buf[start-4:], uint32(len(c.buf)-start))
}
