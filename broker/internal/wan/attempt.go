package wan

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// closeGrace is how long an attempt that is ending has to settle what is in flight, and to say goodbye.
const closeGrace = 2 * time.Second

// attempt is a link for as long as its connections last.
type attempt struct {
	*runner
	// ctx ends when it is to wind up, and sockets when that has taken too long.
	ctx, sockets context.Context
	windUp       context.CancelFunc
	ends         []*end
	tasks        sync.WaitGroup
	firstFailure atomic.Pointer[error]
}

// try returns nil only if the work did, and the brokers then agreed to close.
func (r *runner) try(ctx context.Context, work func(*attempt) error) error {
	a := &attempt{runner: r}
	a.ctx, a.windUp = context.WithCancel(ctx)
	var cut context.CancelFunc
	a.sockets, cut = context.WithCancel(r.supervisor.life)
	a.tasks.Go(func() {
		<-a.ctx.Done()
		sleep(a.sockets, closeGrace)
		cut()
	})

	err := work(a)
	a.windUp()
	var closing error
	for _, e := range a.ends {
		closing = cmp.Or(closing, e.close())
	}
	cut()
	a.tasks.Wait()
	r.pending.Store(0)
	r.noteAlarm("")
	if first := a.firstFailure.Load(); first != nil && isConsequence(err) {
		return *first
	}
	return cmp.Or(err, closing)
}

// isConsequence reports whether an error may only be the effect of another.
func isConsequence(err error) bool {
	return errors.Is(err, amqp.ErrClosed) || errors.Is(err, errCancelled) || errors.Is(err, context.Canceled)
}

// fail is for what goes wrong beside the attempt's own goroutine.
func (a *attempt) fail(err error) {
	if !isConsequence(err) {
		a.firstFailure.CompareAndSwap(nil, &err)
	}
	a.windUp()
}

// spawn runs a task that the attempt cannot go on without.
func (a *attempt) spawn(task func() error) {
	a.tasks.Go(func() {
		if err := task(); err != nil {
			a.fail(err)
		}
	})
}
