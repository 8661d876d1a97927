package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk/disktest"
	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/local"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// journalOptions has segments of a few blocks, so that cuts and trims cross them.
func (c *Cluster) journalOptions() journal.Options {
	if c.App != nil {
		return journal.Options{SegmentBytes: 3072, Salt: 1}
	}
	return journal.Options{SegmentBytes: 1024, Salt: 1}
}

// storage is a node's disk. Its journal is reopened as soon as the process
// stops, so that the checks see what a restart would find.
type storage struct {
	dir   *disktest.Dir
	local local.Copy
	found journal.Contents
	// stored, base and promised are what is on stable storage. stored starts at
	// block 1, as if nothing were ever trimmed or damaged.
	stored   []block.Block
	base     block.Base
	promised uint64
	writes   []protocol.Write
	loads    []protocol.Load

	// aside has the blocks that were set aside, and are no worse for it.
	aside map[stamp]bool
	// sources are the logs that the node was told to start afresh from, since its disk was last idle.
	sources []block.History
	// rolledBack excuses the disk from holding what it has acknowledged.
	rolledBack bool
}

// Stored is the number of the last block on stable storage.
func (n *Node) Stored() uint64 { return uint64(len(n.stored)) }

// ReplaceDisk stops the node and gives it a blank disk, which makes it a stranger.
func (n *Node) ReplaceDisk() {
	n.stop()
	n.Disk = fmt.Sprintf("%08x", n.c.random.Uint32())
	n.note("gets the blank disk %s", n.Disk)
	n.storage = storage{aside: map[stamp]bool{}}
	n.reopen(disktest.New())
}

// Snapshot returns a function that stops the node and puts its disk back to now.
func (n *Node) Snapshot() (rollBack func()) {
	snapshot := n.dir.AfterPowerLoss(n.c.random)
	return func() {
		n.note("goes back in time")
		n.stop()
		n.rolledBack = true
		n.reopen(snapshot)
	}
}

func (n *Node) reopen(dir *disktest.Dir) {
	dir.FailAfter(-1)
	opened, found, err := journal.Open(dir, journal.Owner{Disk: n.Disk}, n.c.journalOptions())
	if err != nil {
		n.c.Fatalf("%s cannot open its journal: %v", n.Node, err)
	}
	n.dir, n.local, n.found = dir, local.Copy{Journal: opened, KeepAside: n.keepAside}, found
	n.writes, n.loads, n.promised = nil, nil, found.Promised
	if stored := n.c.oracle.logOf(found.History); n.rolledBack {
		n.stored = stored
	} else {
		n.replaceLog(stored)
	}
	n.base, n.sources = found.Base, nil
	n.checkDisk()
}

func (n *Node) store() {
	if count := 1 + n.c.random.IntN(len(n.writes)); n.storeFirst(count) {
		n.machine.Stored(count)
		n.act()
	}
}

// storeFirst stops the node if its disk fails.
func (n *Node) storeFirst(count int) (ok bool) {
	batch := n.writes[:count]
	n.writes = n.writes[count:]
	switch err := n.local.Store(batch); {
	case errors.Is(err, disktest.ErrInjected):
		pick(n.c.random, []func(){n.Crash, n.LosePower})()
		return false
	case err != nil:
		n.c.Fatalf("%s cannot store: %v", n.Node, err)
	}
	for _, write := range batch {
		n.promised = max(n.promised, write.Promise)
		switch b := write.Block; {
		case b != nil:
			n.checkCut(n.stored[b.Number()-1:])
			n.stored = append(n.stored[:b.Number()-1], b)
		case write.Hole != nil:
			n.replaceLog(n.c.oracle.logOf(write.Hole.History))
		case write.Restart != nil:
			n.replaceLog(n.c.oracle.logOf(write.Restart.History))
			n.base = write.Restart.Base
		case write.Trim != nil:
			n.base = write.Trim.Base
		}
	}
	if len(n.writes) == 0 {
		n.sources = nil
	}
	return true
}

func (n *Node) replaceLog(log []block.Block) {
	shared := 0
	for shared < min(len(log), len(n.stored)) && stampOf(log[shared]) == stampOf(n.stored[shared]) {
		shared++
	}
	n.checkCut(n.stored[shared:])
	n.stored = log
}

func (n *Node) mayLoad(load protocol.Load) bool {
	return !n.ReadsHang && (!n.pacedLoadsHang || load.Rate == protocol.Unlimited)
}

func (n *Node) load() {
	i := n.c.random.IntN(len(n.loads))
	for !n.mayLoad(n.loads[i]) {
		i = (i + 1) % len(n.loads)
	}
	load := n.loads[i]
	n.loads = slices.Delete(n.loads, i, i+1)
	extent, err := n.local.Load(load)
	if len(extent.Blocks) > 0 {
		extent.Blocks = extent.Blocks[:1+n.c.random.IntN(len(extent.Blocks))]
	}
	n.machine.Loaded(load.ID, n.local.Measure(load, extent), err)
	n.act()
}

// tidy may meet an injected failure, which the next write will meet too.
func (n *Node) tidy() {
	if err := n.local.Journal.Tidy(); err != nil && !errors.Is(err, disktest.ErrInjected) {
		n.c.Fatalf("%s cannot tidy: %v", n.Node, err)
	}
}
