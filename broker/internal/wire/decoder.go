package wire

import "errors"

var errTrailingBytes = errors.New("bytes follow the last argument")

// Decoder decodes method frames. The zero value is ready to use.
type Decoder struct {
	codec codec

	// The methods that come once a message are decoded in place.
	publish BasicPublish
	deliver BasicDeliver
	ack     BasicAck
}

// Method decodes a method frame's payload. The result is valid until the next call.
func (d *Decoder) Method(payload []byte) (Method, *Exception) {
	d.codec = codec{buf: payload}
	id := MethodID(d.codec.takeUint(4))
	m := d.blank(id)
	if m == nil {
		return nil, &Exception{Code: CommandInvalid, Detail: "unknown " + id.String(), Cause: id}
	}
	m.fields(&d.codec)
	if len(d.codec.buf) > 0 {
		d.codec.fail(errTrailingBytes)
	}
	if err := d.codec.err; err != nil {
		return nil, &Exception{Code: FrameError, Detail: "cannot decode " + id.String() + ": " + err.Error(), Cause: id}
	}
	return m, nil
}

func (d *Decoder) blank(id MethodID) Method {
	switch id {
	case d.publish.id():
		return &d.publish
	case d.deliver.id():
		return &d.deliver
	case d.ack.id():
		return &d.ack
	}
	if known, ok := methods[id]; ok {
		return known.blank()
	}
	return nil
}
