package replicate

import (
	"context"
	"errors"
	"fmt"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// Stamp tells a block from any other of its number. Two logs that have the same
// stamp at some block are the same up to there.
type Stamp struct {
	Epoch uint64
	CRC   uint32
}

// Read returns the payload of a committed block. The caller may keep it, and
// must not change it. A bad block is first fetched from a peer, which takes about
// Timing.Stall at most. The error may match ErrTrimmed, ErrDamaged or ErrLost.
// Below the base nothing is mended, so a bad block there is ErrTrimmed even if it was kept.
func (v *Volume) Read(number uint64) ([]byte, error) {
	if number == 0 || number > v.committed.Load() {
		return nil, fmt.Errorf("block %d is not committed", number)
	}
	b, err := v.read(number)
	if errors.Is(err, ErrDamaged) {
		b, err = v.repairAndRead(number)
	}
	if err != nil {
		return nil, err
	}
	return b.Payload(), nil
}

func (v *Volume) read(number uint64) (b block.Block, err error) {
	cached := v.cache.Load()
	if b = cached.Get(number); b == nil {
		if b, err = v.local.Journal.Read(number); err == nil {
			cached.Put(b)
		}
		v.noteRead()
	}
	if v.displaced() { // another block may have taken this one's place
		return nil, ErrSetAside
	}
	return b, err
}

// repairAndRead reads a bad block again, once the peers have been asked for it.
func (v *Volume) repairAndRead(number uint64) (block.Block, error) {
	ctx, cancel := context.WithTimeout(context.Background(), v.timing.Stall)
	defer cancel()
	var lost, untried protocol.Ranges
	v.step(func(m *protocol.Machine) { m.Need(number) })
	if err := v.waitUntil(ctx, v.life, func() bool {
		_, lost, untried = v.machine.Damage()
		return !untried.Has(number)
	}); err != nil && ctx.Err() == nil {
		return nil, err
	}
	b, err := v.read(number)
	switch {
	case !errors.Is(err, ErrDamaged):
	case number < v.Base().First:
		err = fmt.Errorf("block %d %w", number, ErrTrimmed)
	case !v.readFailures.mayBeTransient(v.local.Journal.ReadErrors()) && lost.Has(number):
		err = fmt.Errorf("block %d %w", number, ErrLost)
	}
	return b, err
}

// Stamp identifies a stored block, even one that is not known to be committed. It
// never waits for a peer. With ErrDamaged, the stamp still has the block's epoch.
func (v *Volume) Stamp(number uint64) (Stamp, error) {
	v.mu.Lock()
	stamp, first := Stamp{Epoch: v.machine.StoredEpoch(number)}, v.progress.Base.First
	v.mu.Unlock()
	if stamp.Epoch == 0 && (number == 0 || number >= first) {
		return Stamp{}, fmt.Errorf("block %d is not stored", number)
	}
	b, err := v.local.Journal.Read(number)
	v.noteRead()
	switch {
	case v.displaced():
		return Stamp{}, ErrSetAside
	case number < first && (err != nil || b.Epoch() != stamp.Epoch):
		return Stamp{}, fmt.Errorf("block %d %w", number, ErrTrimmed)
	case errors.Is(err, ErrDamaged):
		v.step(func(m *protocol.Machine) { m.Suspect(Range{From: number, Through: number}) })
		return stamp, err
	case err != nil:
		return Stamp{}, err
	}
	return Stamp{Epoch: b.Epoch(), CRC: b.CRC()}, nil
}
