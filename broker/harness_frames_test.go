package broker_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/internal/wire"
)

const rawFrameMax = 128 << 10

// raw is a client that does only what it is told, frame by frame, on channel 1.
type raw struct {
	t       testing.TB
	socket  net.Conn
	frames  *wire.Reader
	decoder wire.Decoder
	out     wire.Encoder

	properties []byte // of what it publishes
}

// greeted returns a client that has got as far as connection.start.
func (n *node) greeted() *raw {
	r := &raw{t: n.t, socket: must(net.Dial("tcp", n.address)), properties: noProperties}
	n.t.Cleanup(func() { _ = r.socket.Close() })
	check(r.socket.SetDeadline(time.Now().Add(patience)))
	r.frames = wire.NewReader(r.socket, rawFrameMax)
	must(io.WriteString(r.socket, wire.ProtocolHeader))
	await[*wire.ConnectionStart](r)
	return r
}

func (n *node) raw(heartbeatSeconds uint16) *raw {
	r := n.greeted()
	r.out.Method(0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest"})
	await[*wire.ConnectionTune](r)
	r.out.Method(0, &wire.ConnectionTuneOk{FrameMax: rawFrameMax, Heartbeat: heartbeatSeconds})
	r.out.Method(0, &wire.ConnectionOpen{VirtualHost: "/"})
	await[*wire.ConnectionOpenOk](r)
	call[*wire.ChannelOpenOk](r, &wire.ChannelOpen{})
	return r
}

// flush renews the deadline, so that a long test need not be quick.
func (r *raw) flush() {
	check(r.socket.SetDeadline(time.Now().Add(patience)))
	check(r.out.Flush(r.socket))
}

var noProperties = []byte{0, 0}

func (r *raw) publish(m *wire.BasicPublish, body []byte) {
	r.out.Method(1, m)
	r.out.Header(1, wire.ContentHeader{BodySize: uint64(len(body)), Properties: r.properties})
	r.out.Body(1, body, rawFrameMax)
}

// method returns the next method, passing over content and heartbeats.
func (r *raw) method() (wire.Method, error) {
	for {
		frame, err := r.frames.Next()
		if err != nil {
			return nil, err
		}
		if frame.Type == wire.FrameMethod {
			m, exception := r.decoder.Method(frame.Payload)
			if exception != nil {
				return nil, exception
			}
			return m, nil
		}
	}
}

// await flushes, and demands that the next method is an M.
func await[M wire.Method](r *raw) M {
	r.t.Helper()
	r.flush()
	m, err := r.method()
	wanted, ok := m.(M)
	if !ok {
		r.t.Fatalf("got %T %+v and error %v, want %T", m, m, err, wanted)
	}
	return wanted
}

func call[M wire.Method](r *raw, m wire.Method) M {
	r.t.Helper()
	r.out.Method(1, m)
	return await[M](r)
}

// sendUntilUnread sends what add encodes again and again, and demands that the broker stops reading before limitMiB.
func (r *raw) sendUntilUnread(limitMiB int, add func()) {
	r.t.Helper()
	for sent := 0; sent < limitMiB<<20; {
		add()
		sent += r.out.Len()
		check(r.socket.SetWriteDeadline(time.Now().Add(500 * time.Millisecond)))
		err := r.out.Flush(r.socket)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		check(err)
	}
	r.t.Fatalf("the broker has read %d MiB", limitMiB)
}

func (r *raw) publishUntilUnread(m *wire.BasicPublish) {
	r.t.Helper()
	body := make([]byte, 64<<10)
	r.sendUntilUnread(128, func() { r.publish(m, body) })
}
