package mesh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// ErrOtherCookie is the trouble with a peer whose certificate this node's cookie did not sign.
var ErrOtherCookie = errors.New("it has a different cookie")

var errOtherCluster = errors.New("it belongs to another cluster: run agentctl join_cluster there or, if its data is not needed, empty its data_dir")

// WrongNodeError is the trouble with an address at which another node answers.
type WrongNodeError struct{ Name string }

func (e WrongNodeError) Error() string { return fmt.Sprintf("the node at its address is %q", e.Name) }

// peer's fields after addedAt are guarded by the mesh's mu.
type peer struct {
	seat gossip.Seat
	// life bounds its connections. It ends when the peer is replaced, or leaves.
	life    context.Context
	end     context.CancelFunc
	addedAt time.Time

	report  gossip.Report
	heardAt time.Time
	// stamp is from its last beat. echoedAt is when this node sent the beat that it echoed.
	stamp    int64
	echoedAt time.Time
	refusing bool
	// trouble is a mistake of configuration that keeps the peer from being heard.
	trouble error
	foreign *gossip.Generation
}

// Peers returns the other nodes, by name.
func (m *Mesh) Peers() []gossip.Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.awakeNow()
	peers := make([]gossip.Peer, len(m.peers))
	for i, p := range m.peers {
		peers[i] = gossip.Peer{Name: p.seat.Name, Contact: m.contact(p, now), Report: p.report, Foreign: p.foreign, OtherCookie: errors.Is(p.trouble, ErrOtherCookie)}
	}
	return peers
}

func (m *Mesh) contact(p *peer, now time.Time) gossip.Contact {
	switch {
	case p.refusing:
		return gossip.Refusing
	case now.Sub(p.heardAt) < m.cfg.Silence:
		return gossip.Heard
	case now.Sub(m.awakeSince) >= m.cfg.Silence && now.Sub(p.addedAt) >= m.cfg.Silence:
		return gossip.Silent
	}
	return gossip.Unknown
}

// ConfirmedAt returns the latest time after which a majority, this node
// included, still took epoch for the newest. It is zero if there is none.
func (m *Mesh) ConfirmedAt(epoch uint64) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	times := []time.Time{time.Now()}
	for _, p := range m.peers {
		if r := p.report; r.Record.Epoch == epoch && r.Promised <= epoch && r.Claims <= epoch {
			times = append(times, p.echoedAt)
		}
	}
	majority := (len(m.peers)+1)/2 + 1
	if len(times) < majority {
		return time.Time{}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[len(times)-majority]
}

// Troubles says, by name, why peers that answer are not listened to.
func (m *Mesh) Troubles() map[string]error {
	m.mu.Lock()
	defer m.mu.Unlock()
	troubles := map[string]error{}
	for _, p := range m.peers {
		if p.trouble != nil {
			troubles[p.seat.Name] = p.trouble
		}
	}
	return troubles
}

// Outvoted returns the peers with another cookie, if they are a majority of the
// cluster and no peer has ever had this node's. Then this node's is the wrong one.
func (m *Mesh) Outvoted() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var others []string
	for _, p := range m.peers {
		if errors.Is(p.trouble, ErrOtherCookie) {
			others = append(others, p.seat.Name)
		}
	}
	if m.everAccepted || 2*len(others) <= len(m.peers)+1 {
		return nil
	}
	return others
}

func (m *Mesh) dialFailed(p *peer, err error) {
	m.mu.Lock()
	wasRefusing := p.refusing
	p.refusing, p.trouble, p.foreign = errors.Is(err, syscall.ECONNREFUSED), nil, nil
	if errors.Is(err, ErrOtherCookie) {
		p.trouble = ErrOtherCookie
	} else if wrong, ok := errors.AsType[WrongNodeError](err); ok {
		p.trouble = wrong
	}
	if p.refusing {
		p.heardAt = time.Time{}
	}
	changed := p.refusing != wasRefusing
	m.mu.Unlock()
	if changed {
		m.changed()
	}
}
