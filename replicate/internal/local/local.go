// Package local carries out a protocol machine's writes and loads on a journal,
// the same way for the daemon and for the simulator.
package local

import (
	"cmp"

	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// Copy may load on many goroutines while one stores.
type Copy struct {
	Journal *journal.Journal
	// KeepAside makes a new directory whose name starts with name, and returns once
	// what fill has put there will last.
	KeepAside func(name string, fill func(disk.Dir) error) error

	batch []journal.Write
}

// Store returns once the writes are on stable storage.
func (c *Copy) Store(writes []protocol.Write) error {
	for _, w := range writes {
		if w.Aside == nil {
			c.batch = append(c.batch, w.Write)
			continue
		}
		if err := c.flush(); err != nil {
			return err
		}
		if err := c.KeepAside(w.Aside.Name, func(into disk.Dir) error { return c.Journal.SetAside(w.Aside.After, into) }); err != nil {
			return err
		}
	}
	return c.flush()
}

func (c *Copy) flush() error {
	err := c.Journal.Store(c.batch)
	clear(c.batch)
	c.batch = c.batch[:0]
	return err
}

// Rest gives up what only Store needs, and must not run beside it.
func (c *Copy) Rest() {
	c.batch = nil
	c.Journal.Rest()
}

// Load reads no more than fits in one message. A Copy has no cache of its own.
func (c *Copy) Load(load protocol.Load) (protocol.Extent, error) {
	if load.FromCache {
		return protocol.Extent{}, nil
	}
	scan := c.Journal.Scan
	if load.FromDisk {
		scan = c.Journal.Scrub
	}
	var extent protocol.Extent
	for next := load.From; next <= load.Through && len(extent.Blocks) == 0; {
		stretch, err := scan(next, cmp.Or(load.MaxBytes, protocol.MaxBatchBytes))
		if err != nil {
			return protocol.Extent{}, err
		}
		wanted := load.Through + 1 - next
		if len(stretch.Blocks) == 0 {
			extent.Bad += min(stretch.Next-next, wanted)
		}
		extent.Blocks, next = stretch.Blocks[:min(uint64(len(stretch.Blocks)), wanted, protocol.MaxBatchBlocks)], stretch.Next
	}
	return c.Measure(load, extent), nil
}

// Measure adds the sizes to the outcome of a load.
func (c *Copy) Measure(load protocol.Load, extent protocol.Extent) protocol.Extent {
	extent.LogBytes, extent.RestBytes = c.Journal.Bytes(1), c.Journal.Bytes(load.From+extent.Count())
	return extent
}
