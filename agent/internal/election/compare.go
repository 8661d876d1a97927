package election

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// This file is rule 9. While etcd is in doubt nobody takes over, though an active
// carries on. Once all nodes are in touch, each halts for good under the present
// charter, so that no late swap or commit can follow what it then reports. From
// those reports the first node by name draws up the charter of a new etcd.

// noDisk fills a place in the set that no copy can be trusted with. The volume
// confirms nothing until a copy has caught up and taken that place.
const noDisk = "none"

// Behind says how a record that etcd has answered with falls short of what a
// node knew before it asked. It is empty if the record does not.
func Behind(stored replicate.Record, knew gossip.Report) string {
	switch node, known := knew.Member.Node, knew.Record; {
	case stored.Serial < known.Serial:
		return fmt.Sprintf("etcd has gone back to record %d, and %s knows record %d", stored.Serial, node, known.Serial)
	case stored.Epoch < max(known.Epoch, knew.Promised):
		return fmt.Sprintf("etcd has gone back to epoch %d, and %s has met epoch %d", stored.Epoch, node, max(known.Epoch, knew.Promised))
	case stored.Serial == known.Serial && (stored.Primary != known.Primary || !slices.Equal(stored.InSync, known.InSync)):
		return fmt.Sprintf("etcd's record %d is not the one that %s knows", stored.Serial, node)
	}
	return ""
}

// Doubt says why etcd cannot be trusted, or is empty.
func Doubt(view gossip.View) string {
	var lost []string
	led := false
	for report := range view.Current {
		if report.Charter.Etcd() != view.Self.Charter.Etcd() {
			continue
		}
		if report.Doubt != "" {
			return report.Doubt
		}
		if led = led || report.Etcd.Leads; report.EtcdData == gossip.EtcdDataLost {
			lost = append(lost, report.Member.Node)
		}
	}
	if led || view.Nodes()-len(lost) >= view.Majority() {
		return ""
	}
	return "etcd has lost its data on " + list(lost)
}

// Comparison is a node's next step under rule 9. It is zero while etcd is trusted.
type Comparison struct {
	// Awaited are the nodes that have yet to show their records and logs.
	Awaited []string
	// Halt is the doubt for which this node should halt now.
	Halt string
	// Adopt is the charter that this node should take.
	Adopt *gossip.Charter
	// Stuck is set if all have compared, and only an operator can go on.
	Stuck  bool
	Reason string
}

// Compare is called by a node that has a charter.
func Compare(view gossip.View) Comparison {
	charter := view.Self.Charter
	if ahead, found := view.Find(func(r gossip.Report) bool {
		return r.Charter != nil && r.Charter.Cluster == charter.Cluster && r.Charter.Generation == charter.Generation && r.Charter.Follows(charter)
	}); found {
		return Comparison{Adopt: ahead.Charter, Reason: "joining the new etcd that " + ahead.Member.Node + " knows of"}
	}
	doubt := Doubt(view)
	if doubt == "" {
		return Comparison{}
	}
	awaiting := func(nodes []string) Comparison {
		return Comparison{Awaited: nodes, Reason: fmt.Sprintf("waiting for %s to compare records, because %s", list(nodes), doubt)}
	}
	if absent := nodesWithout(view, func(r gossip.Report) bool { return r.SameEtcd(view.Self) && r.DiskTrouble == "" }); absent != nil {
		return awaiting(absent)
	}
	if !view.Self.Halted {
		return Comparison{Halt: doubt, Reason: "stopping to compare records, because " + doubt}
	}
	if running := nodesWithout(view, func(r gossip.Report) bool {
		return r.Halted && (r.Log != nil || view.Self.Roster.Seat(r.Member.Node).Witness)
	}); running != nil {
		return awaiting(running)
	}
	// Each takes the newest roster that it hears of, so "all nodes" are those of the newest that any knows.
	if differing := nodesWithout(view, func(r gossip.Report) bool { return r.Roster.Equal(view.Self.Roster) }); differing != nil {
		return awaiting(differing)
	}

	newest := newestRecord(view)
	for report := range view.Current {
		if report.MinCopies > 0 { // a smaller roster lowers it, by a swap that the disks may have missed
			newest.MinCopies = min(newest.MinCopies, report.MinCopies)
		}
	}
	first, gone, tooMany := restore(view, newest)
	if tooMany {
		return Comparison{Stuck: true, Reason: fmt.Sprintf(
			"waiting for the earlier disks of %s, which may hold messages that no other does: put them back, or run agentctl failover --force", list(gone))}
	}
	if len(view.Peers) > 0 && view.Peers[0].Name < view.Self.Member.Node {
		return Comparison{Reason: fmt.Sprintf("waiting for %s to put the record back in etcd", view.Peers[0].Name)}
	}
	next := *charter
	next.Refounded, next.Founders, next.First = charter.Refounded+1, nil, first
	next.Roster = view.Self.Roster
	for report := range view.Current {
		next.Founders = append(next.Founders, report.Member)
	}
	return Comparison{Adopt: &next, Reason: fmt.Sprintf("putting the record back in a new etcd: all nodes have compared, and %s hold every message", next.First.InSync)}
}

