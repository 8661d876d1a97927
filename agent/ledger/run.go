// Package ledger streams numbered messages through an AMQP broker, and accounts
// for every one that the broker confirmed.
//
// Its publisher and its consumer behave as an ordinary application's do: each has
// one connection with a 60 s heartbeat, and reconnects when that fails. So the
// outage that they measure is the one that applications see.
//
// A run keeps three bits for each message, and fails after 2^30 publishes.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const pollInterval = 2 * time.Millisecond

var errClosed = errors.New("the run was closed")

// Run is a stream in progress. Finish or Close ends it.
type Run struct {
	options Options

	// alive ends on Close, or on a failure that reconnecting cannot cure.
	alive context.Context
	end   context.CancelCauseFunc
	// stopIssuing lets the publisher send no new message.
	stopIssuing context.CancelFunc
	// settled is closed once the last message is confirmed, and drained once the
	// queue has been read to its end after that.
	settled, drained chan struct{}
	clients          sync.WaitGroup

	mu          sync.Mutex
	book        *book
	connections []Connection
	// lastURL is where a client last connected, and so where a new one starts.
	lastURL int
	// lastFailure is what a client has not yet recovered from.
	lastFailure  error
	queueDeleted bool
}

// Start waits until one of the URLs lets it log in, and starts the traffic, which
// outlives ctx. A refused login is not retried.
func Start(ctx context.Context, options Options) (*Run, error) {
	options = options.withDefaults()
	if err := options.check(); err != nil {
		return nil, err
	}
	r := &Run{
		options: options,
		settled: make(chan struct{}),
		drained: make(chan struct{}),
		book:    newBook(rand.Uint64()),
	}
	if err := r.checkLogin(ctx); err != nil {
		return nil, err
	}

	r.alive, r.end = context.WithCancelCause(context.WithoutCancel(ctx))
	var issuing context.Context
	issuing, r.stopIssuing = context.WithCancel(r.alive)
	r.clients.Go(func() { r.runClient(newPublisher(issuing, r).serve, r.settled) })
	r.clients.Go(func() {
		if !options.HoldConsumer || r.waitFor(r.alive, r.settled) == nil {
			r.runClient(r.consume, r.drained)
		}
	})
	return r, nil
}

func (r *Run) runClient(serve func(*link) error, done chan<- struct{}) {
	connected := false
	err := r.keepTrying(r.alive, func(l *link) error {
		if connected {
			r.locked(func() { r.book.totals.Reconnects++ })
		}
		connected = true
		return serve(l)
	})
	if err != nil {
		r.end(err)
		return
	}
	close(done)
}

// Await returns once n more messages are confirmed and, unless the consumer is
// held, received. Those already on their way do not count, so after a fault it
// waits for a broker that works.
func (r *Run) Await(ctx context.Context, n int) error {
	var target uint64
	r.locked(func() { target = r.book.issued + uint64(max(n, 0)) })
	for {
		var totals Report
		r.locked(func() { totals = r.book.totals })
		if totals.Confirmed >= target && (r.options.HoldConsumer || totals.Received >= target) {
			return nil
		}
		if err := cmp.Or(context.Cause(r.alive), r.explain(ctx)); err != nil {
			return fmt.Errorf("waiting for message %d, with %d confirmed and %d received: %w",
				target, totals.Confirmed, totals.Received, err)
		}
		time.Sleep(pollInterval)
	}
}

// TakeGap returns the longest time between two confirms since its last call. A
// gap counts only when it is over, so Await comes first.
func (r *Run) TakeGap() (gap time.Duration) {
	r.locked(func() { gap = r.book.takeGap() })
	return gap
}

// Connections returns the publisher's last 1,024 connections, oldest first.
func (r *Run) Connections() (connections []Connection) {
	r.locked(func() { connections = slices.Clone(r.connections) })
	return connections
}

// Finish stops publishing, waits until every message is confirmed, reads the
// queue to its end and closes the run. The error says what it could not do; the
// verdict on the broker is the report's Err.
func (r *Run) Finish(ctx context.Context) (Report, error) {
	r.stopIssuing()
	err := r.waitFor(ctx, r.settled)
	if err != nil {
		err = fmt.Errorf("waiting for the last confirms: %w", err)
	} else if err = r.waitFor(ctx, r.drained); err != nil {
		err = fmt.Errorf("reading the queue to its end: %w", err)
	}
	closeErr := r.Close(ctx)

	var report Report
	r.locked(func() { report = r.book.report() })
	report.Drained = err == nil
	return report, cmp.Or(err, closeErr)
}

// Close stops the traffic at once, and deletes the queue if the options say so.
// It may follow Finish, and then only deletes a queue that Finish could not.
func (r *Run) Close(ctx context.Context) error {
	r.end(errClosed)
	r.clients.Wait()

	var deleted bool
	r.locked(func() { deleted = r.queueDeleted })
	if deleted || !r.options.DeleteQueue {
		return nil
	}
	err := r.keepTrying(ctx, func(l *link) error {
		_, err := l.QueueDelete(r.options.Queue, false, false, false)
		return err
	})
	if err != nil {
		return fmt.Errorf("deleting the queue %s: %w", r.options.Queue, err)
	}
	r.locked(func() { r.queueDeleted = true })
	return nil
}

func (r *Run) waitFor(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-r.alive.Done():
		return context.Cause(r.alive)
	case <-ctx.Done():
		return r.explain(ctx)
	}
}

// explain is nil while ctx lasts. Then it adds what kept the clients from working.
func (r *Run) explain(ctx context.Context) error {
	err := context.Cause(ctx)
	r.locked(func() {
		if err != nil && r.lastFailure != nil {
			err = fmt.Errorf("%w (last failure: %s)", err, r.lastFailure.Error())
		}
	})
	return err
}

func (r *Run) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}
