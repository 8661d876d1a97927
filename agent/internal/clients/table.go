// Package clients keeps the list of the active's client connections on every
// node, so that a successor can reset them.
package clients

import (
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/vip"
)

// maxConnections bounds the list. A client beyond it is left to its own time-outs.
const maxConnections = 100_000

// resetTime is longer than vip takes over its resets.
const resetTime = 5 * time.Second

type set map[vip.Connection]struct{}

// Table holds the connections of the newest epoch that it has heard of.
type Table struct {
	// opened is called after this node has accepted a connection.
	opened func()

	mu          sync.Mutex
	epoch       uint64
	connections set
	inherited   set
	// tracking is set while the connections are this node's own.
	tracking bool
	// touched lists the connections that have opened or closed since the edition began.
	edition uint64
	touched []vip.Connection
	// looped are from this host to a floating address, which is then their source too.
	looped map[*net.TCPConn]struct{}
}

// NewTable returns an empty table that calls opened for each connection that it tracks.
func NewTable(opened func()) *Table {
	return &Table{opened: opened, connections: set{}, looped: map[*net.TCPConn]struct{}{}}
}

// Inherit returns the last active's connections, and starts on this node's own.
// Those stay listed while they are being reset, in case this node fails meanwhile.
func (t *Table) Inherit(epoch uint64) []vip.Connection {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.epoch, t.inherited, t.tracking = epoch, maps.Clone(t.connections), true
	t.newEdition()
	time.AfterFunc(resetTime, func() { t.forgetInherited(epoch) })
	return slices.Collect(maps.Keys(t.inherited))
}

func (t *Table) forgetInherited(epoch uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tracking && t.epoch == epoch {
		for connection := range t.inherited {
			delete(t.connections, connection)
			t.touch(connection)
		}
		t.inherited = nil
	}
}

// Freeze keeps the list as it is. Once the address is gone, closing a socket no
// longer tells its client. So it first resets those that no successor could reach.
func (t *Table) Freeze() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tracking = false
	for conn := range t.looped {
		_ = conn.Close()
	}
}

func (t *Table) noteLooped(conn *net.TCPConn, open bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if open {
		t.looped[conn] = struct{}{}
	} else {
		delete(t.looped, conn)
	}
}

func (t *Table) currentEpoch() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.epoch
}

func (t *Table) track(epoch uint64, connection vip.Connection, open bool) (serving bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.tracking || t.epoch != epoch {
		return false
	}
	t.touch(connection)
	delete(t.inherited, connection)
	if !open {
		delete(t.connections, connection)
	} else if len(t.connections) < maxConnections {
		t.connections[connection] = struct{}{}
	}
	return true
}

// Clear is for a node that leaves its cluster for one whose epochs may be lower.
func (t *Table) Clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.epoch, t.connections, t.inherited, t.tracking = 0, set{}, nil, false
}
