package engine

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/broker/internal/sweep"
	"github.com/warrenmq/warren/replicate"
)

// This file checkpoints a volume's store, and has the volume swept.

const (
	// upkeepInterval matters only on a quiet volume. A busy one is tended by the byte.
	upkeepInterval = time.Second
	// restInterval takes its place on a master's volume to which nothing happens.
	restInterval = time.Minute
)

// upkeep is the part of a volume that checkpoints, sweeps and damage concern.
type upkeep struct {
	wake        chan struct{}
	inspections chan chan struct{}
	sinceSweep  int64        // the pump's
	resting     *atomic.Bool // set while the next block should wake maintain

	// Only maintain uses these.
	sweeper   sweep.Sweeper
	inspected []replicate.Range

	// A Ref from before staleBefore is out of date.
	staleBefore uint64
	// unapplied has, for each enqueue of a chunked body that is on its way, the blocks from its first chunk to itself.
	unapplied []replicate.Range
	// holds are blocks from which on nothing may be trimmed.
	holds []*uint64
	// Publishers wait while more bytes have been published than are allowed.
	published, allowed int64
	// withUnreadable are the queues that have unreadable messages.
	withUnreadable map[*liveQueue]struct{}
	// mayBeDamaged is set while a read may well fail. A message is then removed only once it has been sent, even without acks.
	mayBeDamaged bool
}

func newUpkeep() upkeep {
	return upkeep{wake: make(chan struct{}, 1), inspections: make(chan chan struct{}), allowed: math.MaxInt64, withUnreadable: map[*liveQueue]struct{}{}, resting: new(atomic.Bool)}
}

// hold keeps the blocks from one on until release is called, under the lock.
func (u *upkeep) hold(from uint64) (release func()) {
	u.holds = append(u.holds, &from)
	return func() { u.holds = slices.DeleteFunc(u.holds, func(held *uint64) bool { return held == &from }) }
}

func (u *upkeep) keepsPace() bool { return u.published <= u.allowed }

// SetRoomIsShort has space given back even where that takes much copying for little gain.
func (e *Engine) SetRoomIsShort(short bool) { e.roomIsShort.Store(short) }

// maintain checkpoints, inspects and sweeps a volume until the engine ends.
func (e *Engine) maintain(v *volume) error {
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	v.sweeper.BeforeStep = func() (roomIsShort bool, err error) {
		select {
		case <-ticker.C:
			err = e.checkpointAndInspect(v, nil)
		case asked := <-v.inspections:
			err = e.checkpointAndInspect(v, asked)
		default:
		}
		return e.front.roomIsShort.Load(), err
	}
	for trouble, interval := "", upkeepInterval; ; {
		var err error
		select {
		case <-ticker.C:
			if err = e.checkpointAndInspect(v, nil); e.mayRest(v) {
				interval = restInterval
				ticker.Reset(interval)
			}
		case asked := <-v.inspections:
			err = e.checkpointAndInspect(v, asked)
		case <-v.wake:
			if interval == restInterval {
				interval = upkeepInterval
				ticker.Reset(interval)
			}
		case <-e.life.Done():
			err = e.life.Err()
		}
		if err != nil {
			return err
		}
		switch err := v.sweeper.Sweep(e.front.roomIsShort.Load()); {
		case err == nil:
			trouble = ""
		case !errors.Is(err, replicate.ErrDamaged):
			return err
		case err.Error() != trouble:
			trouble = err.Error()
			e.log.Warn("no space can be given back until a damaged block is repaired", "error", err)
		}
	}
}

func (e *Engine) mayRest(v *volume) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	rests := e.role == master && !v.Store.Unsaved() && !v.mayBeDamaged
	v.resting.Store(rests)
	return rests
}

// checkpointAndInspect does what is due each second, or when somebody waits for asked to be closed.
func (e *Engine) checkpointAndInspect(v *volume, asked chan struct{}) error {
	if v == e.home { // scratch is never read back, so its checkpoint only saves memory
		e.checkpoint(v)
	}
	err := e.inspect(v, asked != nil)
	if asked != nil && err == nil {
		close(asked)
	}
	return err
}

// checkpoint leaves it to the next call if the store moves on meanwhile.
func (e *Engine) checkpoint(v *volume) {
	e.mu.Lock()
	block, unsaved := v.Store.Applied, v.Store.Unsaved()
	e.mu.Unlock()
	if !unsaved {
		return
	}
	stamp, err := v.Blocks.Stamp(block)
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil && v.Store.Applied == block {
		v.Store.Save(stamp)
	}
}
