package mesh

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/pki"
)

// This file carries the brokers' streams, on one connection for each pair of nodes.
// That is made once either of the two attends, so an active-passive cluster has none.

type streamLinks struct {
	ctx   context.Context
	own   hello
	serve func(node string, stream net.Conn)
}

// LinkStreams passes each stream that a peer opens to serve, on a goroutine of
// its own, until ctx ends. Of two nodes, the one whose name sorts first dials.
func (m *Mesh) LinkStreams(ctx context.Context, charter, disk string, serve func(node string, stream net.Conn)) {
	m.mu.Lock()
	links := &streamLinks{ctx: ctx, own: hello{Charter: charter, Disk: disk, Since: m.seat.Since}, serve: serve}
	m.streams = links
	m.mu.Unlock()

	forEach(ctx, m, &m.peers, func(p *peer) {
		if m.cfg.Self < p.seat.Name && m.shipsTo(p) {
			m.redial(ctx, p, func(ctx context.Context, p *peer) bool {
				if !m.awaitTrunks(ctx, func() bool { return m.wantsTrunk(p) }) {
					return false
				}
				conn, err := m.dial(ctx, p.seat, streamProtocol)
				return err == nil && m.runTrunk(links, p, conn)
			})
		}
	})
	m.mu.Lock()
	m.streams = nil
	m.mu.Unlock()
}

// DialStream waits while the node is out of reach. The stream breaks when the node falls silent.
func (m *Mesh) DialStream(ctx context.Context, node string) (net.Conn, error) {
	var open, broken *trunk
	for m.awaitTrunks(ctx, func() bool { open = m.trunks[node]; return open != nil && open != broken }) {
		if stream, err := open.open(ctx); err == nil {
			return stream, nil
		} else if ctx.Err() == nil {
			open.cut()
			broken = open
		}
	}
	return nil, errors.Join(errors.New(node+" is out of reach"), context.Cause(ctx))
}

func (m *Mesh) acceptTrunk(conn *tls.Conn) {
	m.mu.Lock()
	links, p := m.streams, m.findPeer(pki.PeerName(conn))
	m.mu.Unlock()
	if links != nil && p != nil && m.shipsTo(p) {
		m.runTrunk(links, p, conn)
	}
}

// runTrunk returns when the connection has broken, and reports whether it came up.
func (m *Mesh) runTrunk(links *streamLinks, p *peer, conn *tls.Conn) bool {
	name := p.seat.Name
	if _, met := links.own.meet(p, conn); !met {
		return false
	}
	t := newTrunk(forBlocks(conn), m.cfg.Self < name)
	ctx, cancel := either(links.ctx, p.life)
	defer cancel()
	context.AfterFunc(ctx, t.cut)

	m.mu.Lock()
	if earlier := m.trunks[name]; earlier != nil {
		earlier.cut()
	}
	m.trunks[name] = t
	m.announceTrunks()
	m.mu.Unlock()

	t.accept(func(stream net.Conn) { links.serve(name, stream) })

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.trunks[name] == t {
		delete(m.trunks, name)
	}
	return true
}

// awaitTrunks checks a condition under the lock, and reports whether it came true before ctx ended.
func (m *Mesh) awaitTrunks(ctx context.Context, condition func() bool) bool {
	for ctx.Err() == nil {
		m.mu.Lock()
		met, news := condition(), m.trunkNews
		m.mu.Unlock()
		if met {
			return true
		}
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
	return false
}

func (m *Mesh) announceTrunks() {
	close(m.trunkNews)
	m.trunkNews = make(chan struct{})
}

func (m *Mesh) wantsTrunk(p *peer) bool {
	return (m.own.Attends || p.report.Attends) && m.contact(p, m.awakeNow()) == gossip.Heard
}

// tendTrunks follows the heartbeats, which notice a loss long before TCP does. The lock is held.
func (m *Mesh) tendTrunks(now time.Time) {
	for _, p := range m.peers {
		switch t, contact := m.trunks[p.seat.Name], m.contact(p, now); {
		case t != nil && (contact == gossip.Silent || contact == gossip.Refusing):
			t.cut()
		case t == nil && m.cfg.Self < p.seat.Name && m.wantsTrunk(p):
			m.announceTrunks()
		}
	}
}

// changed is for news of a peer.
func (m *Mesh) changed() {
	m.mu.Lock()
	m.tendTrunks(m.awakeNow())
	m.mu.Unlock()
	m.cfg.Changed()
}
