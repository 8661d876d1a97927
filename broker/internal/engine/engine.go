// Package engine is the broker while its node is active: the live topology,
// channels and consumers, above a store that only commits may change.
//
// One mutex guards it all. The only I/O under it is for a page of a deep queue's
// index, which has usually been fetched ahead. Frames come in through a Session. What is to be sent goes to the session's Outbox, where it
// waits for the commit, and from which the connection's writer takes it.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

type phase uint8

const (
	serving  phase = iota
	draining       // takes acknowledgements and sends what it owes, nothing else
	stopped
)

// Engine lasts for at most one epoch of the home volume.
type Engine struct {
	log    *slog.Logger
	limits Limits
	life   context.Context
	end    context.CancelCauseFunc
	pumps  sync.WaitGroup
	alarm  alarm
	// amending lets one change to the catalog happen at a time. It is taken before mu.
	amending sync.Mutex

	mu            sync.Mutex
	phase         phase
	started       time.Time
	now           time.Time     // as of the last flush
	uptime        time.Duration // now, by a clock that is never set
	home, scratch *volume
	catalog       *store.Catalog // ahead of the commit, like the topology
	vhosts        map[string]*vhost
	sessions      map[*Session]struct{}
	unacked       int
	changed       chan struct{}          // closed by notify; nil while nobody waits
	reminders     map[*reminder]struct{} // those that are set
	letters       letters
	held          heldBlocks

	// Work that is put off until flush, so that it is done in batches.
	touched         []*liveQueue
	unsealed        []*Outbox
	timeoutsChanged bool
	// gated are the outboxes that wait for a commit.
	gated []*Outbox

	roomIsShort atomic.Bool

	// Memory that is reused from one message to the next.
	entry   []byte
	routing routing
	targets []store.Target
}

// Volume is a volume that this node leads, and the store that replays it.
type Volume struct {
	Blocks *replicate.Volume
	Writer *replicate.Writer
	Store  *store.Store
}

// Limits are the settings that the engine enforces. None may be zero.
type Limits struct {
	MessageBytes uint64
	// ConsumerTimeout is how long a delivery may go unacknowledged.
	ConsumerTimeout time.Duration
	// Queues, Exchanges and Bindings are counted in each virtual host, and Consumers on each connection.
	Queues, Exchanges, Bindings, Consumers int
	// SweepStepBytes is the least that a trim must free.
	SweepStepBytes int64
}

// Start takes the stores over until Stop. Home's must have replayed all that
// its writer has appended or inherited.
func Start(home, scratch Volume, limits Limits, log *slog.Logger) (*Engine, error) {
	home.Store.Mend()
	e := &Engine{log: log, limits: limits, catalog: home.Store.Fork(), sessions: map[*Session]struct{}{}}
	e.home, e.scratch = e.newVolume(home), e.newVolume(scratch)
	for _, blocks := range home.Store.Skipped { // before any entry that may give their numbers again
		e.recordLoss(e.home, store.Loss{Blocks: blocks})
	}
	e.started, e.reminders, e.letters.wake = time.Now(), map[*reminder]struct{}{}, make(chan struct{}, 1)
	if err := e.loadTopology(); err != nil {
		return nil, err
	}
	e.life, e.end = context.WithCancelCause(context.Background())
	if err := e.loadPolicies(); err != nil {
		e.Fail(err)
		return nil, err
	}
	for name, v := range map[string]*volume{"home": e.home, "scratch": e.scratch} {
		e.pumps.Go(func() { e.Fail(fmt.Errorf("%s volume: %w", name, e.pump(v))) })
		e.pumps.Go(func() { e.Fail(fmt.Errorf("sweep the %s volume: %w", name, e.tend(v))) })
	}
	e.pumps.Go(func() { e.Fail(fmt.Errorf("forward dead letters: %w", e.forwardLetters())) })
	return e, nil
}

// Fail makes the engine fall silent for good. The first cause is kept.
func (e *Engine) Fail(cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fail(cause)
}

func (e *Engine) fail(cause error) {
	e.phase = stopped
	e.end(cause)
	for r := range e.reminders {
		e.forget(r)
	}
}

// Stop is Fail, and then waits until the stores are no longer being changed.
func (e *Engine) Stop(cause error) {
	e.Fail(cause)
	e.pumps.Wait()
}

// Life ends, with the cause, when the engine has failed or stopped.
func (e *Engine) Life() context.Context { return e.life }

// Serving reports whether the engine has neither begun to drain nor stopped.
func (e *Engine) Serving() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.phase == serving
}

// flush does the work that was put off. Whoever puts work off must see that
// flush is called before they block.
func (e *Engine) flush() {
	if e.phase == stopped {
		return
	}
	e.tick()
	for i := 0; i < len(e.touched); i++ { //nolint:intrange // it may grow meanwhile
		q := e.touched[i]
		q.touched = false
		e.dispatch(q)
		e.appendOutcomes(q)
	}
	e.touched = emptied(e.touched)
	if e.timeoutsChanged {
		e.recheckAcks()
	}

	// A page that could not be read looks like an empty queue, which no reply may say.
	if err := cmp.Or(e.home.Store.Err(), e.scratch.Store.Err()); err != nil {
		e.fail(err)
		return
	}

	if len(e.unsealed) > 0 {
		barrier := e.home.Writer.Barrier()
		for _, out := range e.unsealed {
			out.seal(barrier)
			out.release()
		}
		e.unsealed = emptied(e.unsealed)
	}
	e.notify()
}

func (e *Engine) notify() {
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
}

// await lets go of the lock until done holds, or ctx or the engine ends.
func (e *Engine) await(ctx context.Context, done func() bool) error {
	for !done() {
		if e.changed == nil {
			e.changed = make(chan struct{})
		}
		changed := e.changed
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

// emptied keeps a slice's memory but none of what it pointed to.
func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}
