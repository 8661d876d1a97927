package offline

import (
	"context"
	"errors"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// tail is the blocks that were set aside, after those of the volume that they were cut from.
type tail struct {
	*exporter
	archive *replicate.Archive
	volume  *replicate.Archive // nil if there is none

	names map[store.QueueID]store.QueueDefinition
	marks map[laneID]store.Seq
	// group waits to learn whether its transaction was finished.
	group []*store.Posting
}

// exportTail exports every message that was published in the tail in dir, consumed or
// not. The volume in volumeDir, if there is one, supplies the names of older
// queues, and the start of a large body.
func (e Export) exportTail(ctx context.Context, dir, volumeDir string) (admin.Exported, error) {
	x := e.start(ctx)
	result, err := x.end(x.writeTail(dir, volumeDir))
	if errors.Is(err, errNoQueue) {
		err = errors.New("no message in it went to a queue that matches the virtual host and the name asked for")
	}
	return result, err
}

func (x *exporter) writeTail(dir, volumeDir string) error {
	archive, err := replicate.OpenArchive(dir)
	if err != nil {
		return err
	}
	defer archive.Close()
	t := &tail{exporter: x, archive: archive, names: map[store.QueueID]store.QueueDefinition{}, marks: map[laneID]store.Seq{}}
	if volumeDir != "" {
		if t.volume, err = replicate.OpenArchive(volumeDir); err != nil {
			t.warn("the names of queues cannot be read from %s: %v", volumeDir, err)
		} else {
			defer t.volume.Close()
		}
	}
	if err := t.readNamesAndMarks(); err != nil {
		return err
	}
	return t.writeAll()
}

// Read finds chunks. Their numbers are random, so a block of another history cannot supply a wrong one.
func (t *tail) Read(block uint64) ([]byte, error) {
	if block < t.archive.Base().First && t.volume != nil {
		return archiveVolume{t.volume}.Read(block)
	}
	return t.archive.Read(block)
}

// walk visits the blocks that can be read, and returns the others.
func (t *tail) walk(a *replicate.Archive, each func(block uint64) store.Visitor) (unreadable []replicate.Range, err error) {
	for block := a.Base().First; block <= a.End() && t.ctx.Err() == nil; block++ {
		payload, err := a.Read(block)
		switch n := len(unreadable); {
		case err == nil:
			if err := each(block).Walk(payload); err != nil {
				return nil, err
			}
		case n > 0 && unreadable[n-1].Through == block-1:
			unreadable[n-1].Through = block
		default:
			unreadable = append(unreadable, replicate.Range{From: block, Through: block})
		}
	}
	return unreadable, t.ctx.Err()
}

// readNamesAndMarks reads the tail last, since the volume has given the ids of the tail's new queues to others.
func (t *tail) readNamesAndMarks() error {
	names := store.Visitor{Queue: func(q store.QueueDefinition) { t.names[q.ID] = q }}
	all := names
	all.Mark = t.mark
	all.Posting = func(p *store.Posting) error {
		for _, target := range p.Targets {
			if target.Marked {
				t.mark(target.Queue, target.Seq+1)
			}
		}
		return nil
	}
	if t.volume != nil {
		if err := t.scan(t.volume, names); err != nil {
			return err
		}
	}
	return t.scan(t.archive, all)
}

func (t *tail) scan(a *replicate.Archive, v store.Visitor) error {
	if anchor := a.Base().Anchor; anchor != 0 {
		if _, snapshot, err := store.ReadTrim(archiveVolume{a}, anchor); err == nil {
			if err := v.Walk(snapshot); err != nil {
				return err
			}
		}
	}
	_, err := t.walk(a, func(uint64) store.Visitor { return v })
	return err
}

func (t *tail) mark(queue store.QueueID, below store.Seq) {
	lane := laneID{queue, below.Priority()}
	t.marks[lane] = max(t.marks[lane], below)
}

func (t *tail) writeAll() error {
	unreadable, err := t.walk(t.archive, func(block uint64) store.Visitor {
		uncommitted := block > t.archive.Committed()
		return store.Visitor{
			Ungrouped: func(commits bool) error { return t.writeGroup(uncommitted || !commits) },
			Posting: func(p *store.Posting) error {
				if p.Staged {
					t.group = append(t.group, p)
					return nil
				}
				return t.writePosting(p, uncommitted)
			},
		}
	})
	t.warnOfBlocks(unreadable)
	if err == nil {
		err = t.writeGroup(true)
	}
	return err
}

func (t *tail) writeGroup(uncommitted bool) error {
	for _, p := range t.group {
		if err := t.writePosting(p, uncommitted); err != nil {
			return err
		}
	}
	t.group = nil
	return nil
}

func (t *tail) writePosting(p *store.Posting, uncommitted bool) error {
	if p.Moved { // it was published earlier
		return nil
	}
	for _, target := range p.Targets {
		if q := t.queue(target.Queue); t.wants(q) && !target.Seq.IsKey() {
			t.matched = true
			marked := target.Seq < t.marks[laneID{q.ID, target.Seq.Priority()}]
			if err := t.write(queuedMessage{q, target.Seq, marked, uncommitted}, p.Message, nil, t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tail) queue(id store.QueueID) store.QueueDefinition {
	q, known := t.names[id]
	if !known {
		q = store.RecoveredQueue(id)
		t.names[id] = q
		t.warn("the name and the virtual host of a queue are not known, so it is called %s", q.Name)
	}
	return q
}
