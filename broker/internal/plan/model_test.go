package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// world is one queue under the real planner. Its volume's protocol is a model, in which messages are numbers.
type world struct {
	t      *testing.T
	random *rand.Rand
	nodes  []*node
	home   replicate.Record
	wish   plan.Wish
	// maintenance and minCopies are the operator's.
	maintenance bool
	minCopies   int

	// account is as home has committed it. Its Volume is zero while the queue is on home.
	account  store.Mirrored
	firstSet replicate.Set
	// swaps are on their way to home, and may outlive their masters.
	swaps     []swap
	confirmed []int
	lives     map[uint64]store.Life // by epoch
	counter   int

	// After fuse decisions a node crashes.
	decisions, fuse int
	notes           []string
}

type node struct {
	replicate.Member
	// life is zero while it is down.
	life                         store.Life
	heard, attends               bool
	standby, stopping, forgotten bool
	// duty is the account as it has last learnt it.
	duty store.Mirrored
	copy *volumeCopy
	// term is nil unless it is a master, and led the last epoch that it has begun.
	term *term
	led  uint64
}

type volumeCopy struct {
	volume   store.VolumeID
	log      []int
	promised uint64
	// broken is set if it can follow, but no master can serve from it.
	broken bool
}

type term struct {
	record replicate.Record
	// joining are those that a swap on its way would let in.
	joining  replicate.Set
	swapping bool
	// waited counts the turns in which a move could not go on.
	waited int
}

const movePatience = 5

type swap struct {
	volume    store.VolumeID
	old, next replicate.Record
	from      *term
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }
func (w *world) unique() int      { w.counter++; return w.counter }
func (w *world) mirrored() bool   { return w.account.Volume != 0 }

