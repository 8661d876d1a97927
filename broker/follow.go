package broker

import (
	"context"
	"errors"
	"time"

	"github.com/warrenmq/warren/replicate"
)

// checkpointInterval matters only on a quiet volume. A busy one is saved by the byte.
const checkpointInterval = time.Second

// Follow replays blocks as they commit until ctx ends, and then returns nil.
// It starts once any earlier Follow has returned and any Service is closed.
func (b *Broker) Follow(ctx context.Context) error {
	if b.acquire(ctx) != nil {
		return nil
	}
	defer b.release()

	b.spare.prepare()
	var err error
	for trouble := ""; err == nil && ctx.Err() == nil; b.replay.Save() {
		period, cancel := context.WithTimeout(ctx, checkpointInterval)
		if err = b.followFor(ctx, period); errors.Is(err, replicate.ErrDamaged) {
			if trouble != err.Error() {
				b.cfg.Log.Warn("the replay waits for a damaged block to be repaired", "error", err)
			}
			trouble, err = err.Error(), nil
			<-period.Done()
		}
		cancel()
		if ctx.Err() != nil { // a takeover does not wait for a checkpoint
			return nil
		}
	}
	return err
}

// followFor replays until the period is over.
func (b *Broker) followFor(ctx, period context.Context) error {
	for committed := b.home.Status().Committed; ; {
		if err := b.replay.Through(ctx, committed); err != nil {
			return err
		}
		var err error
		if committed, err = b.home.WaitCommit(period, committed); err != nil || period.Err() != nil {
			return b.home.Err()
		}
	}
}

// Unreplayed returns how many bytes of the volume a Follow has yet to replay, which a takeover would have to wait for.
func (b *Broker) Unreplayed() int64 {
	return b.home.Bytes(max(b.replay.Applied()+1, b.home.Base().First))
}
