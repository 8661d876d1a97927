package wan

import (
	"context"
	"encoding/binary"
	"net"
	"sync"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// maxIntakeBytes is how much of unsettled messages a link holds, beyond the first of them.
const maxIntakeBytes = 16 << 20

// intake stops reading from a source while the link holds too much. A prefetch count
// cannot do that, and the library buffers all that comes. It follows the frames to know.
type intake struct {
	net.Conn
	life context.Context
	room chan struct{}

	// Only the reader uses these: the start of the next frame, and how much is left of this one.
	header []byte
	skip   int

	mu        sync.Mutex
	sizes     []int // of the unsettled messages, of which the last may be incomplete
	bytes     int
	unlimited bool
}

func newIntake(life context.Context, stream net.Conn) *intake {
	return &intake{Conn: stream, life: life, room: make(chan struct{}, 1)}
}

func (in *intake) Read(p []byte) (int, error) {
	for in.full() {
		select {
		case <-in.room:
		case <-in.life.Done():
			return 0, net.ErrClosed
		}
	}
	n, err := in.Conn.Read(p)
	in.follow(p[:n])
	return n, err
}

func (in *intake) full() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.bytes > maxIntakeBytes && len(in.sizes) > 1 && !in.unlimited
}

func (in *intake) follow(data []byte) {
	const headerBytes, endBytes = 7, 1
	for len(data) > 0 {
		if in.skip > 0 {
			n := min(in.skip, len(data))
			in.skip, data = in.skip-n, data[n:]
			continue
		}
		n := min(headerBytes-len(in.header), len(data))
		if in.header, data = append(in.header, data[:n]...), data[n:]; len(in.header) == headerBytes {
			size := int(binary.BigEndian.Uint32(in.header[3:]))
			in.count(wire.FrameType(in.header[0]), size)
			in.header, in.skip = in.header[:0], size+endBytes
		}
	}
}

func (in *intake) count(frame wire.FrameType, size int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if frame == wire.FrameHeader {
		in.sizes = append(in.sizes, 0)
	}
	if (frame == wire.FrameHeader || frame == wire.FrameBody) && len(in.sizes) > 0 {
		in.sizes[len(in.sizes)-1] += size
		in.bytes += size
	}
}

// settled gives back the room of a message. Taking it to be the oldest evens out.
func (in *intake) settled() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.bytes, in.sizes = in.bytes-in.sizes[0], in.sizes[1:]
	in.wake()
}

// liftLimit lets the answer to a close through.
func (in *intake) liftLimit() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.unlimited = true
	in.wake()
}

func (in *intake) wake() {
	select {
	case in.room <- struct{}{}:
	default:
	}
}
