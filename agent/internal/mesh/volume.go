package mesh

import (
	"context"
	"crypto/tls"

	"github.com/warrenmq/warren/agent/internal/pki"
	"github.com/warrenmq/warren/replicate"
)

type volumeLinks struct {
	ctx    context.Context
	volume *replicate.Volume
	own    hello
}

// LinkVolume keeps the volume linked to every peer's copy until ctx ends. Of
// two nodes, the one whose name sorts first dials.
func (m *Mesh) LinkVolume(ctx context.Context, volume *replicate.Volume, charter, disk string) {
	m.mu.Lock()
	links := &volumeLinks{ctx: ctx, volume: volume, own: hello{Charter: charter, Disk: disk, Since: m.seat.Since}}
	m.volume = links
	m.mu.Unlock()

	forEach(ctx, m, &m.peers, func(p *peer) {
		if m.cfg.Self < p.seat.Name && m.shipsTo(p) {
			m.redial(ctx, p, func(ctx context.Context, p *peer) bool {
				conn, err := m.dial(ctx, p.seat, volumeProtocol)
				return err == nil && links.serve(p, conn)
			})
		}
	})
	m.mu.Lock()
	m.volume = nil
	m.mu.Unlock()
}

func (m *Mesh) shipsTo(p *peer) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.seat.HoldsCopy() && p.seat.HoldsCopy()
}

func (m *Mesh) acceptLink(conn *tls.Conn) {
	m.mu.Lock()
	links, p := m.volume, m.findPeer(pki.PeerName(conn))
	m.mu.Unlock()
	if links != nil && p != nil && m.shipsTo(p) {
		links.serve(p, conn)
	}
}

// serve runs a link until it breaks, and reports whether it came up.
func (l *volumeLinks) serve(p *peer, conn *tls.Conn) bool {
	theirs, met := l.own.meet(p, conn)
	if !met {
		return false
	}
	ctx, cancel := either(l.ctx, p.life)
	defer cancel()
	// The volume says what a broken link means for the in-sync set.
	_ = l.volume.Link(ctx, replicate.Member{Node: pki.PeerName(conn), Disk: theirs.Disk}, forBlocks(conn))
	return true
}
