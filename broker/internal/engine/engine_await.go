package engine

import (
	"context"
	"fmt"
	"time"
)

// broadcast wakes those who wait for something that the lock guards. It is nil while nobody does.
type broadcast struct{ signal chan struct{} }

func (b *broadcast) notify() {
	if b.signal != nil {
		close(b.signal)
		b.signal = nil
	}
}

func (e *Engine) notify() { e.changed.notify() }

// await lets go of the lock until done holds, or ctx or the engine ends.
func (e *Engine) await(ctx context.Context, done func() bool) error {
	return e.awaitOn(ctx, &e.changed, done)
}

// awaitFor is await that gives up after a while.
func (e *Engine) awaitFor(ctx context.Context, patience time.Duration, done func() bool) error {
	if done() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return e.await(ctx, done)
}

// awaitOn is await for a condition that has a broadcast of its own, and so is not checked after every flush.
func (e *Engine) awaitOn(ctx context.Context, b *broadcast, done func() bool) error {
	for !done() {
		if b.signal == nil {
			b.signal = make(chan struct{})
		}
		changed := b.signal
		e.mu.Unlock()
		var err error
		select {
		case <-changed:
		case <-ctx.Done():
			err = ctx.Err()
		case <-e.life.Done():
			err = context.Cause(e.life)
		}
		e.mu.Lock()
		if err != nil {
			return err
		}
	}
	return nil
}

// unlocked does what may block, for a caller who holds the lock.
func (e *Engine) unlocked(work func()) {
	e.mu.Unlock()
	defer e.mu.Lock()
	work()
}

// whileAlive returns a context that also ends with the engine.
func (e *Engine) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(e.life, func() { cancel(e.errEnded()) })
	return ctx, func() { stop(); cancel(nil) }
}

func (e *Engine) errEnded() error {
	return fmt.Errorf("the node is no longer active (%w)", context.Cause(e.life))
}

// wakeUp never blocks. The channel must have room for one.
func wakeUp(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
