// Package block is the unit of replication: a numbered, checksummed run of
// bytes that is identical on every disk and on the wire.
//
//	0      4          8        12       20      28       36
//	| CRC  | previous | length | number | epoch | commit | payload ...
//
// Integers are little-endian. CRC is the CRC-32C of everything after it, and
// previous is the CRC of the block before, so one CRC vouches for a whole log.
// Commit is the last block that the writer knew to be committed.
package block

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	HeaderBytes     = 36
	MaxBytes        = 1 << 20
	MaxPayloadBytes = MaxBytes - HeaderBytes
)

// Castagnoli is the table of every checksum in a volume.
var Castagnoli = crc32.MakeTable(crc32.Castagnoli)

var le = binary.LittleEndian

// Block is an encoded block. It is never changed once it is made.
type Block []byte

func (b Block) CRC() uint32      { return le.Uint32(b) }
func (b Block) Previous() uint32 { return le.Uint32(b[4:]) }
func (b Block) Number() uint64   { return le.Uint64(b[12:]) }
func (b Block) Epoch() uint64    { return le.Uint64(b[20:]) }
func (b Block) Commit() uint64   { return le.Uint64(b[28:]) }
func (b Block) Payload() []byte  { return b[HeaderBytes:len(b):len(b)] }

// Header is what a writer says about a new block.
type Header struct {
	Previous              uint32
	Number, Epoch, Commit uint64
}

// New copies payload into a block.
func New(h Header, payload []byte) Block {
	if len(payload) > MaxPayloadBytes {
		panic(fmt.Sprintf("block: payload of %d bytes", len(payload)))
	}
	var header [HeaderBytes]byte
	b := Block(bytes.Join([][]byte{header[:], payload}, nil)) // unlike make, this does not clear it first
	le.PutUint32(b[4:], h.Previous)
	le.PutUint32(b[8:], uint32(len(payload)))
	le.PutUint64(b[12:], h.Number)
	le.PutUint64(b[20:], h.Epoch)
	le.PutUint64(b[28:], h.Commit)
	le.PutUint32(b, crc32.Checksum(b[4:], Castagnoli))
	return b
}

var (
	errShort    = errors.New("the block is cut short")
	errChecksum = errors.New("the block's checksum is wrong")
)

// Size returns the whole length of the block whose header starts data.
func Size(data []byte) (int, error) {
	if len(data) < HeaderBytes {
		return 0, errShort
	}
	length := le.Uint32(data[8:])
	if length > MaxPayloadBytes {
		return 0, fmt.Errorf("the block claims %d bytes, and the limit is %d", length, MaxPayloadBytes)
	}
	return HeaderBytes + int(length), nil
}

// Parse checks the block that starts data and returns it without copying.
func Parse(data []byte) (Block, error) {
	size, err := Size(data)
	if err != nil {
		return nil, err
	}
	if len(data) < size {
		return nil, errShort
	}
	b := Block(data[:size:size])
	if b.CRC() != crc32.Checksum(b[4:], Castagnoli) {
		return nil, errChecksum
	}
	return b, nil
}
