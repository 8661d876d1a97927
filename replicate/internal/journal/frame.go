package journal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/warrenmq/warren/replicate/internal/block"
)

const (
	frameBytes = 12
	// headBytes is the part of a frame that its check covers.
	headBytes = frameBytes + block.HeaderBytes
)

var le = binary.LittleEndian

// blankBytes of zeros are passed over at once, as space that was never written.
const blankBytes = 512

var zeros [pageBytes]byte

// frame is one whose head is intact, though its payload may not be.
type frame struct {
	// Block is cut short if the file is.
	block.Block
	from, to int64
	synced   uint64
}

func (f frame) good() bool {
	_, err := block.Parse(f.Block)
	return err == nil
}

// appendHead adds the frame of b that goes at offset, without the payload.
func (s *segment) appendHead(data []byte, offset int64, synced uint64, b block.Block) []byte {
	start := len(data)
	data = le.AppendUint32(data, 0)
	data = le.AppendUint64(data, synced)
	data = append(data, b[:block.HeaderBytes]...)
	le.PutUint32(data[start:], s.check(data[start:], offset))
	return data
}

func (s *segment) check(head []byte, offset int64) uint32 {
	return crc32.Update(s.salt^uint32(offset), block.Castagnoli, head[4:headBytes])
}

// frames finds those of a span in its bytes, passing over whatever else is there.
func (s *segment) frames(in span, data []byte) iter.Seq[frame] {
	return func(yield func(frame) bool) {
		next := in.From
		for at := 0; at+headBytes <= len(data) && next <= in.Through; {
			b, offset := block.Block(data[at+frameBytes:]), in.start+int64(at)
			if b.Number() == 0 && bytes.HasPrefix(data[at:], zeros[:blankBytes]) {
				at += blankBytes - headBytes
				continue
			}
			// The check is worth computing only where a plausible number stands.
			if b.Number()-next > in.Through-next || le.Uint32(data[at:]) != s.check(data[at:], offset) {
				at++
				continue
			}
			size, err := block.Size(b)
			if err != nil {
				at++
				continue
			}
			held := min(size, len(b))
			if !yield(frame{Block: b[:held:held], from: offset, to: offset + int64(frameBytes+size), synced: le.Uint64(data[at+4:])}) {
				return
			}
			at, next = at+frameBytes+size, b.Number()+1
		}
	}
}
