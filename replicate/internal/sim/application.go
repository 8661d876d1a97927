package sim

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/replicate"
	"github.com/warrenmq/warren/replicate/internal/block"
)

// Application writes and trims, in place of the cluster's own workload.
type Application interface {
	Start(node int, v Volume)
	Turn(node int)
	Commit(block, epoch uint64, payload []byte)
}

// Volume is to an application what a [replicate.Volume] is to the broker, but never waits.
type Volume struct{ n *Node }

func (v Volume) Base() block.Base                { return v.n.Progress().Base }
func (v Volume) Bytes(from uint64) int64         { return v.n.local.Journal.Bytes(from) }
func (v Volume) Lost() []block.Range             { return v.n.lost }
func (v Volume) Note(format string, args ...any) { v.n.note(format, args...) }

func (v Volume) Progress() (end, committed, serving uint64) {
	p := v.n.Progress()
	if p.Serving {
		serving = p.Leading
	}
	return p.End, p.Committed, serving
}

func (v Volume) Propose(payload []byte, trimsBelow uint64) {
	if number := v.n.propose(payload); trimsBelow > 0 {
		v.n.recordTrim(block.Base{First: trimsBelow, Anchor: number})
	}
}

func (v Volume) Trim(base block.Base, keep ...block.Range) {
	v.n.machine.Trim(base, keep)
	v.n.act()
}

func (v Volume) Read(number uint64) ([]byte, error) {
	n := v.n
	if number == 0 || number > n.Progress().Committed {
		return nil, fmt.Errorf("block %d is not committed", number)
	}
	b, err := n.local.Journal.Read(number)
	switch {
	case err == nil:
		return b.Payload(), nil
	case !errors.Is(err, replicate.ErrDamaged):
		return nil, err
	case n.rescued[number] != nil:
		return n.rescued[number].Payload(), nil
	case number < v.Base().First:
		return nil, fmt.Errorf("%w: %w", replicate.ErrTrimmed, err) // the cause excuses a block that was to be kept
	}
	if n.Need(number); n.lost.Has(number) {
		err = replicate.ErrLost
	}
	return nil, err
}

func (v Volume) Stamp(number uint64) (replicate.Stamp, error) {
	epoch := v.n.machine.StoredEpoch(number)
	if epoch == 0 {
		return replicate.Stamp{}, fmt.Errorf("block %d is not stored", number)
	}
	switch b, err := v.n.local.Journal.Read(number); {
	case number < v.Base().First && (err != nil || b.Epoch() != epoch):
		return replicate.Stamp{}, replicate.ErrTrimmed
	case err != nil:
		return replicate.Stamp{Epoch: epoch}, err
	default:
		return replicate.Stamp{Epoch: b.Epoch(), CRC: b.CRC()}, nil
	}
}