func (w *world) note(format string, args ...any) {
	w.notes = append(w.notes, fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s, with a crash after decision %d, after:\n%s", fmt.Sprintf(format, args...), w.fuse, strings.Join(w.notes[max(0, len(w.notes)-25):], "\n"))
}

func (w *world) find(chosen func(*node) bool) (found []*node) {
	for _, n := range w.nodes {
		if !n.forgotten && chosen(n) {
			found = append(found, n)
		}
	}
	return found
}

// holder returns the node that has a disk, or one that is down for ever.
func (w *world) holder(member replicate.Member) *node {
	if found := w.find(func(n *node) bool { return n.Member == member }); found != nil {
		return found[0]
	}
	return &node{forgotten: true}
}

func (n *node) up() bool { return n.life != 0 }

func (w *world) homeServes() bool { return w.holder(w.home.Primary).up() }

func (w *world) survey() *plan.Cluster {
	c := &plan.Cluster{Home: w.home, MinCopies: w.minCopies, Maintenance: w.maintenance, Random: w.random.IntN}
	for _, n := range w.nodes {
		seen := plan.Node{Member: replicate.Member{Node: n.Node}, Yields: n.standby || n.stopping, Stopping: n.stopping}
		switch {
		case n.forgotten:
			continue
		case !n.heard:
			seen.Presence = plan.Down
		case n.attends:
			seen.Presence, seen.Member, seen.Life = plan.Up, n.Member, n.life
		}
		c.Nodes = append(c.Nodes, seen)
	}
	return c
}

func (w *world) commit(next store.Mirrored) {
	if next = plan.Amended(w.account, next); w.account.Equal(next) {
		return
	}
	if next.Volume != w.account.Volume {
		clear(w.lives)
	} else if next.Record.ForcedAt != w.account.Record.ForcedAt {
		w.forgetUnforced(next)
	}
	w.account = next
	w.note("%v in %v, min %d, holders %v, waiting %v, wanted %q, successor %q, vacant %t: %s",
		next.Record.Primary, next.Record.InSync, next.Record.MinCopies, next.Holders, next.Waiting, next.Wanted, next.Successor, next.Life == 0, next.Reason)
	if w.decisions++; w.decisions == w.fuse {
		w.crashSomeone()
	}
}

// forgetUnforced gives up what the forced node lacks. The old master must be off, by rule 10.
func (w *world) forgetUnforced(forced store.Mirrored) {
	for _, n := range w.nodes {
		n.term, n.led = nil, max(n.led, forced.Record.Epoch-1)
	}
	if w.confirmed = nil; w.holder(forced.Record.Primary).has(forced.Volume) {
		w.confirmed = slices.Clone(w.holder(forced.Record.Primary).copy.log)
	}
}

func (n *node) has(volume store.VolumeID) bool { return n.copy != nil && n.copy.volume == volume }

// steer is home's primary looking at the queue.
func (w *world) steer() {
	switch c := w.survey(); {
	case !w.homeServes():
	case w.mirrored():
		next := c.Next(w.account, w.wish, 0)
		w.checkDecision(c, next)
		w.commit(next)
	case w.wish.Mode != "" && !c.Awaiting() && !w.maintenance && c.Node(w.home.Primary.Node).Presence == plan.Up:
		next := c.Lift(w.wish)
		next.Volume, w.confirmed, w.firstSet = store.VolumeID(w.unique()), nil, next.Record.InSync
		w.commit(next)
	}
}

// learn is a node's replay of home.
func (w *world) learn(n *node) {
	if !n.up() || !w.homeServes() {
		return
	}
	n.heard, n.attends, n.duty = true, true, w.account
	record := n.duty.Record
	if !slices.Contains(n.duty.Holders, n.Node) && !record.InSync.Has(n.Member) {
		n.copy, n.term = nil, nil
		return
	}
	if !n.has(n.duty.Volume) {
		n.copy, n.term, n.led = &volumeCopy{volume: n.duty.Volume}, nil, 0
	}
	n.copy.promised = max(n.copy.promised, record.Epoch)
	switch {
	case n.duty.Life != n.life:
		n.term = nil
	case record.Epoch > n.led:
		n.term, n.led = &term{record: record}, record.Epoch
	case n.term != nil:
		n.term.adopt(record)
	}
}

func (t *term) adopt(record replicate.Record) {
	if record.Epoch == t.record.Epoch && record.Serial > t.record.Serial {
		*t = term{record: record}
	}
}

// follows reports whether a node takes a master's blocks.
func (n *node) follows(master *node) bool {
	listed := func(duty store.Mirrored) bool {
		return slices.Contains(duty.Holders, n.Node) && slices.Contains(duty.Holders, master.Node)
	}
	return n == master || n.up() && n.has(master.duty.Volume) && listed(n.duty) && listed(master.duty) && n.copy.promised <= master.term.record.Epoch
}

// replicate has a master bring its set up to date, and reports whether all have answered.
func (w *world) replicate(master *node) (all bool) {
	all = true
	for _, member := range slices.Concat(master.term.record.InSync, master.term.joining) {
		if n := w.holder(member); n.follows(master) {
			n.copy.log, n.copy.promised = master.copy.log, max(n.copy.promised, master.term.record.Epoch)
		} else {
			all = false
		}
	}
	return all
}

// lead is what a master does next.
func (w *world) lead(n *node) {
	if n.term == nil {
		return
	}
	w.reviewSet(n)
	current := w.homeServes() && w.account.Volume == n.duty.Volume && w.account.Record.Epoch == n.term.record.Epoch
	resign := func(failed bool) {
		if w.homeServes() {
			n.term = nil
		}
		if current {
			w.commit(w.survey().Next(w.survey().Resigned(w.account, failed), w.wish, 0))
		}
	}
	switch next := w.account; {
	case current && next.Stage == store.Filling && (!w.replicate(n) || !w.survey().Covers(next, w.wish, w.firstSet)):
		if n.term.waited++; n.term.waited > movePatience {
			w.commit(store.Mirrored{})
		}
	case !w.replicate(n):
	case n.copy.broken:
		resign(true)
	case current && next.Stage != store.Serving:
		next.Stage = store.Serving
		w.commit(next)
	case n.duty.Successor != "":
		resign(false)
	case current && next.Homeward:
		if n.Member != w.home.Primary {
			w.fail("%s is to move the queue to home, which it does not lead", n.Node)
		}
		w.commit(store.Mirrored{})
	case n.duty.Stage == store.Serving && n.duty.Volume == w.account.Volume:
		n.copy.log = append(slices.Clip(n.copy.log), w.unique())
		w.replicate(n)
		w.confirmed = append(w.confirmed, w.counter)
	}
}

// reviewSet is rules 4 and 6.
func (w *world) reviewSet(master *node) {
	t := master.term
	if t.swapping {
		return
	}
	wish, next := master.duty.MinCopies, t.record
	if master.duty.Stage == store.Filling {
		wish = next.MinCopies
	}
	for _, n := range w.find(func(n *node) bool { return n.follows(master) && !next.InSync.Has(n.Member) }) {
		t.joining = append(t.joining, n.Member)
	}
	w.replicate(master)
	next.Serial, next.InSync, next.MinCopies = next.Serial+1, slices.Concat(next.InSync, t.joining), min(wish, next.MinCopies)
	fit := len(next.InSync)
	for i, member := range slices.Backward(slices.Clone(next.InSync)) {
		if !w.holder(member).follows(master) {
			if fit--; len(next.InSync) > next.MinCopies {
				next.InSync = slices.Delete(next.InSync, i, i+1)
			}
		}
	}
	next.MinCopies = max(next.MinCopies, min(wish, fit))
	if t.swapping = next.MinCopies != t.record.MinCopies || !slices.Equal(next.InSync, t.record.InSync); t.swapping {
		w.swaps = append(w.swaps, swap{master.duty.Volume, t.record, next, t})
	}
}

func (w *world) landSwap() {
	if len(w.swaps) == 0 || !w.homeServes() {
		return
	}
	i := w.random.IntN(len(w.swaps))
	s := w.swaps[i]
	if w.swaps = slices.Delete(w.swaps, i, i+1); s.volume == w.account.Volume {
		w.commit(plan.Swapped(w.account, s.old, s.next))
		s.from.adopt(w.account.Record)
	}
}

// tendHome is the agents' work.
func (w *world) tendHome() {
	members := w.find(func(n *node) bool { return n.up() && w.home.InSync.Has(n.Member) })
	switch {
	case !w.homeServes() && members != nil:
		w.home = w.home.TakenOver(members[0].Member, true)
		w.assumeHome()
	case w.homeServes():
		set := replicate.Set{}
		for _, n := range w.find((*node).up) {
			set = append(set, n.Member)
		}
		w.home.InSync, w.home.MinCopies = set, min(len(set), 2)
	}
}

func (w *world) assumeHome() {
	w.note("%s leads home", w.home.Primary.Node)
	for _, n := range w.nodes {
		n.attends = false
	}
	if w.mirrored() && w.account.Stage == store.Filling {
		w.commit(store.Mirrored{})
	}
}
