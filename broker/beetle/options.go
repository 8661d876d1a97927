package beetle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// Handler does a message's work. It must return soon after its context ends, which
// is at Options.Timeout and not at the end of the subscription. A panic counts as an error.
type Handler func(ctx context.Context, m Message) error

// Options say how a queue's messages are handled. A zero value means the default.
// All subscribers of a queue should have the same limits.
type Options struct {
	// Attempts (1, or Errors if that is more) is how often a handler may be started for
	// one message. A run that ends in the death of its process uses one up too.
	Attempts int
	// Errors (Attempts) is how many runs may return an error before the message is given up.
	Errors int
	// Retry, if set, says whether an error deserves another attempt.
	Retry func(error) bool
	// Delay (10 s) is the wait after an error, to within a second.
	Delay time.Duration
	// MaxDelay, if at least twice Delay, turns on backoff: after n attempts the wait is Delay × 2ⁿ, up to this.
	MaxDelay time.Duration
	// Timeout (10 min) is how long a run may take. Ten seconds later its subscriber is taken for dead.
	Timeout time.Duration

	// Concurrency (1) is how many handlers run at once.
	Concurrency int
	// Prefetch (Concurrency) is how many messages are held from each server. One that
	// waits for its next attempt is among them, so raise this to let others pass it.
	Prefetch int
	// Remember (5 min) is how long a handled message is still recognised once all its copies seem to have come.
	Remember time.Duration

	// Dropped, if set, is the last chance to save a message that no handler has succeeded with. It is
	// given ErrExpired, ErrMalformed or ErrGaveUp, and may be called for each copy, concurrently.
	Dropped func(Message, error)
}

func (o Options) resolve() (Options, error) {
	if min(o.Attempts, o.Errors, o.Concurrency, o.Prefetch) < 0 || min(o.Delay, o.MaxDelay, o.Timeout, o.Remember) < 0 {
		return o, errors.New("an option is negative: use 0 for its default")
	}
	o.Attempts = max(o.Attempts, o.Errors, 1)
	o.Errors = cmp.Or(o.Errors, o.Attempts)
	o.Delay = cmp.Or(o.Delay, 10*time.Second)
	o.Timeout = cmp.Or(o.Timeout, 10*time.Minute)
	o.Concurrency = cmp.Or(o.Concurrency, 1)
	o.Prefetch = cmp.Or(o.Prefetch, o.Concurrency)
	o.Remember = cmp.Or(o.Remember, 5*time.Minute)
	if most := max(o.Concurrency, o.Prefetch); most > math.MaxUint16 {
		return o, fmt.Errorf("Options.Concurrency or Prefetch is %d: use at most %d", most, math.MaxUint16)
	}
	return o, nil
}

func (o Options) delayAfter(attempts int64) time.Duration {
	if o.MaxDelay/2 < o.Delay {
		return o.Delay
	}
	if o.Delay > o.MaxDelay>>attempts {
		return o.MaxDelay
	}
	return o.Delay << attempts
}

// exhausted says why a message with these counts gets no more attempts, or is nil.
func (o Options) exhausted(attempts, failures int64) error {
	switch {
	case attempts >= int64(o.Attempts):
		return fmt.Errorf("%w after attempt %d", ErrGaveUp, attempts)
	case failures >= int64(o.Errors):
		return fmt.Errorf("%w after error %d", ErrGaveUp, failures)
	}
	return nil
}
