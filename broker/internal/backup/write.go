package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// maxSilence is how long a writer that finds only garbage goes without a record.
const maxSilence = time.Second

// Source is a store as of one block.
type Source struct {
	Header
	Snapshot []byte
	// Volume must keep the blocks in Held readable. All the snapshot's messages lie there.
	Volume store.Blocks
	Held   replicate.Range
	// Parts supply the queues that have volumes of their own.
	Parts []Part
	// Pause, if it is set, is called between the snapshot and the blocks.
	Pause func() error
}

type writer struct {
	staged  []*store.Posting
	records *recordWriter
	volume  store.Blocks
	reader  store.Reader
	tally
	// ids has, for each part, its queues' ids in the file. The volume's own blocks say nothing of those that are grafted.
	ids     []map[store.QueueID]store.QueueID
	grafted map[store.QueueID]bool

	// open is the block after tally.blocks, and flushed is when that one was written.
	open, entry []byte
	flushed     time.Time
}

// Write leaves out the messages that have no good copy, and names them. After
// an error, what it has written is refused by every reader.
func Write(ctx context.Context, out io.Writer, from Source) (admin.Backup, error) {
	manifest, err := store.NewManifest(from.Snapshot)
	if err != nil {
		return admin.Backup{}, err
	}
	w := writer{records: newRecordWriter(out), volume: from.Volume, tally: tally{manifest: manifest}, flushed: time.Now()}
	manifest.Prune()
	if err := w.graft(from.Parts); err != nil {
		return admin.Backup{}, err
	}
	from.Snapshot = manifest.Snapshot()
	from.SnapshotBytes = len(from.Snapshot)
	if err := w.writeAll(ctx, from); err != nil {
		_ = w.records.write(kindAbort, []byte(err.Error())) // with or without it, there is no trailer
		return admin.Backup{}, err
	}
	return w.summary(from.Header, w.records.offset), nil
}

func (w *writer) writeAll(ctx context.Context, from Source) error {
	if err := w.writeJSON(kindHeader, from.Header); err != nil {
		return err
	}
	for piece := range slices.Chunk(from.Snapshot, pieceBytes) {
		if err := w.records.write(kindSnapshot, piece); err != nil {
			return err
		}
	}
	if from.Pause != nil {
		if err := from.Pause(); err != nil {
			return err
		}
	}
	for i, part := range from.Parts { // first, since a change of master would end the backup until then
		if err := w.copyPart(part, w.ids[i]); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	for block := from.Held.From; block <= from.Held.Through; block++ {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := w.copyBlock(block); err != nil {
			return err
		}
	}
	if len(w.open) > 0 {
		if err := w.flush(); err != nil {
			return err
		}
	}
	return w.writeJSON(kindTrailer, w.trailer())
}

func (w *writer) writeJSON(k kind, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.records.write(k, encoded)
}

func (w *writer) copyBlock(block uint64) error {
	payload, err := w.volume.Read(block)
	switch {
	case errors.Is(err, replicate.ErrDamaged): // the manifest will show what it held, and replay too takes it for a commit
		err = w.endGroup(true)
	case err != nil:
		err = fmt.Errorf("read block %d: %w", block, err)
	case len(payload) == 0:
		err = w.endGroup(false)
	default:
		err = store.Visitor{Posting: w.take, Ungrouped: w.endGroup}.Walk(payload)
	}
	if err != nil {
		return err
	}
	return w.keepAlive()
}

func (w *writer) keepAlive() error {
	if time.Since(w.flushed) > maxSilence {
		return w.flush()
	}
	return nil
}

// take holds a staged message back, since a torn group's numbers are given to other messages.
func (w *writer) take(p *store.Posting) error {
	if !p.Staged {
		return w.copyMessage(p)
	}
	w.staged = append(w.staged, p)
	return nil
}

func (w *writer) endGroup(commits bool) (err error) {
	for i := 0; commits && err == nil && i < len(w.staged); i++ {
		err = w.copyMessage(w.staged[i])
	}
	w.staged = nil
	return err
}

func (w *writer) copyMessage(p *store.Posting) error {
	live := slices.DeleteFunc(p.Targets, func(t store.Target) bool { return w.grafted[t.Queue] || !w.manifest.Has(t) })
	if len(live) == 0 || p.Lost {
		return nil
	}
	if len(p.Chunks.Blocks) > 0 {
		// Its own chunks may be gone, if it has since been copied forward.
		switch err := w.copyBody(&p.Message); {
		case errors.Is(err, replicate.ErrDamaged), errors.Is(err, replicate.ErrTrimmed):
			return nil
		case err != nil:
			return err
		}
	}
	w.count(live)
	return w.append(store.AppendMove(w.entry[:0], live, &p.Message), p.Body)
}

func (w *writer) copyBody(m *store.Message) error {
	copied := store.NewChunks()
	for piece, err := range w.reader.Pieces(w.volume, m.Chunks, m.BodyBytes) {
		if err == nil {
			err = w.appendPiece(copied, piece)
		}
		if err != nil {
			return err
		}
	}
	m.Chunks = *copied
	return nil
}

func (w *writer) appendPiece(body *store.Chunks, piece []byte) error {
	err := w.append(store.AppendChunk(w.entry[:0], body.Upload, len(body.Blocks), len(piece)), piece)
	body.Blocks = append(body.Blocks, w.blocks+1)
	return err
}

// append takes an entry that was built on w.entry[:0], and leaves it in the open block.
func (w *writer) append(entry, tail []byte) error {
	w.entry = entry
	if err := checkSize(entry, tail); err != nil {
		return err
	}
	if len(w.open) > 0 && len(w.open)+len(entry)+len(tail) > pieceBytes {
		if err := w.flush(); err != nil {
			return err
		}
	}
	w.open = append(append(w.open, entry...), tail...)
	return nil
}

func (w *writer) flush() error {
	err := w.records.write(kindBlock, w.open)
	w.open, w.blocks, w.flushed = w.open[:0], w.blocks+1, time.Now()
	return err
}

func checkSize(entry, tail []byte) error {
	if size := len(entry) + len(tail); size > maxPayloadBytes {
		return fmt.Errorf("an entry takes %d bytes, and a block holds %d", size, maxPayloadBytes)
	}
	return nil
}
