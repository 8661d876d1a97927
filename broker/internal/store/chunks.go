package store

import (
	"math/rand/v2"
	"slices"
)

// Chunks finds a large body. The store keeps no account of chunks, so those
// whose message never came are garbage like any consumed message. A message
// that is dead-lettered within its volume shares its chunks with the new one.
type Chunks struct {
	Upload uint64
	// Blocks has the block of each piece. Its elements are never changed in place.
	Blocks []uint64
}

// NewChunks returns a body with no pieces yet. Its number is random, because
// pieces that are copied forward share blocks with those of any later epoch.
func NewChunks() *Chunks { return &Chunks{Upload: rand.Uint64() | 1<<63} }

// Oldest returns the first block that has a piece, of which there must be one.
func (c *Chunks) Oldest() uint64 { return slices.Min(c.Blocks) }

// AppendChunk adds an entry for one piece of a body, all but for the piece
// itself, which must follow at once.
func AppendChunk(buf []byte, upload uint64, piece, pieceBytes int) []byte {
	b := begin(buf, kindChunk)
	b.number(upload)
	b.number(uint64(piece))
	return b.end(pieceBytes)
}

func (b *builder) chunks(c Chunks) {
	b.number(c.Upload)
	b.number(uint64(len(c.Blocks)))
	var last uint64
	for _, block := range c.Blocks {
		b.difference(block, last)
		last = block
	}
}

func (s *scanner) chunks() Chunks {
	c := Chunks{Upload: s.number(), Blocks: make([]uint64, s.count())}
	var last uint64
	for i := range c.Blocks {
		last = s.difference(last)
		c.Blocks[i] = last
	}
	if len(c.Blocks) == 0 {
		s.fail()
	}
	return c
}
