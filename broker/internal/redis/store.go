package redis

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/replicate"
)

const (
	// drainGrace is how long a handover waits for clients to accept their replies.
	drainGrace = 50 * time.Millisecond
	drainPoll  = time.Millisecond
)

const errLoading refusal = "LOADING some keys are in damaged blocks, and wait for a node with a good copy; see agentctl status"

// errHalted leaves a command unanswered, for the client to send to the next active.
var errHalted = errors.New("this node is no longer active")

// Settings are those of broker.Config, with the defaults filled in.
type Settings struct {
	MaxBytes int64
	Version  string
}

// Store lasts as long as its engine.
type Store struct {
	engine   *engine.Engine
	settings Settings
	log      *slog.Logger
	started  time.Time

	serials, connections atomic.Int64
	commands, collected  atomic.Uint64
	// owing counts the connections that have run commands, and not sent the replies yet.
	owing atomic.Int64
	// values is nil until every key has been read.
	values atomic.Pointer[engine.Values]

	// mu guards the records, and is taken before the engine's lock.
	mu sync.Mutex
	// halted is set once the table has changes that could not be appended.
	halted bool
}

// New is for the active's engine. Run must follow.
func New(e *engine.Engine, settings Settings, log *slog.Logger) *Store {
	s := &Store{engine: e, settings: settings, log: log, started: time.Now()}
	if err := s.open(); err != nil && e.Serving() {
		log.Warn("the deduplication store is not available yet", "error", err)
	}
	return s
}

func (s *Store) open() error {
	values, err := s.engine.OpenValues()
	if err == nil {
		s.values.Store(values)
	}
	return err
}

// transact has all that work changes take effect together. The mark is zero if it has changed nothing.
func (s *Store) transact(ctx context.Context, work func(transaction) error) (replicate.Mark, error) {
	values := s.values.Load()
	if values == nil {
		return replicate.Mark{}, errLoading
	}
	if err := values.Throttle(ctx); err != nil {
		return replicate.Mark{}, errHalted
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.halted {
		return replicate.Mark{}, errHalted
	}
	outcome := work(transaction{records: values, now: time.Now().UnixMilli(), maxBytes: s.settings.MaxBytes})
	mark, err := values.Append()
	if s.halted = err != nil; s.halted {
		return mark, errHalted
	}
	return mark, outcome
}

// Drain follows the engine's, and gives clients a moment to accept the replies that they are owed.
func (s *Store) Drain(ctx context.Context) {
	for began := time.Now(); s.owing.Load() > 0 && ctx.Err() == nil && time.Since(began) < drainGrace; {
		time.Sleep(drainPoll)
	}
}

// Reading waits for no commit.
func (s *Store) Reading() *admin.DedupReading {
	r := &admin.DedupReading{MaxBytes: s.settings.MaxBytes, Connections: s.connections.Load(), Commands: s.commands.Load(), Collected: s.collected.Load()}
	if values := s.values.Load(); values != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		r.Keys, r.Bytes = int64(values.Table().Len()), values.Table().Bytes()
	}
	return r
}
