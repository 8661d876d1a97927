package wire

import (
	"encoding/binary"
	"fmt"
	"io"
)

// Encoder gathers frames in memory until it is flushed. The zero value is ready to use.
type Encoder struct {
	codec codec
}

// Method adds a method frame. If m cannot be encoded, the next Flush fails.
// To avoid an allocation, pass a method that is already on the heap.
func (e *Encoder) Method(channel uint16, m Method) {
	start := e.begin(FrameMethod, channel)
	e.codec.buf = binary.BigEndian.AppendUint32(e.codec.buf, uint32(m.id()))
	m.fields(&e.codec)
	e.end(start)
}

// Header adds a content header frame.
func (e *Encoder) Header(channel uint16, header ContentHeader) {
	start := e.begin(FrameHeader, channel)
	e.codec.buf = append(e.codec.buf, 0, classBasic, 0, 0)
	e.codec.longLong(&header.BodySize)
	e.codec.buf = append(e.codec.buf, header.Properties...)
	e.end(start)
}

// Body adds all or part of a body, in frames of at most frameMax bytes.
func (e *Encoder) Body(channel uint16, body []byte, frameMax int) {
	for len(body) > 0 {
		n := min(len(body), frameMax-frameOverheadBytes)
		start := e.begin(FrameBody, channel)
		e.codec.buf = append(e.codec.buf, body[:n]...)
		e.end(start)
		body = body[n:]
	}
}

// Heartbeat adds a heartbeat frame.
func (e *Encoder) Heartbeat() { e.end(e.begin(FrameHeartbeat, 0)) }

// Len returns the number of bytes gathered.
func (e *Encoder) Len() int { return len(e.codec.buf) }

// Flush writes the gathered frames in one call and, come what may, forgets them.
func (e *Encoder) Flush(w io.Writer) error {
	frames, err := e.codec.buf, e.codec.err
	e.codec = codec{buf: frames[:0]}
	if err != nil {
		return fmt.Errorf("encode a method: %w", err)
	}
	if len(frames) > 0 {
		_, err = w.Write(frames)
	}
	return err
}

func (e *Encoder) begin(kind FrameType, channel uint16) (start int) {
	e.codec.encoding = true
	e.codec.buf = append(e.codec.buf, byte(kind), byte(channel>>8), byte(channel))
	return e.codec.beginSized()
}

func (e *Encoder) end(start int) {
	e.codec.endSized(start)
	e.codec.buf = append(e.codec.buf, frameEnd)
}
