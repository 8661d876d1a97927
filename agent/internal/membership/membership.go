// Package membership decides, for the active, whether the roster may change as an
// operator asks, and says what that risks. Its functions are pure.
package membership

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// Step is a change that may be made. An error in its place is the reason for a refusal.
type Step struct {
	// Next is nil if the roster is as wanted already.
	Next *gossip.Roster
	// Risk is a clause that the operator must accept first, or is empty.
	Risk    string
	Summary string
}

// Admit gives a node a seat. One that has it already comes back as a new disk.
func Admit(roster *gossip.Roster, seat gossip.Seat) (Step, error) {
	held := roster.Seat(seat.Name)
	switch {
	case held.Leaving:
		return Step{}, fmt.Errorf("%s is still being forgotten; try again when agentctl status no longer lists it", seat.Name)
	case held.Address == seat.Address && held.Witness == seat.Witness:
		return Step{Summary: seat.Name + " has taken its seat in the cluster."}, nil
	case held.Name != "":
		return Step{}, fmt.Errorf("the cluster has %s already; to replace it, run agentctl forget_cluster_node %s on a member first, or else give this node another name", held, seat.Name)
	case len(roster.Seats) >= config.MaxNodes:
		return Step{}, fmt.Errorf("the cluster has %d nodes, which is the limit; forget one first", len(roster.Seats))
	case seat.Witness && roster.Copies() < 2:
		return Step{}, errors.New("a witness helps only where two nodes hold messages; join the second of those first")
	}
	if err := checkAddress(roster, seat); err != nil {
		return Step{}, err
	}
	seat.Since = roster.Serial + 1
	next := roster.With(seat)
	return Step{Next: next, Summary: fmt.Sprintf("%s has joined the cluster, which now has %s.", seat.Name, names(next))}, nil
}

// Move gives a node another address.
func Move(roster *gossip.Roster, name, address string) (Step, error) {
	seat := roster.Seat(name)
	if seat.Name == "" {
		return Step{}, unknown(roster, name)
	}
	step := Step{Summary: fmt.Sprintf("%s is now at %s. Put that in [nodes] on %[1]s, which needs it if its disk is ever replaced.", name, address)}
	if seat.Address == address {
		return step, nil
	}
	seat.Address = address
	step.Next = roster.With(seat)
	return step, checkAddress(roster, seat)
}

func checkAddress(roster *gossip.Roster, seat gossip.Seat) error {
	for _, other := range roster.Without(seat.Name).Seats {
		switch {
		case other.Address == seat.Address:
			return fmt.Errorf("%s is the address of %s; if that node is gone, run agentctl forget_cluster_node %[2]s first", seat.Address, other.Name)
		case config.IsLoopback(other.Address) != config.IsLoopback(seat.Address):
			return fmt.Errorf("%s cannot reach %s, since only one of them has a loopback address; see agentctl change_node_address", seat, other)
		}
	}
	if slices.ContainsFunc(roster.VIPs, func(vip netip.Prefix) bool { return vip.Addr().String() == seat.Address }) {
		return fmt.Errorf("%s is a floating address; use one that belongs to %s alone", seat.Address, seat.Name)
	}
	return nil
}

