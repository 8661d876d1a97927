package replicate

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"

	"github.com/warrenmq/warren/replicate/internal/protocol"
	"github.com/warrenmq/warren/replicate/internal/wire"
)

const (
	linkBufferBytes = 64 << 10
	// smallBufferBytes are for reading on a volume that may rest, and for writing
	// little. A larger block goes past the buffer.
	smallBufferBytes = 2 << 10
	// maxQueuedMessages is far more than the shipping window allows. Only
	// heartbeats to a peer that has stopped reading can reach it.
	maxQueuedMessages = 1 << 16
)

var (
	errLinkReplaced  = errors.New("a newer link to the same peer is up")
	errSendQueueFull = errors.New("the peer has stopped reading")
)

// A link has a writer only while it writes.
var (
	smallWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, smallBufferBytes) }}
	largeWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, linkBufferBytes) }}
)

// link is one connection to one peer.
type link struct {
	conn    net.Conn
	life    context.Context
	end     context.CancelCauseFunc
	pending signal
	// The rest is guarded by the volume's mu.
	queue        []protocol.Message
	transmitting bool
}

// Link replicates over conn until it breaks, ctx ends, or another call links
// the same peer. It closes conn, and says why. The peer must have been
// authenticated as a member of the same cluster, and must call Link too.
func (v *Volume) Link(ctx context.Context, peer Member, conn net.Conn) error {
	l := &link{conn: conn, pending: newSignal()}
	l.life, l.end = context.WithCancelCause(v.life)
	defer context.AfterFunc(ctx, func() { l.end(context.Cause(ctx)) })()
	context.AfterFunc(l.life, func() { _ = conn.Close() })

	v.step(func(m *protocol.Machine) {
		if old := v.links[peer]; old != nil {
			old.end(errLinkReplaced)
		}
		v.links[peer] = l
		m.Linked(peer)
	})
	l.end(v.receive(l, peer))
	v.step(func(m *protocol.Machine) {
		if v.links[peer] == l {
			m.Unlinked(peer)
			delete(v.links, peer)
		}
	})
	return context.Cause(l.life)
}

func (v *Volume) receive(l *link, peer Member) error {
	bufferBytes := linkBufferBytes
	if v.mayRest {
		bufferBytes = smallBufferBytes
	}
	reader := bufio.NewReaderSize(l.conn, bufferBytes)
	for {
		message, err := wire.Read(reader)
		if err != nil {
			return err
		}
		v.step(func(m *protocol.Machine) {
			if v.links[peer] == l {
				err = m.Receive(peer, message)
			}
		})
		if err != nil {
			v.log.Warn("closing the link to a peer", "peer", peer.Node, "error", err)
			return err
		}
	}
}

// send is called with mu held.
func (v *Volume) send(l *link, message protocol.Message) {
	if len(l.queue) == maxQueuedMessages {
		l.end(errSendQueueFull)
	}
	// Once one message is dropped, so are all after it: a link has no gaps.
	if l.life.Err() != nil {
		return
	}
	l.queue = append(l.queue, message)
	if l.pending.raise(); !l.transmitting {
		l.transmitting = true
		v.workers.Go(func() { v.transmit(l) })
	}
}

// transmit runs until the link ends, or has nothing to send for a volume that rests.
func (v *Volume) transmit(l *link) {
	var batch []protocol.Message
	for {
		select {
		case <-l.pending:
		case <-l.life.Done():
			return
		}
		v.mu.Lock()
		batch, l.queue = l.queue, batch[:0]
		if !v.storing {
			if len(batch) == 0 {
				l.transmitting, l.queue = false, nil
				v.mu.Unlock()
				return
			}
			l.pending.raise()
		}
		v.mu.Unlock()

		if err := writeMessages(l.conn, batch); err != nil {
			l.end(err)
			return
		}
		clear(batch)
	}
}

func writeMessages(conn net.Conn, batch []protocol.Message) error {
	pool, bytes := &smallWriters, 0
	for _, message := range batch {
		bytes += wire.Size(message)
	}
	if bytes > smallBufferBytes {
		pool = &largeWriters
	}
	writer := pool.Get().(*bufio.Writer)
	defer pool.Put(writer)
	defer writer.Reset(nil)
	writer.Reset(conn)
	for _, message := range batch {
		if err := wire.Write(writer, message); err != nil {
			return err
		}
	}
	return writer.Flush()
}
