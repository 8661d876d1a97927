package election

import (
	"testing"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// onDisk is the view of n1, the primary of epoch 5, which hears n2 and n3. Each node's DRBD id is its name.
func onDisk(kind replicate.DiskKind, inSync ...string) gossip.View {
	charter, roster := &gossip.Charter{Cluster: "c"}, &gossip.Roster{Seats: []gossip.Seat{{Name: "n1"}, {Name: "n2"}, {Name: "n3"}}}
	record := replicate.Record{Serial: 9, Epoch: 5, MinCopies: 1, Shared: replicate.SharedDisk{Kind: kind, Epoch: 4, Block: 100}}
	for _, name := range inSync {
		record.InSync = append(record.InSync, replicate.Member{Node: name, Disk: name})
	}
	record.Primary = record.InSync[0]
	report := func(name string) gossip.Report {
		return gossip.Report{
			Member: replicate.Member{Node: name, Disk: name}, Charter: charter, Roster: roster, Record: record, Log: new(gossip.Log),
			Shared: gossip.SharedDisk{PeerID: name, Follows: name != "n1"},
		}
	}
	return gossip.View{Self: report("n1"), Peers: []gossip.Peer{
		{Name: "n2", Contact: gossip.Heard, Report: report("n2")}, {Name: "n3", Contact: gossip.Heard, Report: report("n3")},
	}}
}

func TestWhoMayTakeOverASharedDisk(t *testing.T) {
	silent := func(v *gossip.View) { v.Peers[0].Contact = gossip.Silent }
	for name, c := range map[string]struct {
		view    gossip.View
		edit    func(*gossip.View)
		current []string
		want    string
	}{
		"a SAN takes all":            {view: onDisk(replicate.SAN, "n1"), want: "{n1, n2, n3}"},
		"and keeps the silent":       {view: onDisk(replicate.SAN, "n1", "n2"), edit: silent, want: "{n1, n2, n3}"},
		"but no witness":             {view: onDisk(replicate.SAN, "n1"), edit: func(v *gossip.View) { v.Self.Roster.Seats[2].Witness = true }, want: "{n1, n2}"},
		"nor one that is forgotten":  {view: onDisk(replicate.SAN, "n1", "n2"), edit: func(v *gossip.View) { v.Self.Roster.Seats[1].Leaving = true }, want: "{n1, n3}"},
		"a new data_dir starts last": {view: onDisk(replicate.SAN, "n1", "n2", "n3"), edit: func(v *gossip.View) { v.Peers[0].Report.Member.Disk = "new" }, want: "{n1, n3, n2}"},

		"DRBD takes its current peers": {view: onDisk(replicate.DRBD, "n1"), current: []string{"n3"}, want: "{n1, n3}"},
		"whatever the others believe":  {view: onDisk(replicate.DRBD, "n1", "n2", "n3"), want: "{n1}"},
		"and keeps one without daemon": {view: onDisk(replicate.DRBD, "n1", "n2"), edit: silent, current: []string{"n2"}, want: "{n1, n2}"},
		"or one with the only copy":    {view: onDisk(replicate.DRBD, "n1", "n2"), edit: func(v *gossip.View) { v.Self.Shared.Detached = true }, want: "{n1, n2}"},
		"but admits none unheard":      {view: onDisk(replicate.DRBD, "n1"), edit: silent, current: []string{"n2"}, want: "{n1}"},
		"nor one that follows nobody":  {view: onDisk(replicate.DRBD, "n1"), edit: func(v *gossip.View) { v.Peers[0].Report.Shared.Follows = false }, current: []string{"n2"}, want: "{n1}"},
	} {
		if c.edit != nil {
			c.edit(&c.view)
		}
		if got := SharedSet(c.view, c.current).String(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAnActiveThatLosesItsDRBDDiskHandsOver(t *testing.T) {
	view := onDisk(replicate.DRBD, "n1", "n3")
	view.Peers[1].Report.Eligible = true
	if move := Relocate(view, Patience{}); move.To != "" {
		t.Errorf("with its disk, it wants %+v", move)
	}
	view.Self.Shared.Detached = true
	if move := Relocate(view, Patience{}); move.To != "n3" {
		t.Errorf("without its disk, it wants %+v", move)
	}
}

func TestASharedDiskThatHasGoneBackIsStale(t *testing.T) {
	view := onDisk(replicate.SAN, "n1")
	check := func(epoch, end uint64, stale bool) {
		t.Helper()
		if err := Stale(view, epoch, end); (err != nil) != stale {
			t.Errorf("a disk at block %d of epoch %d: %v", end, epoch, err)
		}
	}
	check(4, 100, false)
	check(4, 99, true)
	check(3, 500, true)
	check(0, 0, true)

	view.Peers[0].Contact, view.Peers[0].Report.Shared = gossip.Silent, gossip.SharedDisk{Epoch: 4, Block: 150}
	check(4, 149, true)
	check(4, 151, false)

	view.Self.Record = view.Self.Record.Forced(view.Self.Member)
	check(1, 1, false)
	if !view.Self.Record.OnSharedDisk() || Unformatted(view.Self.Record) || !ForcedOnDisk(view.Self) {
		t.Errorf("the forced record is %+v", view.Self.Record)
	}
}

func TestANewEtcdTrustsOnlyTheLastDRBDPrimary(t *testing.T) {
	for kind, want := range map[replicate.DiskKind]string{replicate.SAN: "{n1, n2, n3}", replicate.DRBD: "{n2}"} {
		view := onDisk(kind, "n2", "n1")
		first, _, stuck := restore(view, view.Self.Record)
		if stuck || first.InSync.String() != want || first.Primary.Node != "n2" || first.Shared != view.Self.Record.Shared {
			t.Errorf("%s: got %+v, stuck %t", kind, first, stuck)
		}
		view.Peers[0].Report.Member.Disk = "new"
		if first, _, stuck = restore(view, view.Self.Record); stuck != (kind == replicate.DRBD) || !stuck && !first.InSync.Has(first.Primary) {
			t.Errorf("%s without the primary's data_dir: got %+v, stuck %t", kind, first, stuck)
		}
	}
}
