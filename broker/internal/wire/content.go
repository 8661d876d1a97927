package wire

import "errors"

const classBasic = 60

// ContentHeader is the frame between a method that carries a message and its body.
type ContentHeader struct {
	BodySize   uint64
	Properties []byte // the flags and the list, as sent
}

// DecodeContentHeader splits a header frame's payload, which the result aliases.
func DecodeContentHeader(payload []byte) (ContentHeader, *Exception) {
	c := codec{buf: payload}
	class, _, size := c.takeUint(2), c.takeUint(2), c.takeUint(8)
	if c.err != nil {
		return ContentHeader{}, Errorf(FrameError, "cannot decode content header: %v", c.err)
	}
	if class != classBasic {
		return ContentHeader{}, Errorf(UnexpectedFrame, "expected content header for class %d, got one for class %d instead", classBasic, class)
	}
	return ContentHeader{BodySize: size, Properties: c.buf}, nil
}

// Properties is a view of a message's properties. A nil slice is an absent one.
type Properties struct {
	ContentType     []byte
	ContentEncoding []byte
	Headers         []byte // as EncodeTable returns them
	DeliveryMode    uint8
	Priority        uint8
	CorrelationID   []byte
	ReplyTo         []byte
	Expiration      []byte
	MessageID       []byte
	Timestamp       uint64
	Type            []byte
	UserID          []byte
	AppID           []byte
	ClusterID       []byte

	zeros uint16 // the flags of the numbers that were sent as zero, so that Append keeps them
}

// propertyCodec visits the properties that its flags say are present.
type propertyCodec struct {
	codec
	flags uint16
	bit   uint16 // the next property's flag
}

func (c *propertyCodec) present(set bool) bool {
	bit := c.bit
	c.bit >>= 1
	if c.encoding && set {
		c.flags |= bit
	}
	return c.flags&bit != 0
}

func (c *propertyCodec) text(v *[]byte) {
	if c.present(*v != nil) {
		c.shortBytes(v)
	}
}

func number[T uint8 | uint64](c *propertyCodec, v *T, zeros *uint16) {
	bit := c.bit
	if !c.present(*v != 0 || *zeros&bit != 0) {
		return
	}
	switch v := any(v).(type) {
	case *uint8:
		c.octet(v)
	case *uint64:
		c.longLong(v)
	}
	if *v == 0 {
		*zeros |= bit
	}
}

func (p *Properties) fields(c *propertyCodec) {
	c.bit = 1 << 15
	c.text(&p.ContentType)
	c.text(&p.ContentEncoding)
	if c.present(p.Headers != nil) {
		if c.encoding {
			putLong(&c.codec, p.Headers)
		} else {
			p.Headers = c.takeLong()
			c.walk('F', p.Headers, 1, nil)
		}
	}
	number(c, &p.DeliveryMode, &p.zeros)
	number(c, &p.Priority, &p.zeros)
	if !c.encoding && c.flags&(2*c.bit-1) == 0 { // most messages have none of the rest
		return
	}
	c.text(&p.CorrelationID)
	c.text(&p.ReplyTo)
	c.text(&p.Expiration)
	c.text(&p.MessageID)
	number(c, &p.Timestamp, &p.zeros)
	c.text(&p.Type)
	c.text(&p.UserID)
	c.text(&p.AppID)
	c.text(&p.ClusterID)
}

var errUnknownProperties = errors.New("there is more than the fourteen basic properties")

// DecodeProperties checks raw throughout, headers included, and returns a view of it.
func DecodeProperties(raw []byte) (Properties, *Exception) {
	var p Properties
	c := propertyCodec{codec: codec{buf: raw}}
	c.short(&c.flags)
	p.fields(&c)
	if c.flags&0b11 != 0 || len(c.buf) > 0 {
		c.fail(errUnknownProperties)
	}
	if c.err != nil {
		return Properties{}, Errorf(FrameError, "cannot decode message properties: %v", c.err)
	}
	return p, nil
}

// Append adds the encoded properties to buf.
func (p *Properties) Append(buf []byte) ([]byte, error) {
	c := propertyCodec{codec: codec{buf: append(buf, 0, 0), encoding: true}}
	p.fields(&c)
	c.buf[len(buf)], c.buf[len(buf)+1] = byte(c.flags>>8), byte(c.flags)
	return c.buf, c.err
}
