package backup

import (
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
)

// Destination is a volume whose store has no queue, and which nothing else changes.
type Destination struct {
	// First is the next block, of which nothing has been written yet.
	First       uint64
	LastQueueID store.QueueID
	// ActiveActive is its mode, which it keeps.
	ActiveActive bool
	// Append adds an entry that is followed by tail, and returns its block.
	Append func(entry, tail []byte) (uint64, error)
}

type loader struct {
	Destination
	appended uint64
	entry    []byte
	body     *store.Chunks
}

// Load appends the file's messages and its snapshot, none of which has any
// effect: a move does nothing to a queue that does not exist. If the file is whole,
// it returns the one entry that puts them in place of the store.
func (r *Reader) Load(into Destination) (trim []byte, loaded admin.Backup, err error) {
	l := loader{Destination: into, appended: into.First - 1}
	if loaded, err = r.Each(store.Visitor{Posting: l.copyMove, Chunk: l.copyChunk}.Walk); err != nil {
		return nil, loaded, err
	}

	r.manifest.LastQueueID = max(r.manifest.LastQueueID, into.LastQueueID)
	r.manifest.SetMode(into.ActiveActive)
	snapshot := r.manifest.Snapshot()
	for q, missing := range r.manifest.Missing() {
		if !missing[0].From.IsKey() { // so that its missing messages can be sent again
			missing = append(missing, q.Index.KeySpans()...)
		}
		snapshot = store.AppendRemove(snapshot, q.ID, missing)
	}
	t := store.Trim{First: into.First, AsOf: l.appended, SnapshotBytes: uint64(len(snapshot)), Replaces: true}
	l.body = store.NewChunks()
	for piece := range slices.Chunk(snapshot, pieceBytes) {
		if err := l.appendPiece(piece); err != nil {
			return nil, loaded, err
		}
	}
	t.Snapshot = *l.body
	trim = store.AppendTrim(nil, t)
	return trim, loaded, checkSize(trim, nil)
}

func (l *loader) copyChunk(_, number uint64, piece []byte) error {
	if number == 0 {
		l.body = store.NewChunks()
	}
	return l.appendPiece(piece)
}

func (l *loader) appendPiece(piece []byte) error {
	err := l.append(store.AppendChunk(l.entry[:0], l.body.Upload, len(l.body.Blocks), len(piece)), piece)
	l.body.Blocks = append(l.body.Blocks, l.appended)
	return err
}

func (l *loader) copyMove(p *store.Posting) error {
	if len(p.Chunks.Blocks) > 0 {
		p.Chunks = *l.body
	}
	return l.append(store.AppendMove(l.entry[:0], p.Targets, &p.Message), p.Body)
}

func (l *loader) append(entry, tail []byte) (err error) {
	l.entry = entry
	if err = checkSize(entry, tail); err == nil {
		l.appended, err = l.Append(entry, tail)
	}
	return err
}