// restore returns the record for a new etcd, unless too many disks are gone.
func restore(view gossip.View, newest replicate.Record) (first replicate.Record, gone []string, tooMany bool) {
	if newest.OnSharedDisk() {
		first, ok := restoredShared(view, newest)
		return first, []string{newest.Primary.Node}, !ok
	}
	if gone, tooMany = lostDisks(view, newest); tooMany {
		return first, gone, true
	}
	return restored(newest, byLog(view), len(gone)), gone, false
}

// newestRecord has the highest epoch that any node in touch has met, even if no
// disk kept the record of that epoch.
func newestRecord(view gossip.View) replicate.Record {
	newest, epoch := view.Self.Record, uint64(0)
	for report := range view.Current {
		if report.Record.Serial > newest.Serial {
			newest = report.Record
		}
		epoch = max(epoch, report.Record.Epoch, report.Promised)
	}
	newest.Epoch = epoch
	return newest
}

// lostDisks names the nodes whose copies are gone, and says whether a confirmed
// message may have been on those alone. An empty outsider counts, since the disks
// may have missed a swap that let its earlier copy in.
func lostDisks(view gossip.View, record replicate.Record) (gone []string, tooMany bool) {
	if record.Epoch == 0 {
		return nil, false
	}
	memberLeft := false
	for report := range view.Current {
		switch {
		case report.Log == nil: // a witness
		case record.InSync.Has(report.Member):
			memberLeft = true
		case report.Log.End == 0 || report.Log.Partial || gossip.Names(record.InSync, report.Member.Node):
			gone = append(gone, report.Member.Node)
		}
	}
	for _, member := range record.InSync {
		if member.Node != view.Self.Member.Node && view.Peer(member.Node).Name == "" { // it has been forgotten since
			gone = append(gone, member.Node)
		}
	}
	if record.MinCopies == 1 && len(gone) == 1 { // only a primary confirms alone
		primaryUnknown := record.Epoch > view.Self.Record.Epoch
		return gone, !memberLeft || primaryUnknown || gone[0] == record.Primary.Node
	}
	return gone, !memberLeft || len(gone) >= record.MinCopies
}

// restored takes the in-sync set from the logs, because a record is written to
// the disks only after its swap, and the last may have dropped a member.
//
// Each committed block was on MinCopies disks. So that many of the best logs hold
// them all, less one for each disk that is gone. What a log knows to be committed
// trails what was confirmed, so it can rule a log out but never in.
func restored(record replicate.Record, ranked []gossip.Report, disksGone int) replicate.Record {
	best, committed := *ranked[0].Log, uint64(0)
	for _, report := range ranked {
		committed = max(committed, report.Log.Committed)
	}
	old := record.Primary
	record.Serial, record.Primary, record.InSync = record.Serial+1, ranked[0].Member, nil
	for rank, report := range ranked {
		switch log := *report.Log; {
		case log.Compare(best) == 0:
			record.InSync = append(record.InSync, report.Member)
		case rank >= record.MinCopies:
		case rank < record.MinCopies-disksGone && !log.Partial && log.LastEpoch == best.LastEpoch && log.End >= committed:
			record.InSync = append(record.InSync, report.Member)
		default:
			record.InSync = append(record.InSync, replicate.Member{Node: report.Member.Node, Disk: noDisk})
		}
	}
	// Any member may lead, so the service stays where it was, as maintenance demands.
	if at := slices.Index(record.InSync, old); at > 0 {
		record.Primary, record.InSync = old, slices.Insert(slices.Delete(record.InSync, at, at+1), 0, old)
	}
	return record
}

// byLog lists the nodes in touch whose logs are known, the best first. This node wins a tie.
func byLog(view gossip.View) []gossip.Report {
	ranked := slices.DeleteFunc(slices.Collect(view.Current), func(r gossip.Report) bool { return r.Log == nil })
	slices.SortStableFunc(ranked, func(a, b gossip.Report) int { return b.Log.Compare(*a.Log) })
	return ranked
}

// nodesWithout names the nodes that have no current report that matches.
func nodesWithout(view gossip.View, matches func(gossip.Report) bool) (names []string) {
	if !matches(view.Self) {
		names = append(names, view.Self.Member.Node)
	}
	for _, peer := range view.Peers {
		if peer.Contact != gossip.Heard || !matches(peer.Report) {
			names = append(names, peer.Name)
		}
	}
	return names
}

func list(names []string) string {
	return english.WordSeries(slices.Sorted(slices.Values(names)), "and")
}
