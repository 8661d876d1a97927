package upkeep

import (
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

func TestDecide(t *testing.T) {
	const waits, runs, compacted = gossip.AwaitsDefragment, gossip.Defragmenting, 50
	bloated, full := etcd.Space{Bytes: 20 << 20, BytesInUse: 1 << 20}, etcd.Space{Bytes: 33 << 20, BytesInUse: 1 << 20, Alarm: true}
	for name, story := range map[string]struct {
		space etcd.Space
		// places are those of n1, of n2 which decides, and of n3.
		places [3]gossip.Defragment
		n3Away bool
		want   Chore
	}{
		"little history":           {space: etcd.Space{Leads: true, Revision: compacted + 1000}, want: Rest},
		"many revisions":           {space: etcd.Space{Leads: true, Revision: compacted + 1001}, want: Compact},
		"only the leader compacts": {space: etcd.Space{Revision: 9999}, want: Rest},
		"few large revisions":      {space: etcd.Space{Leads: true, Revision: compacted + 1, Bytes: 9 << 20, BytesInUse: 9 << 20}, want: Compact},
		"it says so first":         {space: bloated, want: Queue},
		"its turn":                 {space: bloated, places: [3]gossip.Defragment{"", waits, waits}, want: Defragment},
		"an earlier name waits":    {space: bloated, places: [3]gossip.Defragment{waits, waits, ""}, want: Queue},
		"a later name has begun":   {space: bloated, places: [3]gossip.Defragment{"", waits, runs}, want: Queue},
		"a node is away":           {space: bloated, places: [3]gossip.Defragment{"", waits, ""}, n3Away: true, want: Queue},
		"an alarm cannot wait":     {space: full, places: [3]gossip.Defragment{"", waits, ""}, n3Away: true, want: Defragment},
		"full, and seemingly used": {space: etcd.Space{Bytes: 36 << 20, BytesInUse: 36 << 20, Alarm: true}, places: [3]gossip.Defragment{"", waits, ""}, want: Defragment},
		"another is still full":    {space: etcd.Space{Leads: true, Alarm: true}, places: [3]gossip.Defragment{"", "", waits}, want: Rest},
		"all have shrunk":          {space: etcd.Space{Leads: true, Alarm: true}, want: ClearAlarm},
	} {
		report := func(i int, role control.Role) gossip.Report {
			return gossip.Report{
				Member: replicate.Member{Node: []string{"n1", "n2", "n3"}[i]}, Role: role,
				Etcd: gossip.EtcdState{ID: 1}, EtcdCare: gossip.EtcdCare{Defragment: story.places[i]},
			}
		}
		view := gossip.View{Self: report(1, control.RolePassive), Peers: []gossip.Peer{
			{Name: "n1", Contact: gossip.Heard, Report: report(0, control.RoleActive)},
			{Name: "n3", Contact: gossip.Heard, Report: report(2, control.RolePassive)},
		}}
		if story.n3Away {
			view.Peers[1].Contact = gossip.Silent
		}
		if got, reason := Decide(view, story.space, compacted); got != story.want {
			t.Errorf("%s: got chore %d (%s), want %d", name, got, reason, story.want)
		}
	}
}
