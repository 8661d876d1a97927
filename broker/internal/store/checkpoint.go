package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// A checkpoint is the store as of one block, in these keys. Numbers in keys are
// eight bytes, big-endian.
const (
	// headKey has the fields that encodeHead gives it.
	headKey = "h"
	// With a number after it: a piece of a run of entries that makes the definitions.
	definitionsPrefix = "d"
	// With a queue and a number after it: a piece of the entries that set its lanes' counters.
	indexPrefix = "q"
	// With a queue and a page's first number after them.
	summaryPrefix, slotsPrefix = "s", "p"

	checkpointVersion = 1
	maxPieceBytes     = 64 << 10
	// replayBytesPerSlot makes a checkpoint due after 64 MiB of blocks, by the default budget.
	replayBytesPerSlot = 512
	// blockCostBytes is added to each block's size, as tiny ones take time too.
	blockCostBytes = 1024
)

// defaultSlots is the pager's budget unless another is given: 5 MiB of slots.
const defaultSlots = 128 << 10

// ErrCheckpoint marks a failure that a store made afresh from the volume would not have.
var ErrCheckpoint = errors.New("the checkpoint is of no use")

var (
	errChecksum = errors.New("its checksum is wrong")
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
)

// Shelf is the key-value store that keeps a checkpoint. Put and Clear never block, and take
// effect whole and in order.
type Shelf interface {
	// Get returns nil for a key that is absent.
	Get(key string) ([]byte, error)
	// Prefetch says that a Get is likely to come.
	Prefetch(key string)
	Scan(prefix string, each func(key string, value []byte)) error
	// Put deletes the keys whose value is nil.
	Put(changes map[string][]byte)
	Clear()
}

func key(prefix string, numbers ...uint64) string {
	encoded := []byte(prefix)
	for _, n := range numbers {
		encoded = binary.BigEndian.AppendUint64(encoded, n)
	}
	return string(encoded)
}

func (p *page) key(prefix string) string { return key(prefix, uint64(p.queue), uint64(p.first)) }
func (x *Index) prefix() string          { return key(indexPrefix, uint64(x.queue)) }

func checksum(key string, value []byte) uint32 {
	return crc32.Update(crc32.Checksum([]byte(key), castagnoli), castagnoli, value)
}
