package mesh

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/warrenmq/warren/agent/internal/pki"
	"github.com/warrenmq/warren/replicate"
)

// hello opens a volume link or a trunk in both directions, as JSON after a 16-bit length.
type hello struct {
	// Charter keeps apart copies that go by the records of different etcds.
	Charter string `json:"charter"`
	Disk    string `json:"disk"`
	// Since keeps out a forgotten node whose name has gone to another.
	Since uint64 `json:"since,omitempty"`
}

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

// meet closes the connection unless the peer goes by the same charter, and is the one that has its seat.
func (own hello) meet(p *peer, conn net.Conn) (theirs hello, met bool) {
	theirs, err := exchange(conn, own)
	if met = err == nil && theirs.Charter == own.Charter && theirs.Since == p.seat.Since; !met {
		_ = conn.Close()
	}
	return theirs, met
}

func exchange(conn net.Conn, own hello) (theirs hello, err error) {
	text, err := json.Marshal(own)
	if err != nil {
		return theirs, err
	}
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return theirs, err
	}
	if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(text))), text...)); err != nil {
		return theirs, err
	}
	var length uint16
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return theirs, err
	}
	text = make([]byte, length)
	if _, err := io.ReadFull(conn, text); err != nil {
		return theirs, err
	}
	return theirs, errors.Join(json.Unmarshal(text, &theirs), conn.SetDeadline(time.Time{}))
}
