package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warrenmq/warren/replicate"
)

// checkpointInterval matters only on a quiet volume. A busy one is saved by the byte.
const checkpointInterval = time.Second

// Follow replays v, which is r.Volume, as it commits. It returns nil once ctx has ended.
func (r *Replay) Follow(ctx context.Context, v *replicate.Volume) error {
	var err error
	for trouble := ""; err == nil; r.Save() {
		if err = r.followUntilDue(ctx, v); errors.Is(err, replicate.ErrDamaged) {
			if trouble != err.Error() {
				r.Log.Warn("the replay waits for a damaged block to be repaired", "error", err)
			}
			trouble, err = err.Error(), nil
			select {
			case <-time.After(checkpointInterval):
			case <-ctx.Done():
			}
		}
		select {
		case <-ctx.Done(): // a takeover does not wait for a checkpoint
			return nil
		default:
		}
	}
	return err
}

// followUntilDue has no timer while there is nothing to save.
func (r *Replay) followUntilDue(ctx context.Context, v *replicate.Volume) error {
	period, end := context.WithCancel(ctx)
	defer end()
	r.interrupt.Store(&end)
	var due *time.Timer
	for committed := v.Status().Committed; ; {
		if err := r.Through(ctx, committed); err != nil {
			return err
		}
		if due == nil && r.store != nil && r.store.Unsaved() {
			due = time.AfterFunc(checkpointInterval, end)
			defer due.Stop()
		}
		var err error
		if committed, err = v.WaitCommit(period, committed); err != nil || period.Err() != nil {
			return v.Err()
		}
	}
}

// Reach replays what is committed while it waits for the rest, up to mark.
func (r *Replay) Reach(ctx context.Context, w *replicate.Writer, mark replicate.Mark) error {
	for progress := w.Reached(); ; {
		if err := r.Through(ctx, progress.Block); err != nil {
			return err
		}
		if progress.Covers(mark) {
			break
		}
		var err error
		if progress, err = w.Wait(ctx, progress); err != nil {
			return fmt.Errorf("wait for the volume: %w", err)
		}
	}
	if anchor := r.Volume.Base().Anchor; r.store == nil || r.store.Applied < anchor {
		return fmt.Errorf("this copy of the volume ends before block %d, which has its definitions", anchor)
	}
	return nil
}
