package engine

import (
	"iter"
	"math"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// sweepHost is the engine as a [sweep.Host] of one volume.
type sweepHost struct {
	e *Engine
	v *volume
}

func (h sweepHost) Lock()                    { h.e.mu.Lock() }
func (h sweepHost) Unlock()                  { h.e.mu.Unlock() }
func (h sweepHost) Invalidate(before uint64) { h.v.staleBefore = before }
func (h sweepHost) Record(loss store.Loss)   { h.e.recordLoss(h.v, loss) }

// Append leaves the volume's own mark alone, so that no client waits for a sweep.
func (h sweepHost) Append(entry, tail []byte) uint64 {
	if h.e.phase != serving {
		return math.MaxUint64
	}
	return h.v.Writer.AppendLazily(entry, tail).Block
}

func (h sweepHost) Await(block uint64) error {
	if block > h.v.Writer.Reached().Block {
		h.v.Writer.Barrier() // so that it is not left to the timer
	}
	return h.e.await(h.e.life, func() bool {
		return h.e.phase == serving && h.v.Store.Applied >= block && !h.v.Store.InGroup()
	})
}

func (h sweepHost) Allow(bytes int64) {
	if bytes < 0 {
		h.v.allowed = math.MaxInt64
	} else {
		h.v.allowed = min(h.v.allowed, h.v.published) + bytes
	}
	h.e.notify()
}

func (h sweepHost) Uploads() iter.Seq[*store.Chunks] {
	var uploads []*store.Chunks
	add := func(chunks *store.Chunks) {
		if chunks != nil && len(chunks.Blocks) > 0 {
			uploads = append(uploads, chunks)
		}
	}
	for s := range h.e.sessions {
		for _, ch := range s.channels {
			if ch.upload != nil {
				add(ch.upload.chunks[h.v])
			}
			if ch.tx != nil {
				for _, p := range ch.tx.publishes {
					add(p.chunks[h.v])
				}
			}
		}
	}
	return slices.Values(uploads)
}

func (h sweepHost) Hold() uint64 {
	oldest := uint64(math.MaxUint64)
	hold := func(chunks *store.Chunks) {
		if chunks != nil && len(chunks.Blocks) > 0 {
			oldest = min(oldest, chunks.Oldest())
		}
	}
	for _, blocks := range h.v.unapplied {
		oldest = min(oldest, blocks.From)
	}
	for _, from := range h.v.holds {
		oldest = min(oldest, *from)
	}
	letters := &h.e.letters
	if letters.spreading != nil {
		hold(letters.spreading.chunks[h.v])
	}
	for _, batch := range [...][]letter{letters.taken, letters.waiting} {
		for i := range batch {
			switch l := &batch[i]; {
			case l.from == nil || l.from.volume != h.v:
			case l.refused != nil:
				hold(&l.refused.Chunks)
			default:
				oldest = min(oldest, l.item.Ref.Oldest())
			}
		}
	}
	return oldest
}

func (h sweepHost) Reading(before uint64) (keep []replicate.Range) {
	note := func(o *Output) {
		if o.From != store.Blocks(h.v.Blocks) {
			return
		}
		blocks := replicate.Range{From: o.Ref.Oldest(), Through: o.Ref.Block}
		if o.Kind == Returned {
			blocks = replicate.Range{From: o.Message.Chunks.Oldest(), Through: slices.Max(o.Message.Chunks.Blocks)}
		}
		if blocks.From < before && (len(keep) == 0 || keep[len(keep)-1] != blocks) {
			keep = append(keep, blocks)
		}
	}
	for s := range h.e.sessions {
		for i := range s.Outbox.taken {
			note(&s.Outbox.taken[i])
		}
		for i := range s.Outbox.ready {
			note(&s.Outbox.ready[i])
		}
		for i := range s.Outbox.waiting {
			note(&s.Outbox.waiting[i].Output)
		}
	}
	return append(keep, h.e.heldBefore(h.v, before)...)
}
