package clients

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/warrenmq/warren/vip"
)

// Change takes a peer's table from what it was last sent to the active's present one.
type Change struct {
	Epoch uint64 `json:"epoch"`
	// Restart says that the list starts empty.
	Restart bool   `json:"restart,omitempty"`
	Opened  []pair `json:"opened,omitempty"`
	Closed  []pair `json:"closed,omitempty"`
}

// pair is a connection's local and remote address.
type pair [2]netip.AddrPort

func (p pair) connection() vip.Connection { return vip.Connection{Local: p[0], Remote: p[1]} }

// Feed remembers what one peer has been sent. The zero Feed has sent nothing.
type Feed struct {
	edition uint64
	touched int
}

// newEdition has the whole list sent again.
func (t *Table) newEdition() { t.edition, t.touched = t.edition+1, nil }

func (t *Table) touch(connection vip.Connection) {
	if t.touched = append(t.touched, connection); len(t.touched) > maxConnections {
		t.newEdition()
	}
}

// Next returns what the feed's peer lacks, or nil.
func (t *Table) Next(feed *Feed) *Change {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := Feed{t.edition, len(t.touched)}
	if !t.tracking || *feed == now {
		return nil
	}
	change := &Change{Epoch: t.epoch, Restart: feed.edition != t.edition}
	unsent := maps.Keys(t.connections)
	if !change.Restart {
		unsent = slices.Values(t.touched[feed.touched:])
	}
	for c := range unsent {
		if _, open := t.connections[c]; open {
			change.Opened = append(change.Opened, pair{c.Local, c.Remote})
		} else {
			change.Closed = append(change.Closed, pair{c.Local, c.Remote})
		}
	}
	*feed = now
	return change
}

// Apply takes a change from a peer. One from a deposed active is ignored.
func (t *Table) Apply(change Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if change.Epoch < t.epoch {
		return
	}
	if change.Restart || change.Epoch > t.epoch {
		t.epoch, t.connections, t.tracking = change.Epoch, set{}, false
	}
	for _, closed := range change.Closed {
		delete(t.connections, closed.connection())
	}
	for _, opened := range change.Opened {
		if len(t.connections) < maxConnections {
			t.connections[opened.connection()] = struct{}{}
		}
	}
}
