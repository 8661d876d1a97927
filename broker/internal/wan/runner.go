package wan

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxReconnectDelay is where the delay stops doubling, unless it began higher.
	maxReconnectDelay = 30 * time.Second
	// stableAfter is how long an attempt that moves nothing must have run for the delay to start afresh.
	stableAfter = 5 * time.Second
	// removeFeedTimeout bounds the removal of a feed.
	removeFeedTimeout = 10 * time.Second
)

var errRestarted = errors.New("restarted by an operator")

// runner keeps one link going, through one attempt after another.
type runner struct {
	plan
	report
	supervisor  *Supervisor
	log         *slog.Logger
	wanted      context.Context
	dismiss     context.CancelFunc
	removesFeed atomic.Bool
	done        chan struct{}

	restarting sync.Mutex
	interrupt  context.CancelCauseFunc

	// These pass from one attempt to the next. lastUnsettled is set if the last ended with messages in flight.
	lastUnsettled bool
	// leftToMove is how many messages a shovel that deletes itself has yet to move, and negative for any other link.
	leftToMove int64
}

func newRunner(s *Supervisor, p plan) *runner {
	r := &runner{plan: p, supervisor: s, done: make(chan struct{}), leftToMove: -1, interrupt: func(error) {}}
	r.wanted, r.dismiss = context.WithCancel(s.wanted)
	if r.log = s.Log.With("vhost", p.vhost, string(p.kind), p.name); p.kind != shovelLink {
		r.log = r.log.With("upstream", p.upstream)
	}
	if p.shovel != nil && p.shovel.deleteAfter.limited {
		r.leftToMove = int64(p.shovel.deleteAfter.messages)
	}
	switch {
	case p.invalid != "":
		r.enter(failed, errors.New(p.invalid))
	case p.paused:
		r.enter(paused, nil)
	default:
		r.enter(starting, nil)
	}
	return r
}

// byFeed sorts links by the name of their feed.
func byFeed(links []plan) map[string][]*plan {
	sorted := map[string][]*plan{}
	for i := range links {
		if queue := links[i].firstFeed(); queue != "" {
			sorted[queue] = append(sorted[queue], &links[i])
		}
	}
	return sorted
}

// retire has the feed removed, unless a link that is to run may go on with it.
func (r *runner) retire(next map[string][]*plan) {
	defer r.dismiss()
	heirs := next[r.firstFeed()]
	switch {
	case r.firstFeed() == "" || r.origin != nil && r.origin.cleanupMode == "never":
	case slices.ContainsFunc(heirs, func(n *plan) bool { return n.from.overlap(r.from) }):
	case slices.ContainsFunc(heirs, func(n *plan) bool { return n.key == r.key }):
		r.warnOfFeed("the link has a new address, which may be another broker's")
	case r.paused: // its feed may be that of a RabbitMQ from which it was imported
		r.warnOfFeed("the link was removed while it was paused")
	default:
		r.removesFeed.Store(true)
	}
}

func (r *runner) warnOfFeed(reason string) {
	r.log.Warn("a link may have left a queue at its source; delete it there once it is not needed", "queue", r.firstFeed(), "source", r.from[0].String(), "reason", reason)
}

func (r *runner) restart() {
	r.restarting.Lock()
	defer r.restarting.Unlock()
	r.interrupt(errRestarted)
}

// nextTurn returns a context for an attempt and the wait after it.
func (r *runner) nextTurn() context.Context {
	r.restarting.Lock()
	defer r.restarting.Unlock()
	r.interrupt(nil)
	var turn context.Context
	turn, r.interrupt = context.WithCancelCause(r.wanted)
	return turn
}

func (r *runner) run() {
	if r.invalid != "" || r.paused {
		return
	}
	r.keepTrying()
	if r.removesFeed.Load() {
		ctx, cancel := context.WithTimeout(r.supervisor.wanted, removeFeedTimeout)
		defer cancel()
		if err := r.try(ctx, (*attempt).removeFeed); err != nil {
			r.warnOfFeed(err.Error())
		}
	}
}

func (r *runner) keepTrying() {
	work := map[kind]func(*attempt) error{shovelLink: (*attempt).runShovel, exchangeLink: (*attempt).runExchange, queueLink: (*attempt).runQueue}[r.kind]
	for delay := r.reconnectDelay(); r.wanted.Err() == nil; {
		turn, moved := r.nextTurn(), r.forwarded.Load()
		err := r.try(turn, work)
		if err == nil {
			if err = r.supervisor.Site.ClearFinished(r.wanted, r.parameter); err == nil {
				r.log.Info("a shovel has moved all that it was to, and is removed", "messages", r.forwarded.Load())
				<-r.wanted.Done()
			}
		}
		if turn.Err() != nil {
			r.enter(starting, nil)
			delay = r.reconnectDelay()
			continue
		}
		if r.forwarded.Load() > moved || r.runningFor() > stableAfter {
			delay = r.reconnectDelay()
		}
		if r.failures.Add(1); r.enter(failed, err) {
			r.log.Warn("a link has failed, and will keep trying", "error", err)
		}
		sleep(turn, delay+rand.N(delay/4))
		if delay = max(min(2*delay, maxReconnectDelay), r.reconnectDelay()); turn.Err() != nil {
			delay = r.reconnectDelay()
		}
	}
}
