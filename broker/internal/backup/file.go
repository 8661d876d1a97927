package backup

import (
	"cmp"
	"context"
	"io"
	"math"

	"github.com/warrenmq/warren/broker/internal/store"
)

// File is a backup whose messages can be read in any order, as a volume's can.
type File struct {
	Store *store.Store
	// Flaw is nil for a file that is whole. The messages after it have no place in Store.
	Flaw error

	in     io.ReaderAt
	blocks []position
}

// Index reads a file through. It fails only if not even the snapshot can be read.
func Index(ctx context.Context, in io.ReaderAt) (*File, error) {
	r, err := NewReader(io.NewSectionReader(in, 0, math.MaxInt64))
	if err != nil {
		return nil, err
	}
	f, next := &File{Store: r.manifest.Store, in: in}, r.records.position
	_, f.Flaw = r.Each(func(block []byte) error {
		f.blocks, next = append(f.blocks, next), r.records.position
		return cmp.Or(ctx.Err(), f.Store.Apply(block))
	})
	return f, ctx.Err()
}

// Read returns a block that Store names.
func (f *File) Read(block uint64) ([]byte, error) {
	at := f.blocks[block-1]
	records := recordReader{in: io.NewSectionReader(f.in, at.offset, math.MaxInt64), position: at}
	return records.expect(kindBlock)
}
