package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk/disktest"
	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// segmentBytes is small so that cuts cross segments.
const segmentBytes = 1024

// storage is a node's disk. Its journal is reopened as soon as the process
// stops, so that the checks see what a restart would find.
type storage struct {
	dir     *disktest.Dir
	journal *journal.Journal
	found   journal.Contents
	// stored and promised are what is on stable storage.
	stored   []block.Block
	promised uint64
	writes   []journal.Write
	loads    []protocol.Load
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
	opened, found, err := journal.Open(dir, journal.Owner{Disk: n.Disk}, journal.Options{SegmentBytes: segmentBytes, Salt: 1})
	if err != nil {
		n.c.Fatalf("%s cannot open its journal: %v", n.Node, err)
	}
	n.storage = storage{dir: dir, journal: opened, found: found, promised: found.Promised, rolledBack: n.rolledBack}
	if n.stored, err = n.read(1, found.History.End); err != nil {
		n.c.Fatalf("%s cannot read its journal: %v", n.Node, err)
	}
}

func (n *Node) store() {
	batch := n.writes[:1+n.c.random.IntN(len(n.writes))]
	n.writes = n.writes[len(batch):]
	switch err := n.journal.Store(batch); {
	case errors.Is(err, disktest.ErrInjected):
		pick(n.c.random, []func(){n.Crash, n.LosePower})()
		return
	case err != nil:
		n.c.Fatalf("%s cannot store: %v", n.Node, err)
	}
	for _, write := range batch {
		n.promised = max(n.promised, write.Promise)
		if b := write.Block; b != nil {
			n.stored = append(n.stored[:b.Number()-1], b)
		}
	}
	n.machine.Stored(len(batch))
	n.act()
}

func (n *Node) load() {
	i := n.c.random.IntN(len(n.loads))
	load := n.loads[i]
	n.loads = slices.Delete(n.loads, i, i+1)
	blocks, err := n.read(load.From, load.From+n.c.random.Uint64N(load.Through-load.From+1))
	n.machine.Loaded(load.ID, blocks, err)
	n.act()
}

func (n *Node) read(from, through uint64) (blocks []block.Block, err error) {
	for number := from; number <= through; number++ {
		b, err := n.journal.Read(number)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}
