package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"
)

// The limits of a change. A shelf that holds a larger one is not saved until
// that is replaced, and Trouble says so.
const (
	maxKeyBytes   = 1 << 10
	maxValueBytes = 256 << 10
)

const (
	readTimeout    = 2 * time.Second
	closeTimeout   = 2 * time.Second
	slowSave       = 5 * time.Second
	firstRetryWait = 20 * time.Millisecond
	maxRetryWait   = time.Second
)

var errClosed = fmt.Errorf("the checkpoint: %w", os.ErrClosed)

// Config says where and how Badger runs.
type Config struct {
	// Dir is the package's own: whatever else is in it may be deleted.
	Dir string
	// Command starts a process that calls Serve. Without it, Badger runs in this process.
	Command []string
	Log     *slog.Logger
}

// DB is a set of shelves. It and they are safe for concurrent use.
type DB struct {
	log        *slog.Logger
	supervisor *supervisor
	changed    chan struct{}
	life       context.Context
	end        context.CancelFunc
	workers    sync.WaitGroup

	// mu is taken before a shelf's.
	mu      sync.Mutex
	shelves map[string]*Shelf
	unsaved []*Shelf
	trouble error
	sentAt  time.Time // of the part that is being saved, if any
}

// Open returns at once. Whatever goes wrong later is told by reads and by Trouble.
func Open(cfg Config) *DB {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	db := &DB{log: cfg.Log, supervisor: newSupervisor(cfg), changed: make(chan struct{}, 1), shelves: map[string]*Shelf{}}
	db.life, db.end = context.WithCancel(context.Background())
	db.workers.Go(func() { db.supervisor.run(db.life) })
	db.workers.Go(db.keepSaving)
	return db
}

// Close saves what is pending if it can, and waits for a few seconds at most.
func (db *DB) Close() {
	ctx, cancel := context.WithTimeout(db.life, closeTimeout)
	defer cancel()
	for _, shelf := range db.allShelves() {
		_ = shelf.Flush(ctx) // What is not saved will be rebuilt.
	}
	db.end()
	db.workers.Wait()
}

// Shelf returns the key space of that name. It takes no room on disk until a Put.
func (db *DB) Shelf(name string) *Shelf {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.shelves[name] == nil {
		db.shelves[name] = newShelf(db, name)
	}
	db.shelves[name].used = true
	return db.shelves[name]
}

// Drop removes a shelf for good, and never blocks. Whoever still has it finds it
// empty, and changes it in vain. Shelf then returns a new one for the name. Like
// a Clear, it may be undone by a crash that follows at once.
func (db *DB) Drop(name string) {
	// The new shelf hides what is on disk until that is gone.
	empty := newShelf(db, name)
	empty.pending, empty.made = batch{cleared: true}, 1
	db.mu.Lock()
	if old := db.shelves[name]; old != nil {
		old.drop()
	}
	db.shelves[name] = empty
	db.mu.Unlock()
	db.queue(empty)
}

func (db *DB) forgetIfUnused(s *Shelf) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if !s.used && db.shelves[s.name] == s {
		delete(db.shelves, s.name)
	}
}

// Trouble says why saving is held up, or is nil.
func (db *DB) Trouble() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if !db.sentAt.IsZero() && time.Since(db.sentAt) > slowSave {
		return fmt.Errorf("a write to the checkpoint has taken more than %v; check its disk", slowSave)
	}
	return db.trouble
}

func (db *DB) allShelves() []*Shelf {
	db.mu.Lock()
	defer db.mu.Unlock()
	return slices.Collect(maps.Values(db.shelves))
}

func signalOn(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
