package clients

import (
	"maps"
	"net/netip"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/vip"
)

func connectionFrom(port uint16) vip.Connection {
	return vip.Connection{Local: netip.MustParseAddrPort("192.0.2.1:5672"), Remote: netip.AddrPortFrom(netip.MustParseAddr("192.0.2.2"), port)}
}

func TestPeerEndsUpWithTheActivesList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		active, passive := NewTable(nil), NewTable(nil)
		epoch, feed := uint64(1), Feed{}
		active.Inherit(epoch)
		t.Repeat(map[string]func(*rapid.T){
			"open or close": func(t *rapid.T) {
				active.track(epoch, connectionFrom(rapid.Uint16Max(8).Draw(t, "port")), rapid.Bool().Draw(t, "open"))
			},
			"redial":    func(*rapid.T) { feed = Feed{} },
			"new epoch": func(*rapid.T) { epoch++; active.Inherit(epoch) },
			"beat": func(t *rapid.T) {
				if change := active.Next(&feed); change != nil {
					passive.Apply(*change)
				}
				if !maps.Equal(active.connections, passive.connections) {
					t.Fatalf("the active has %v and the passive %v", active.connections, passive.connections)
				}
			},
		})
	})
}

func TestListOutlivesItsActive(t *testing.T) {
	table := NewTable(nil)
	table.Inherit(2)
	table.track(2, connectionFrom(1), true)
	table.Freeze()
	table.track(2, connectionFrom(1), false)
	table.Apply(Change{Epoch: 1, Restart: true})
	if stale := table.Inherit(3); len(stale) != 1 || stale[0] != connectionFrom(1) {
		t.Errorf("the successor inherits %v", stale)
	}
	table.Freeze()
	table.forgetInherited(3)
	if stale := table.Inherit(4); len(stale) != 1 {
		t.Errorf("after a successor that failed, the next inherits %v", stale)
	}
	table.forgetInherited(4)
	if stale := table.Inherit(5); len(stale) != 0 {
		t.Errorf("after the resets, the next inherits %v", stale)
	}
}
