package store

import (
	"fmt"
	"iter"
)

// Blocks is a volume's committed blocks.
type Blocks interface {
	Read(block uint64) ([]byte, error)
}

// Reader fetches messages. It keeps the last block that it read, since the
// next message is usually there too. It does I/O, so hold no lock. The zero
// value is ready to use.
type Reader struct {
	from    Blocks
	block   uint64
	payload []byte
}

func (r *Reader) read(from Blocks, block uint64) ([]byte, error) {
	if r.from != from || r.block != block {
		payload, err := from.Read(block)
		if err != nil {
			return nil, fmt.Errorf("read block %d: %w", block, err)
		}
		*r = Reader{from, block, payload}
	}
	return r.payload, nil
}

// Message returns the message at ref. Its bytes must not be changed.
func (r *Reader) Message(from Blocks, ref Ref) (Message, error) {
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

// Pieces yields a chunked body in order, reading one block at a time.
func (r *Reader) Pieces(from Blocks, chunks Chunks, bodyBytes uint64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var found uint64
		for _, block := range chunks.Blocks {
			payload, err := r.read(from, block)
			if err != nil {
				yield(nil, err)
				return
			}
			for entries := (scanner{rest: payload}); entries.more(); {
				if k, fields := entries.entry(); k == kindChunk && fields.number() == chunks.Upload {
					found += uint64(len(fields.rest))
					if !yield(fields.rest, nil) {
						return
					}
				}
			}
		}
		if found != bodyBytes {
			yield(nil, fmt.Errorf("blocks %v hold %d bytes of a body of %d", chunks.Blocks, found, bodyBytes))
		}
	}
}
