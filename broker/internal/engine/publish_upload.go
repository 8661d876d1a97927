package engine

import (
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// upload is a body that goes to the volumes in chunks as it arrives. It is
// routed at its start, since the queues decide which volumes those are.
type upload struct {
	queues []*liveQueue
	// unrouted is as for a publication.
	unrouted bool
	chunks   map[*volume]*store.Chunks
}

func (ch *channel) beginUpload() *wire.Exception {
	e := ch.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	queues, err := ch.route()
	if err != nil {
		return err
	}
	up := &upload{queues: slices.Clone(queues), unrouted: ch.spools(), chunks: map[*volume]*store.Chunks{}}
	storeOn := func(v *volume) {
		if up.chunks[v] == nil {
			up.chunks[v] = store.NewChunks()
		}
	}
	for _, q := range queues {
		if q.away {
			storeOn(e.scratch)
		} else {
			storeOn(q.volume)
		}
	}
	if len(queues) == 0 && ch.incoming.mandatory || up.unrouted { // it must be kept to be returned, or passed on
		storeOn(e.scratch)
	}
	ch.incoming.upload, ch.upload = up, up
	return nil
}

func (ch *channel) storeChunk(piece []byte) {
	e := ch.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase != serving {
		return
	}
	for v, chunks := range ch.incoming.upload.chunks {
		e.appendChunk(v, chunks, piece)
	}
}

func (e *Engine) appendChunk(v *volume, chunks *store.Chunks, piece []byte) {
	mark := e.append(v, store.AppendChunk(e.entry[:0], chunks.Upload, len(chunks.Blocks), len(piece)), piece)
	chunks.Blocks, v.published = append(chunks.Blocks, mark.Block), v.published+int64(len(piece))
}
