package mirror

import (
	"context"
	"sync"

	"github.com/warrenmq/warren/broker/internal/replay"
	"github.com/warrenmq/warren/replicate"
)

// follower has a volume replayed whenever no master does that.
type follower struct {
	replay.Replay
	volume *replicate.Volume
	life   context.Context
	fail   context.CancelCauseFunc
	stop   func()
}

func (f *follower) start() {
	ctx, cancel := context.WithCancel(f.life)
	var following sync.WaitGroup
	following.Go(func() {
		if err := f.Follow(ctx, f.volume); err != nil {
			f.fail(err)
		}
	})
	f.stop = func() {
		cancel()
		following.Wait()
	}
}
