package store

import (
	"fmt"
	"iter"

	"github.com/warrenmq/warren/replicate"
)

// Blocks is a volume's committed blocks.
type Blocks interface {
	Read(block uint64) ([]byte, error)
}

// Reader fetches messages. It keeps the outcome of its last read, since the
// next message is usually in that block too. It does I/O, so hold no lock. The
// zero value is ready to use.
type Reader struct {
	from    Blocks
	block   uint64
	payload []byte
	err     error
}

func (r *Reader) read(from Blocks, block uint64) ([]byte, error) {
	if r.from != from || r.block != block {
		payload, err := from.Read(block)
		if err != nil {
			err = fmt.Errorf("read block %d: %w", block, err)
		}
		*r = Reader{from, block, payload, err}
	}
	return r.payload, r.err
}

// Message returns the message at ref. Its bytes must not be changed.
func (r *Reader) Message(from Blocks, ref Ref) (Message, error) {
	if ref.Block == 0 {
		return Message{}, fmt.Errorf("the block that held it: %w", replicate.ErrLost)
	}
	payload, err := r.read(from, ref.Block)
	if err != nil {
		return Message{}, err
	}
	block := scanner{rest: payload}
	block.take(uint64(ref.Offset))
	fields := scanner{rest: block.take(uint64(ref.Length))}
	m := fields.message()
	if fields.err != nil {
		return Message{}, fmt.Errorf("block %d, offset %d: %w", ref.Block, ref.Offset, fields.err)
	}
	return m, nil
}

// Piece returns one piece of a chunked body.
func (r *Reader) Piece(from Blocks, chunks Chunks, piece int) ([]byte, error) {
	payload, err := r.read(from, chunks.Blocks[piece])
	if err != nil {
		return nil, err
	}
	for entries := (scanner{rest: payload}); entries.more(); {
		if k, fields := entries.entry(); k == kindChunk && fields.number() == chunks.Upload && fields.number() == uint64(piece) {
			return fields.rest, nil
		}
	}
	return nil, fmt.Errorf("block %d lacks piece %d of upload %d", chunks.Blocks[piece], piece, chunks.Upload)
}

// Pieces yields a chunked body in order, reading one block at a time.
func (r *Reader) Pieces(from Blocks, chunks Chunks, bodyBytes uint64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var found uint64
		for i := range chunks.Blocks {
			piece, err := r.Piece(from, chunks, i)
			if found += uint64(len(piece)); !yield(piece, err) || err != nil {
				return
			}
		}
		if found != bodyBytes {
			yield(nil, fmt.Errorf("blocks %v hold %d bytes of a body of %d", chunks.Blocks, found, bodyBytes))
		}
	}
}
