package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// Node is a machine with its disk, and the shell that carries out its output.
type Node struct {
	protocol.Member
	// WritesHang and ReadsHang hold the disk's work back while they are set.
	WritesHang, ReadsHang bool
	// pacedLoadsHang holds back the loads that wait for a rate that is shared.
	pacedLoadsHang bool
	// LargestMessage is the most bytes of blocks that the node has sent at once.
	LargestMessage int

	c      *Cluster
	number int
	storage
	process
}

// process is what a crash wipes out.
type process struct {
	machine *protocol.Machine
	// won is a record that the node has swapped in, and is about to lead by.
	won      *protocol.Record
	barriers []*Barrier
	// reported is the commit point that has been checked.
	reported uint64
	// lost has been checked too.
	lost      protocol.Ranges
	minCopies int
	// rescued stands in for the cache, which alone has a good copy that the journal has no place for.
	rescued map[uint64]block.Block
}

// Up reports whether the node's process runs.
func (n *Node) Up() bool { return n.machine != nil }

// Progress is empty for a node that is down.
func (n *Node) Progress() protocol.Progress {
	if !n.Up() {
		return protocol.Progress{}
	}
	return n.machine.Progress()
}

// Status is for a node that is up.
func (n *Node) Status() protocol.Status { return n.machine.Status() }

// Start does nothing to a node that is up.
func (n *Node) Start() {
	if !n.Up() {
		n.note("starts")
		n.machine = protocol.New(n.Member, n.c.Options, n.found)
		n.machine.SetResyncWindow(n.c.resyncWindowBytes)
		n.rescued = map[uint64]block.Block{}
		if n.act(); n.c.App != nil {
			n.c.App.Start(n.number, Volume{n})
		}
	}
}

// Crash kills the process. What it had written stays in the page cache.
func (n *Node) Crash() {
	n.note("crashes")
	n.stop()
	n.reopen(n.dir)
}

// LosePower also loses a share of what was not synced.
func (n *Node) LosePower() {
	n.note("loses power")
	n.stop()
	n.reopen(n.dir.AfterPowerLoss(n.c.random))
}

func (n *Node) stop() {
	n.process = process{}
	n.c.network.drop(n)
}

// TakeOver swaps in a record that makes the node primary, as its agent would.
// The machine hears of it in a later step.
func (n *Node) TakeOver(keepOldPrimary bool) {
	record := n.c.Store.Record.TakenOver(n.Member, keepOldPrimary)
	n.note("wins epoch %d with %s", record.Epoch, record.InSync)
	n.c.Store.put(record)
	n.won = &record
}

// Learn tells the machine of a record, as its agent would.
func (n *Node) Learn(record protocol.Record) {
	n.machine.Learn(record)
	n.act()
}

// SetMinCopies lasts until the process ends.
func (n *Node) SetMinCopies(wish int) {
	if n.Up() {
		n.minCopies = wish
		n.machine.SetMinCopies(wish)
		n.act()
	}
}

// Propose appends a block, which is like no other, and returns its number.
func (n *Node) Propose(bytes int) uint64 {
	payload := make([]byte, bytes)
	copy(payload, fmt.Sprint(n.c.random.Uint64()))
	return n.propose(payload)
}

func (n *Node) propose(payload []byte) uint64 {
	number := n.machine.Propose(payload)
	n.act()
	return number
}

func (n *Node) tick() {
	if n.Up() {
		if !n.WritesHang && n.local.Journal.Untidy() {
			n.tidy()
		}
		if n.machine.Resting() {
			n.rest(tick)
		} else {
			n.machine.Tick(tick)
		}
		if n.act(); n.c.App != nil && !n.c.healing {
			n.c.App.Turn(n.number)
		}
	}
}

// rest passes time without a tick, and now and then releases what a resting volume does.
func (n *Node) rest(d time.Duration) {
	n.machine.Rested(d)
	if len(n.writes) == 0 && n.c.oneIn(4) {
		n.machine.ReleaseBuffers()
		n.local.Rest()
	}
}

// Resting is for a node that is up.
func (n *Node) Resting() bool { return n.machine.Resting() }

func (n *Node) offerSteps(offer func(func())) {
	if n.won != nil {
		offer(n.lead)
	}
	if len(n.writes) > 0 && !n.WritesHang {
		offer(n.store)
	}
	if slices.ContainsFunc(n.loads, n.mayLoad) {
		offer(n.load)
	}
}

func (n *Node) lead() {
	if err := n.machine.Lead(*n.won); err != nil {
		n.note("%v", err)
	}
	n.won = nil
	n.act()
}

// act follows each event that the machine is given.
func (n *Node) act() {
	out := n.machine.Take()
	for _, note := range out.Notes {
		n.note("%s", note)
	}
	for _, envelope := range out.Sends {
		n.checkPromise(envelope.Message)
		n.c.network.send(n, envelope)
	}
	for _, write := range out.Writes {
		if b := write.Block; b != nil {
			n.c.oracle.written[stampOf(b)] = b
		}
	}
	for _, b := range out.Rescued {
		n.rescued[b.Number()] = b
	}
	n.writes = append(n.writes, out.Writes...)
	if errors.Is(n.machine.Failure(), protocol.ErrSetAside) {
		n.reopenAfterSettingAside()
		return
	}
	n.loads = append(n.loads, out.Loads...)
	if out.Swap != nil {
		n.c.Store.request(n, *out.Swap)
	}
	n.checkProgress()
	n.checkVerdicts()
}

func (n *Node) note(format string, args ...any) { n.c.note(n.Node+": "+format, args...) }
