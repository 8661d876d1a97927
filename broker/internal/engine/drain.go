package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// ackGrace is how long a drain waits for deliveries to be acknowledged.
	ackGrace = 10 * time.Millisecond
	// writeGrace is how long it waits for clients to accept what they are owed.
	writeGrace = 50 * time.Millisecond
)

// Drain stops taking publishes and making deliveries, and returns once all
// that was taken is committed and confirmed. Slow clients are not an error.
func (e *Engine) Drain(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase == stopped {
		return cmp.Or(context.Cause(e.life), errors.New("the broker has stopped"))
	}
	e.phase = draining
	e.notify()
	acks, cancel := context.WithTimeout(ctx, ackGrace)
	defer cancel()
	_ = e.await(acks, func() bool { return e.unacked == 0 })

	if err := e.awaitLetters(ctx); err != nil {
		return fmt.Errorf("wait for the dead letters: %w", err)
	}
	e.flush()
	all := ticket{home: e.home.Writer.Barrier(), scratch: e.scratch.Writer.Barrier()}
	if err := e.await(ctx, func() bool { return e.honours(all) }); err != nil {
		return fmt.Errorf("wait for the last commit: %w", err)
	}

	writes, cancel := context.WithTimeout(ctx, writeGrace)
	defer cancel()
	for _, s := range slices.Collect(maps.Keys(e.sessions)) {
		_ = e.await(writes, func() bool { _, open := e.sessions[s]; return !open || !s.Outbox.owes() })
	}
	return nil
}
