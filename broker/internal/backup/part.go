package backup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
)

// Part is the backup of one mirrored queue's volume, read as far as its snapshot.
type Part struct {
	Queue  store.QueueID
	Reader *Reader
	// Resume has the rest sent. It is not called if the snapshot lists nothing.
	Resume func() error
}

func (w *writer) graft(parts []Part) error {
	w.grafted = map[store.QueueID]bool{}
	for _, part := range parts {
		ids, err := w.manifest.Graft(part.Queue, part.Reader.manifest)
		if err != nil {
			return err
		}
		w.ids = append(w.ids, ids)
		for _, id := range ids {
			w.grafted[id] = true
		}
	}
	return nil
}

func (w *writer) copyPart(part Part, ids map[store.QueueID]store.QueueID) error {
	if part.Reader.Empty() {
		return nil
	}
	var body *store.Chunks
	copier := store.Visitor{
		Chunk: func(_, number uint64, piece []byte) error {
			if number == 0 {
				body = store.NewChunks()
			}
			return w.appendPiece(body, piece)
		},
		Posting: func(p *store.Posting) error {
			for i := range p.Targets {
				p.Targets[i].Queue = ids[p.Targets[i].Queue]
			}
			if len(p.Chunks.Blocks) > 0 {
				p.Chunks = *body
			}
			targets := slices.DeleteFunc(p.Targets, func(t store.Target) bool { return t.Queue == 0 })
			w.count(targets)
			return w.append(store.AppendMove(w.entry[:0], targets, &p.Message), p.Body)
		},
	}
	err := part.Resume()
	if err == nil {
		_, err = part.Reader.Each(func(block []byte) error { return cmp.Or(copier.Walk(block), w.keepAlive()) })
	}
	part.Reader.records.buf = nil // there may be thousands of parts
	if err == nil || w.records.err != nil {
		return w.records.err
	}
	q := w.manifest.Queues[part.Queue]
	return fmt.Errorf("queue %q in vhost %q has moved, lost its master or been deleted meanwhile, so its part was not sent whole (%w)", q.Name, q.Vhost, err)
}
