// Package move copies a queue from one volume to another while it is in use.
// Each message keeps its number, so the copy ends as the same queue: the same
// order, deadlines, marks, counts of returns, receipts and deduplication keys.
//
// A copy means nothing until home's log says that the queue lives there. So one
// that is interrupted at any point is just thrown away.
package move

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/warrenmq/warren/broker/internal/store"
)

const (
	batchItems = 256
	// maxPasses ends the chase of publishers who outrun the copy.
	maxPasses = 8
	// remainderBytes is little enough to copy while the queue stands still.
	remainderBytes = 1 << 20
)

var errDeleted = errors.New("the queue was deleted")

// Source is a volume and the store that replays it.
type Source struct {
	// Lock guards Store.
	Lock   sync.Locker
	Store  *store.Store
	Blocks store.Blocks
}

// Target is a volume on which the queue is declared, and blank.
type Target interface {
	// Append adds an entry that is followed by tail, and returns its block. It waits while much is uncommitted.
	Append(entry, tail []byte) (block uint64, err error)
	// Hold keeps all that is appended from now on from being trimmed, until what precedes release is applied.
	Hold() (release func())
}

// Copy is for one goroutine.
type Copy struct {
	Queue  store.QueueID
	Source Source
	Target Target

	// next is the first number of each lane that has not been copied, by the lane's origin.
	next   map[store.Seq]store.Seq
	reader store.Reader
	entry  []byte
}

// Bulk copies until little is left.
func (c *Copy) Bulk() error {
	for range maxPasses {
		if bytes, err := c.pass(); err != nil || bytes <= remainderBytes {
			return err
		}
	}
	return nil
}

// Finish copies the rest. The source must have applied all that will ever be appended for the queue.
func (c *Copy) Finish() error {
	if _, err := c.pass(); err != nil {
		return err
	}
	var entries [][]byte
	err := c.look(func(x *store.Index) {
		for entry := range x.CatchUpEntries {
			entries = append(entries, entry)
		}
	})
	for i := 0; err == nil && i < len(entries); i++ {
		_, err = c.Target.Append(entries[i], nil)
	}
	return err
}

func (c *Copy) look(at func(*store.Index)) error {
	c.Source.Lock.Lock()
	defer c.Source.Lock.Unlock()
	q := c.Source.Store.Queues[c.Queue]
	if q == nil {
		return errDeleted
	}
	at(&q.Index)
	return c.Source.Store.Err()
}

// pass copies what was committed when it began.
func (c *Copy) pass() (bytes int64, err error) {
	var ends []store.Seq
	err = c.look(func(x *store.Index) {
		for l := range x.AllLanes {
			ends = append(ends, l.End())
		}
	})
	if c.next == nil {
		c.next = map[store.Seq]store.Seq{}
	}
	for _, end := range ends {
		for err == nil && c.next[end.Origin()] < end {
			var batch []store.Item
			batch, err = c.nextBatch(end)
			for i := 0; err == nil && i < len(batch); i++ {
				bytes, err = bytes+int64(batch[i].Ref.Length)+int64(batch[i].Ref.BodyBytes), c.copyItem(batch[i])
			}
		}
	}
	return bytes, err
}

func (c *Copy) nextBatch(end store.Seq) (batch []store.Item, err error) {
	lane := end.Origin()
	err = c.look(func(x *store.Index) {
		for item := (store.Item{}); len(batch) < batchItems; c.next[lane] = item.Seq + 1 {
			if !x.LaneOf(lane).First(c.next[lane], &item) || item.Seq >= end {
				c.next[lane] = end
				return
			}
			batch = append(batch, item)
		}
	})
	return batch, err
}

// copyItem follows a message that a sweep has moved meanwhile, and passes over one that has been consumed.
func (c *Copy) copyItem(item store.Item) error {
	for {
		unreadable, err := c.copyMessage(item)
		if unreadable == nil {
			return err
		}
		var now store.Ref
		var kept bool
		err = c.look(func(*store.Index) { now, kept = c.Source.Store.Find(c.Queue, item.Seq) })
		if err != nil || !kept {
			return err
		} else if now == item.Ref {
			return fmt.Errorf("read message %d: %w", item.Seq.Number(), unreadable)
		}
		item.Ref = now
	}
}

func (c *Copy) copyMessage(item store.Item) (unreadable, err error) {
	m, unreadable := c.reader.Message(c.Source.Blocks, item.Ref)
	if unreadable != nil {
		return unreadable, nil
	}
	if old := m.Chunks; len(old.Blocks) > 0 {
		defer c.Target.Hold()()
		m.Chunks = *store.NewChunks()
		for piece, unreadable := range c.reader.Pieces(c.Source.Blocks, old, m.BodyBytes) {
			var block uint64
			if unreadable == nil {
				c.entry = store.AppendChunk(c.entry[:0], m.Chunks.Upload, len(m.Chunks.Blocks), len(piece))
				block, err = c.Target.Append(c.entry, piece)
			}
			if cmp.Or(unreadable, err) != nil {
				return unreadable, err
			}
			m.Chunks.Blocks = append(m.Chunks.Blocks, block)
		}
	}
	c.entry = store.AppendEnqueue(c.entry[:0], []store.Target{{Queue: c.Queue, Seq: item.Seq, Deadline: item.Deadline}}, &m)
	_, err = c.Target.Append(c.entry, m.Body)
	return nil, err
}
