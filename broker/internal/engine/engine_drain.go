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
	// AckGrace is how long a drain waits for deliveries to be acknowledged.
	AckGrace = 10 * time.Millisecond
	// writeGrace is how long it waits for clients to accept what they are owed.
	writeGrace = 50 * time.Millisecond
	// quiesceGrace is how long it waits for other engines.
	quiesceGrace = 250 * time.Millisecond
)

// Quiesce comes before the Drain of a front and of its masters. It takes nothing more from
// clients, and lets what they have sent reach its queues, and what is on its way reach them.
func (e *Engine) Quiesce(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, quiesceGrace)
	defer cancel()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.quiesce(ctx)
}

func (e *Engine) quiesce(ctx context.Context) {
	e.quiesced = true
	var subscriptions []*subscription
	for t := range e.taps {
		if s := t.subscription; s != nil && s.tap == t {
			s.stop()
			subscriptions = append(subscriptions, s)
		}
	}
	for _, s := range subscriptions {
		s.awaitStop(ctx)
	}
	_ = e.await(ctx, func() bool { return e.remoteBytes == 0 })
}

// Dismiss is Quiesce and then Disconnect, for a front that nobody waits for. However slow its clients
// or the other nodes are, a client gets each confirm before the close, unless ctx ends first.
// None waits for a slower one, since all that it sends meanwhile is dropped.
func (e *Engine) Dismiss(ctx context.Context, reason string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.quiesce(ctx)
	e.flush()
	clients := slices.DeleteFunc(slices.Collect(maps.Keys(e.sessions)), func(s *Session) bool { return s.guest != nil })
	for _, s := range clients {
		s.awaitTaps(ctx)
	}
	return e.await(ctx, func() bool {
		e.evict(reason, func(s *Session) bool { return s.guest == nil && !s.Outbox.owes() })
		clients = slices.DeleteFunc(clients, func(s *Session) bool { _, open := e.sessions[s]; return !open })
		return len(clients) == 0
	})
}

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
	_ = e.awaitFor(ctx, AckGrace, func() bool { return e.unacked == 0 })

	if err := e.awaitLetters(ctx); err != nil {
		return fmt.Errorf("wait for the dead letters: %w", err)
	}
	e.flush()
	all := ticket{home: e.home.barrier(), scratch: e.scratch.barrier()}
	if err := e.await(ctx, func() bool { return e.hasReached(all) }); err != nil {
		return fmt.Errorf("wait for the last commit: %w", err)
	}

	writes, cancel := context.WithTimeout(ctx, writeGrace)
	defer cancel()
	for _, s := range slices.Collect(maps.Keys(e.sessions)) {
		s.awaitTaps(writes)
		_ = e.await(writes, func() bool { _, open := e.sessions[s]; return !open || !s.Outbox.owes() })
	}
	return nil
}
