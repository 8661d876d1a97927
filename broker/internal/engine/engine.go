package engine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/broker/internal/seal"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

type phase uint8

const (
	serving  phase = iota
	draining       // takes acknowledgements and sends what it owes, nothing else
	stopped
)

type role uint8

const (
	leader   role = iota // the front of home's primary
	follower             // any other front, which has no home volume until it is promoted
	master               // its home is a queue's own volume or the spool, and it has no scratch
)

// Engine lasts for at most one epoch of the volume that it has as its home.
type Engine struct {
	seal.Granted
	front  *Engine // which may be itself
	log    *slog.Logger
	limits Limits
	life   context.Context
	end    context.CancelCauseFunc
	pumps  sync.WaitGroup
	alarm  alarm
	// amending lets one change to the catalog happen at a time. It is taken before mu.
	amending chan struct{}

	mu            sync.Mutex
	phase         phase
	role          role
	started       time.Time
	now           time.Time     // as of the last flush
	uptime        time.Duration // now, by a clock that is never set
	home, scratch *volume
	catalog       *store.Catalog // ahead of the commit, like the topology
	vhosts        map[string]*vhost
	queues        map[store.QueueID]*liveQueue // those that have names
	sessions      map[*Session]struct{}
	unacked       int
	changed       broadcast              // by each flush
	reminders     map[*reminder]struct{} // those that are set
	letters       letters
	held          heldBlocks
	transits      transits
	values        *Values // nil unless the deduplication store is open
	userLifetimes map[string]userLifetime
	frontState
	masterState
	statsState
	linkState

	// Work that is put off until flush, so that it is done in batches.
	touched         []*liveQueue
	needBarrier     []*Outbox
	timeoutsChanged bool
	// gated are the outboxes that wait for a commit.
	gated []*Outbox

	roomIsShort atomic.Bool
	// duplicates counts what a front and its masters have dropped.
	duplicates atomic.Uint64

	// Memory that is reused from one message to the next.
	entry               []byte
	routing             routing
	targets, keyTargets []store.Target
	far                 []*liveQueue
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

func newEngine(as role, limits Limits, log *slog.Logger) *Engine {
	e := &Engine{
		role: as, log: log, limits: limits, started: time.Now(), home: &volume{}, scratch: &volume{}, catalog: store.New(nil, 0).Fork(),
		vhosts: map[string]*vhost{}, queues: map[store.QueueID]*liveQueue{}, sessions: map[*Session]struct{}{}, reminders: map[*reminder]struct{}{},
	}
	e.front, e.routing.engine, e.letters.wake = e, e, make(chan struct{}, 1)
	e.amending, e.userLifetimes = make(chan struct{}, 1), map[string]userLifetime{}
	e.life, e.end = context.WithCancelCause(context.Background())
	e.run("forward dead letters", e.forwardLetters)
	return e
}

// run starts a task whose end is the engine's.
func (e *Engine) run(what string, task func() error) {
	e.pumps.Go(func() { e.Fail(fmt.Errorf("%s: %w", what, task())) })
}

// Start takes the stores over until Stop. Home's must have replayed all that
// its writer has appended or inherited.
func Start(home, scratch Volume, node Node, limits Limits, log *slog.Logger) (*Engine, error) {
	home.Store.Mend()
	e := newEngine(leader, limits, log)
	e.mu.Lock()
	e.join(node, scratch)
	e.catalog, e.shares = home.Store.Fork(), home.Store.Clustered()
	err := e.loadTopology(home.Store)
	if err == nil {
		err = e.loadPolicies()
	}
	if err == nil {
		e.takeOverHome(home)
	}
	e.mu.Unlock()
	if err != nil {
		e.Stop(err)
		return nil, err
	}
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
		e.cancelReminder(r)
	}
}

// Stop is Fail, and then waits until the stores are no longer being changed.
func (e *Engine) Stop(cause error) {
	e.Fail(cause)
	e.pumps.Wait()
	e.returnValues()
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
	e.resite()
	for i := 0; i < len(e.touched); i++ { //nolint:intrange // it may grow meanwhile
		q := e.touched[i]
		q.touched = false
		e.dispatch(q)
		e.appendOutcomes(q)
		q.dispatched.notify()
	}
	e.touched = emptied(e.touched)
	if e.timeoutsChanged {
		e.recheckAcks()
	}

	// A page that could not be read looks like an empty queue, which no reply may say.
	if err := cmp.Or(e.home.err(), e.scratch.err()); err != nil {
		e.fail(err)
		return
	}

	if len(e.needBarrier) > 0 {
		barrier := e.home.barrier()
		for _, out := range e.needBarrier {
			out.setBarrier(barrier)
			out.release()
		}
		e.needBarrier = emptied(e.needBarrier)
	}
	e.notify()
}

// emptied keeps a slice's memory but none of what it pointed to.
func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}
