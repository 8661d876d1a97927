package replicate

import (
	"context"
	"errors"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// Verdict is what Verify found.
type Verdict struct {
	// Checked is from the base to the commit point. Bytes is the size of its good blocks.
	Checked Range
	Bytes   int64
	// Each block that was bad is in one of these, unless it has been trimmed since.
	Repaired, Damaged, Lost []Range
}

// Verify reads all that this copy has committed from the disk, past every cache,
// and mends what it can. It calls progress, if there is one, with counts of bytes.
func (v *Volume) Verify(ctx context.Context, progress func(done, total int64)) (Verdict, error) {
	if !v.addWorker() {
		return Verdict{}, v.Err()
	}
	defer v.workers.Done()
	verdict := Verdict{Checked: Range{From: v.Base().First, Through: v.committed.Load()}}
	total := max(0, v.Bytes(verdict.Checked.From)-v.Bytes(verdict.Checked.Through+1))

	var bad protocol.Ranges
	for rest := verdict.Checked; rest.From <= rest.Through; rest.From = max(rest.From, v.Base().First) {
		if err := errors.Join(context.Cause(ctx), v.Err()); err != nil {
			return Verdict{}, err
		}
		extent, err := v.local.Load(protocol.Load{Range: rest, FromDisk: true})
		if err != nil && !errors.Is(err, ErrTrimmed) {
			return Verdict{}, err
		}
		if extent.Bad > 0 {
			found := Range{From: rest.From, Through: rest.From + extent.Bad - 1}
			bad = bad.With(found)
			v.step(func(m *protocol.Machine) { m.Suspect(found) })
		}
		rest.From, verdict.Bytes = rest.From+extent.Count(), verdict.Bytes+extent.Bytes()
		if progress != nil {
			progress(min(verdict.Bytes, total), total)
		}
	}

	err := v.waitUntil(ctx, v.life, func() bool {
		damaged, lost, untried := v.machine.Damage()
		bad = bad.Without(Range{Through: v.progress.Base.First - 1})
		verdict.Repaired, verdict.Damaged, verdict.Lost = bad.Without(damaged...), bad.Within(damaged...).Without(lost...), bad.Within(lost...)
		return len(bad.Within(untried...)) == 0
	})
	if err != nil {
		return Verdict{}, err
	}
	if progress != nil {
		progress(total, total)
	}
	return verdict, nil
}

// addWorker makes Close wait for the caller, unless it is too late for that.
func (v *Volume) addWorker() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.life.Err() != nil {
		return false
	}
	v.workers.Add(1)
	return true
}