// Forget marks a node as leaving. minCopiesOf gives min_copies for a number of copies.
func Forget(view gossip.View, name string, minCopiesOf func(int) int) (Step, error) {
	roster, record := view.Self.Roster, view.Self.Record
	seat := roster.Seat(name)
	switch {
	case seat.Name == "":
		return Step{}, unknown(roster, name)
	case len(roster.Seats) == 1:
		return Step{}, fmt.Errorf("%s is the only node; to empty it, run agentctl reset", name)
	case name == record.Primary.Node:
		return Step{}, fmt.Errorf("%s is active; move the service with agentctl failover first", name)
	case holdsUpMajority(view, name):
		return Step{}, fmt.Errorf("without %s, only %d of %d nodes would be in touch and have a vote, which is no majority; see agentctl status, and forget or bring back the others first", name, votersBesides(view, name), view.Nodes()-1)
	}
	rest := roster.Without(name)
	step := Step{Summary: fmt.Sprintf("%s is forgotten, and the cluster now has %s. Its disk is untouched: to use it again, run agentctl reset there.", name, names(rest))}
	if seat.Leaving {
		return step, nil
	}

	var holders []string
	for _, member := range record.InSync {
		if _, heard := view.Find(func(r gossip.Report) bool { return r.Member == member }); heard && rest.Seat(member.Node).HoldsCopy() {
			holders = append(holders, member.Node)
		}
	}
	before, after := minCopiesOf(roster.Copies()), minCopiesOf(rest.Copies())
	if needed := min(after, record.MinCopies); gossip.Names(record.InSync, name) && len(holders) < needed {
		return Step{}, fmt.Errorf("without %s, every message is only on %s, and min_copies is %d; wait until another node is in sync, or join a new one first", name, english.WordSeries(holders, "and"), needed)
	}
	var risks []string
	if after < before && !record.OnSharedDisk() {
		risks = append(risks, fmt.Sprintf("lowers min_copies from %d to %d", before, after))
	}
	if len(holders) == 1 && !seat.Witness && record.OnSharedDisk() {
		risks = append(risks, "leaves only "+holders[0]+" to serve from the shared disk")
	} else if len(holders) == 1 && !seat.Witness {
		risks = append(risks, "leaves the only complete copy of the messages on "+holders[0])
	}
	if len(rest.Seats) == 2 && !view.Self.Charter.External() {
		risks = append(risks, "leaves two nodes, which pause when either goes")
	}
	if restLacksMajority(view, name) && !view.Self.Charter.External() { // so etcd was revived, or hears more nodes than this one does
		risks = append(risks, "may cost etcd its quorum if "+name+" is in fact running")
	}
	seat.Leaving = true
	step.Next, step.Risk = roster.With(seat), strings.Join(risks, ", and ")
	return step, nil
}

// holdsUpMajority reports whether a peer may be up, and the rest would have no majority without it.
func holdsUpMajority(view gossip.View, name string) bool {
	contact := view.Peer(name).Contact
	return (contact == gossip.Heard || contact == gossip.Unknown) && restLacksMajority(view, name)
}

func restLacksMajority(view gossip.View, name string) bool {
	return 2*votersBesides(view, name) <= view.Nodes()-1
}

// votersBesides leaves out a node that is in touch, but whose etcd member is down or still learning.
func votersBesides(view gossip.View, name string) (count int) {
	for report := range view.Current {
		if report.Member.Node != name && (report.Etcd.ID != 0 || view.Self.Charter.External()) {
			count++
		}
	}
	return count
}

// AddVIP makes one more address float.
func AddVIP(roster *gossip.Roster, vip netip.Prefix) (Step, error) {
	step := Step{Summary: fmt.Sprintf("%s now floats with the active. Add it to vip.addresses on every node, and run agentctl reload there.", vip.Addr())}
	if slices.Contains(roster.VIPs, vip) {
		return step, nil
	}
	if at := indexOf(roster.VIPs, vip.Addr()); at >= 0 {
		return Step{}, fmt.Errorf("%s floats already; to change its prefix length, remove it first", roster.VIPs[at])
	}
	for _, seat := range roster.Seats {
		if seat.Address == vip.Addr().String() {
			return Step{}, fmt.Errorf("%s is the address of %s; choose one that nothing else uses", seat.Address, seat.Name)
		}
	}
	if len(roster.VIPs) >= config.MaxVIPs {
		return Step{}, fmt.Errorf("%d addresses float, which is the limit; remove one first", len(roster.VIPs))
	}
	step.Next = roster.WithVIPs(slices.SortedFunc(slices.Values(append(slices.Clone(roster.VIPs), vip)), netip.Prefix.Compare))
	return step, nil
}

