package wire

import (
	"encoding/binary"
	"io"
)

// ProtocolHeader is the first thing that a client sends.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// MinFrameBytes is the smallest frame limit that peers may agree on.
const MinFrameBytes = 4096

const (
	frameHeaderBytes   = 7
	frameOverheadBytes = frameHeaderBytes + 1
	frameEnd           = 0xCE

	// The read buffer starts small, for idle connections, and grows under load.
	minReadBufferBytes = 4 << 10
	maxReadBufferBytes = 256 << 10
)

// FrameType says what a frame's payload is.
type FrameType uint8

// The frame types.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8
)

// Frame is one frame. Its payload is valid until the next is read.
type Frame struct {
	Type    FrameType
	Channel uint16
	Payload []byte
}

// Reader splits a stream into frames. It reads from its source only when it
// holds no whole frame, so the source's Read is the moment before blocking.
type Reader struct {
	// FrameMax limits a frame's payload. Strictly the limit includes the
	// framing, but some clients forget that.
	FrameMax int

	source     io.Reader
	buf        []byte
	start, end int
	busy       bool // the last read filled the buffer
}

// NewReader returns a Reader that accepts payloads of up to frameMax bytes.
func NewReader(source io.Reader, frameMax int) *Reader {
	return &Reader{FrameMax: frameMax, source: source, buf: make([]byte, minReadBufferBytes)}
}

// Next returns the next frame. Bad framing gives an *Exception, after which
// the stream cannot be read further.
func (r *Reader) Next() (Frame, error) {
	if err := r.need(frameHeaderBytes); err != nil {
		return Frame{}, err
	}
	header := r.buf[r.start:]
	frame := Frame{Type: FrameType(header[0]), Channel: binary.BigEndian.Uint16(header[1:])}
	size := int64(binary.BigEndian.Uint32(header[3:]))
	switch frame.Type {
	case FrameMethod, FrameHeader, FrameBody, FrameHeartbeat:
	default:
		return Frame{}, Errorf(FrameError, "type %d: unknown_frame", frame.Type)
	}
	if size > int64(r.FrameMax) {
		return Frame{}, Errorf(FrameError, "type %d: {frame_too_large,%d,%d}", frame.Type, size, r.FrameMax-frameOverheadBytes)
	}
	if err := r.need(int(size) + frameOverheadBytes); err != nil {
		return Frame{}, err
	}
	last := r.start + frameHeaderBytes + int(size)
	if r.buf[last] != frameEnd {
		return Frame{}, Errorf(FrameError, "type %d: {invalid_frame_end_marker,%d}", frame.Type, r.buf[last])
	}
	frame.Payload = r.buf[r.start+frameHeaderBytes : last : last]
	r.start = last + 1
	return frame, nil
}

func (r *Reader) need(n int) error {
	if r.end-r.start >= n {
		return nil
	}
	held := r.buf[r.start:r.end]
	if n > len(r.buf) || r.busy && len(r.buf) < maxReadBufferBytes {
		r.buf = make([]byte, max(n, min(2*len(r.buf), maxReadBufferBytes)))
	}
	r.start, r.end = 0, copy(r.buf, held)
	read, err := io.ReadAtLeast(r.source, r.buf[r.end:], n-r.end)
	r.end += read
	r.busy = r.end == len(r.buf)
	return err
}
