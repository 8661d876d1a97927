package replicate

import (
	"bufio"
	"context"
	"errors"
	"net"

	"github.com/warrenmq/warren/replicate/internal/protocol"
	"github.com/warrenmq/warren/replicate/internal/wire"
)

const (
	linkBufferBytes = 64 << 10
	// maxQueuedMessages is far more than the shipping window allows. Only
	// heartbeats to a peer that has stopped reading can reach it.
	maxQueuedMessages = 1 << 16
)

var (
	errLinkReplaced = errors.New("a newer link to the same peer is up")
	errLinkClogged  = errors.New("the peer has stopped reading")
)

// link is one connection to one peer.
type link struct {
	life    context.Context
	end     context.CancelCauseFunc
	pending signal
	// queue is guarded by the volume's mu.
	queue []protocol.Message
}

// Link replicates over conn until it breaks, ctx ends, or another call links
// the same peer. It closes conn, and says why. The peer must have been
// authenticated as a member of the same cluster, and must call Link too.
func (v *Volume) Link(ctx context.Context, peer Member, conn net.Conn) error {
	l := &link{pending: newSignal()}
	l.life, l.end = context.WithCancelCause(v.life)
	defer context.AfterFunc(ctx, func() { l.end(context.Cause(ctx)) })()
	context.AfterFunc(l.life, func() { _ = conn.Close() })

	v.step(func(m *protocol.Machine) {
		if old := v.links[peer]; old != nil {
			old.end(errLinkReplaced)
		}
		v.links[peer] = l
		m.Linked(peer)
		v.workers.Go(func() { l.end(v.transmit(l, conn)) })
	})
	l.end(v.receive(l, peer, conn))
	v.step(func(m *protocol.Machine) {
		if v.links[peer] == l {
			m.Unlinked(peer)
			delete(v.links, peer)
		}
	})
	return context.Cause(l.life)
}

func (v *Volume) receive(l *link, peer Member, conn net.Conn) error {
	reader := bufio.NewReaderSize(conn, linkBufferBytes)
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

func (l *link) send(message protocol.Message) {
	if len(l.queue) == maxQueuedMessages {
		l.end(errLinkClogged)
	}
	// Once one message is dropped, so are all after it: a link has no gaps.
	if l.life.Err() == nil {
		l.queue = append(l.queue, message)
		l.pending.raise()
	}
}

func (v *Volume) transmit(l *link, conn net.Conn) error {
	writer := bufio.NewWriterSize(conn, linkBufferBytes)
	var batch []protocol.Message
	for {
		select {
		case <-l.pending:
		case <-l.life.Done():
			return nil
		}
		v.mu.Lock()
		batch, l.queue = l.queue, batch[:0]
		v.mu.Unlock()

		for _, message := range batch {
			if err := wire.Write(writer, message); err != nil {
				return err
			}
		}
		if err := writer.Flush(); err != nil {
			return err
		}
		clear(batch)
	}
}
