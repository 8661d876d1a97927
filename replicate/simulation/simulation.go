// Package simulation tests an application of [replicate] on the real protocol
// and journals, with fake disks, links, clocks and record store. A run uses one
// goroutine, and follows from its seed alone.
package simulation

import (
	"github.com/warrenmq/warren/replicate"
)

// Application runs on every node. It must not block, nor depend on a clock or on the order of a map.
type Application interface {
	// Start gives a node, numbered from 0, a new process. Its last one has crashed.
	Start(node int, v Volume)
	// Turn lets a node's process do a little work.
	Turn(node int)
	// Commit announces each block of the log, before any node knows it to be committed.
	Commit(block, epoch uint64, payload []byte)
	// Finish is called between turns once the faults have ended, until it has nothing left to wait for.
	Finish() (awaited string)
}

// Volume is one process's copy. The first five methods are those of a
// [replicate.Volume], except that Read does not wait for a bad block to be mended.
type Volume interface {
	Read(block uint64) ([]byte, error)
	Stamp(block uint64) (replicate.Stamp, error)
	Base() replicate.Base
	Trim(base replicate.Base, keep ...replicate.Range)
	Bytes(from uint64) int64

	// Progress has the last block, the last one known to be committed, and the epoch that the node serves, or 0.
	Progress() (end, committed, serving uint64)
	// Lost lists the blocks of which no good copy is known to be left.
	Lost() []replicate.Range
	// Propose adds a block to a copy that serves. If it is the anchor of a trim, trimsBelow is that trim's First.
	Propose(payload []byte, trimsBelow uint64)
	// Note adds a line to the story that a failure prints.
	Note(format string, args ...any)
}
