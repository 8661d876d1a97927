package protocol

import (
	"errors"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// Load asks for the blocks of a range, or as many of the first as is convenient.
type Load struct {
	ID uint64
	block.Range
	// FromDisk rules out every cache. FromCache rules out the disk, and may find nothing.
	FromDisk, FromCache bool
	// MaxBytes stands in for MaxBatchBytes, unless it is 0.
	MaxBytes int
	Rate     Rate
}

// Rate names the limit that a Load counts against, together with other volumes' loads.
type Rate uint8

// A load that somebody waits for is Unlimited.
const (
	Unlimited Rate = iota
	ResyncRate
	ScrubRate
)

// Extent is the outcome of a Load: so many Bad blocks, and then good ones. It
// ends with a bad block only where the range does.
type Extent struct {
	Bad    uint64
	Blocks []block.Block
	// LogBytes is roughly the size of the whole log, and RestBytes of its part
	// after the extent.
	LogBytes, RestBytes int64
}

// Count is the number of blocks, bad and good.
func (e Extent) Count() uint64 { return e.Bad + uint64(len(e.Blocks)) }

// Bytes is the size of the good blocks.
func (e Extent) Bytes() int64 { return int64(size(e.Blocks)) }

func size(blocks []block.Block) (bytes int) {
	for _, b := range blocks {
		bytes += len(b)
	}
	return bytes
}

type pendingLoad struct {
	from, cuts uint64
	deliver    func(Extent)
}

// load reads stored blocks. deliver gets an empty extent if they were cut or
// trimmed meanwhile.
func (m *Machine) load(load Load, deliver func(Extent)) {
	m.lastLoad++
	load.ID = m.lastLoad
	m.loads[load.ID] = pendingLoad{from: load.From, cuts: m.log.cuts, deliver: deliver}
	m.out.Loads = append(m.out.Loads, load)
}

// Loaded takes the outcome of a Load. One that has raced with a cut or a trim is
// ignored, an error too.
func (m *Machine) Loaded(id uint64, extent Extent, err error) {
	load := m.loads[id]
	delete(m.loads, id)
	switch {
	case m.failure != nil:
		return
	case load.cuts != m.log.cuts || load.from < m.log.Base.First || errors.Is(err, journal.ErrTrimmed):
		extent = Extent{}
	case err != nil:
		m.Fail(err)
		return
	case extent.Bad > 0:
		m.repair.found(block.Range{From: load.from, Through: load.from + extent.Bad - 1})
	}
	load.deliver(extent)
	m.advance()
}
