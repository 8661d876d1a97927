package clients

import (
	"net/netip"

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
	epoch, version uint64
	sent           set
}

// Next returns what the feed's peer lacks, or nil.
func (t *Table) Next(feed *Feed) *Change {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.tracking || feed.version == t.version {
		return nil
	}
	change := &Change{Epoch: t.epoch, Restart: feed.epoch != t.epoch}
	if change.Restart {
		feed.sent = set{}
	}
	feed.epoch, feed.version = t.epoch, t.version
	for c := range feed.sent {
		if _, open := t.connections[c]; !open {
			delete(feed.sent, c)
			change.Closed = append(change.Closed, pair{c.Local, c.Remote})
		}
	}
	for c := range t.connections {
		if _, sent := feed.sent[c]; !sent {
			feed.sent[c] = struct{}{}
			change.Opened = append(change.Opened, pair{c.Local, c.Remote})
		}
	}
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