// RemoveVIP gives up a floating address. inUse says that clients are connected through it.
func RemoveVIP(roster *gossip.Roster, ip netip.Addr, inUse bool) (Step, error) {
	at := indexOf(roster.VIPs, ip)
	if at < 0 {
		return Step{}, fmt.Errorf("%s is not among the floating addresses, which are %v", ip, roster.VIPs)
	}
	var risks []string
	if inUse {
		risks = append(risks, fmt.Sprintf("disconnects the clients that still use %s", ip))
	}
	if len(roster.VIPs) == 1 {
		risks = append(risks, "leaves no floating address, so clients must know every node")
	}
	return Step{
		Next: roster.WithVIPs(slices.Delete(slices.Clone(roster.VIPs), at, at+1)), Risk: strings.Join(risks, ", and "),
		Summary: fmt.Sprintf("%s no longer floats. Remove it from vip.addresses on every node, and run agentctl reload there.", ip),
	}, nil
}

// Renumber returns a roster with the addresses of a configuration's. It keeps the
// serial, so that it can never outrank a roster that knows of more nodes.
func Renumber(stored, configured *gossip.Roster) (*gossip.Roster, error) {
	next := &gossip.Roster{Serial: stored.Serial, VIPs: configured.VIPs}
	for _, seat := range stored.Seats {
		if seat.Address = configured.Seat(seat.Name).Address; seat.Address == "" {
			return nil, fmt.Errorf("lacks %s; list each of %s with its new address", seat.Name, names(stored))
		}
		next.Seats = append(next.Seats, seat)
	}
	return next, nil
}

// Settle is the active's next step towards forgetting a node, or nil if there is none
// to take. A node goes once the in-sync set is rid of it, and only while the rest
// have a majority, since some may have failed after it was marked.
func Settle(view gossip.View) *gossip.Roster {
	self := view.Self
	for _, seat := range self.Roster.Seats {
		switch {
		case !seat.Leaving:
		case seat.Name == self.Member.Node: // it had to take over, so the cluster needs it after all
			seat.Leaving = false
			return self.Roster.With(seat)
		case !gossip.Names(self.Record.InSync, seat.Name) && !holdsUpMajority(view, seat.Name):
			return self.Roster.Without(seat.Name)
		}
	}
	return nil
}

// MayVote reports whether a node's etcd member should ask for its vote. With two
// voters etcd needs both, so the second waits until it holds every message.
func MayVote(view gossip.View) bool {
	self, voters := view.Self, 0
	for report := range view.Current {
		if report.Etcd.ID != 0 {
			voters++
		}
	}
	seat := self.Roster.Seat(self.Member.Node)
	return !seat.Leaving && (voters >= 2 || self.Record.InSync.Has(self.Member) || seat.Witness)
}

// Warnings are about a roster that needs an operator.
func Warnings(self gossip.Report) (warnings []string) {
	if self.Charter == nil || self.Forgotten {
		return nil
	}
	if len(self.Roster.Seats) == 2 && !self.Charter.External() {
		advice := "add a third node, or a witness with agentctl join_cluster --witness"
		if self.Roster.Copies() < 2 {
			advice = "add a node with agentctl join_cluster"
		}
		warnings = append(warnings, fmt.Sprintf("the cluster has only %s, so it pauses when either goes: %s", names(self.Roster), advice))
	}
	for _, seat := range self.Roster.Seats {
		if seat.Leaving {
			warnings = append(warnings, seat.Name+" is being forgotten, which ends once the in-sync set and the majority can do without it: if this lasts, bring back or forget the nodes that are down")
		}
	}
	return warnings
}

func indexOf(vips []netip.Prefix, ip netip.Addr) int {
	return slices.IndexFunc(vips, func(vip netip.Prefix) bool { return vip.Addr() == ip })
}

func names(roster *gossip.Roster) string { return english.WordSeries(roster.Names(), "and") }

func unknown(roster *gossip.Roster, name string) error {
	return fmt.Errorf("the cluster has no node named %.80q, only %s", name, names(roster))
}
