package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
)

// maxPrefetched is how many values a shelf holds for Gets to come.
const maxPrefetched = 128

// Shelf is a key space of its own. Each volume keeps its checkpoint on one.
type Shelf struct {
	db   *DB
	name string
	// The DB's mu guards these: it has handed the shelf out, and has it in line to be saved.
	used, queued bool

	mu sync.Mutex
	// Reads look in pending, then in saving, then on disk. A batch stays in
	// saving until all of it is on disk, which hides a half-applied one.
	pending, saving batch
	// prefetched never has a key that was changed after its fetch began.
	prefetched map[string]*fetch
	// made counts Puts and Clears, and progress is closed when saved moves.
	made, saved uint64
	progress    chan struct{}
	// savingMade is what saved becomes once saving is on disk.
	savingMade uint64
	dropped    bool
}

func newShelf(db *DB, name string) *Shelf {
	return &Shelf{db: db, name: name, prefetched: map[string]*fetch{}, progress: make(chan struct{})}
}

type fetch struct {
	done  chan struct{}
	value []byte
	err   error
}

// Put takes the map and its values over; a nil value deletes. It never blocks.
func (s *Shelf) Put(changes map[string][]byte) { s.change(batch{changes: changes}) }

// Clear deletes every key. It never blocks.
func (s *Shelf) Clear() { s.change(batch{cleared: true}) }

func (s *Shelf) change(b batch) {
	if !b.empty() && s.add(b) {
		s.db.queue(s)
	}
}

func (s *Shelf) add(b batch) (taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dropped {
		return false
	}
	maps.DeleteFunc(s.prefetched, func(key string, _ *fetch) bool {
		_, changed := b.lookUp(key)
		return changed
	})
	s.pending.add(b)
	s.made++
	return true
}

// drop leaves a Clear that is never saved, so that no read reaches the disk.
func (s *Shelf) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.prefetched)
	s.dropped, s.pending = true, batch{cleared: true}
	s.advance(s.made)
}

// Get returns nil for an absent key. It sees all earlier Puts and Clears, and
// fails rather than wait for more than two seconds. The value is the caller's.
func (s *Shelf) Get(key string) ([]byte, error) {
	s.mu.Lock()
	value, known := s.unsaved(key)
	early := s.prefetched[key]
	delete(s.prefetched, key)
	s.mu.Unlock()
	if known {
		return bytes.Clone(value), nil
	}

	ctx, cancel := context.WithTimeout(s.db.life, readTimeout)
	defer cancel()
	if early != nil {
		if <-early.done; early.err == nil {
			return early.value, nil
		}
	}
	return s.load(ctx, key)
}

// Prefetch fetches a key in the background, for a Get that will come soon.
func (s *Shelf) Prefetch(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.unsaved(key); known || s.prefetched[key] != nil || !s.roomToPrefetch() {
		return
	}
	early := &fetch{done: make(chan struct{})}
	s.prefetched[key] = early
	go func() {
		defer close(early.done)
		ctx, cancel := context.WithTimeout(s.db.life, readTimeout)
		defer cancel()
		early.value, early.err = s.load(ctx, key)
	}()
}

func (s *Shelf) roomToPrefetch() bool {
	if len(s.prefetched) < maxPrefetched {
		return true
	}
	for key, early := range s.prefetched {
		select {
		case <-early.done:
			delete(s.prefetched, key)
			return true
		default:
		}
	}
	return false
}

func (s *Shelf) unsaved(key string) (value []byte, known bool) {
	if value, known = s.pending.lookUp(key); known {
		return value, true
	}
	return s.saving.lookUp(key)
}

func (s *Shelf) load(ctx context.Context, key string) ([]byte, error) {
	page, err := s.db.supervisor.read(ctx, "Get", Query{Shelf: s.name, Key: key})
	if err != nil || len(page.Entries) == 0 {
		return nil, err
	}
	return page.Entries[0].value(), nil
}

// Scan calls each, in key order, for the keys that start with prefix. It sees
// all earlier Puts and Clears, and may see part of those made while it runs.
func (s *Shelf) Scan(prefix string, each func(key string, value []byte)) error {
	unsaved := s.unsavedUnder(prefix)
	keys := slices.Sorted(maps.Keys(unsaved.changes))
	yieldUnsaved := func() {
		if value := unsaved.changes[keys[0]]; value != nil {
			each(keys[0], bytes.Clone(value))
		}
		keys = keys[1:]
	}
	for from, more := prefix, !unsaved.cleared; more; {
		ctx, cancel := context.WithTimeout(s.db.life, readTimeout)
		page, err := s.db.supervisor.read(ctx, "Scan", Query{Shelf: s.name, Key: from, Prefix: prefix})
		cancel()
		if err != nil {
			return err
		}
		for _, entry := range page.Entries {
			for len(keys) > 0 && keys[0] <= entry.Key {
				yieldUnsaved()
			}
			if _, changed := unsaved.changes[entry.Key]; !changed {
				each(entry.Key, entry.value())
			}
		}
		from, more = page.Next, page.Next != ""
	}
	for len(keys) > 0 {
		yieldUnsaved()
	}
	return nil
}

func (s *Shelf) unsavedUnder(prefix string) (sum batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range []batch{s.saving, s.pending} {
		matching := map[string][]byte{}
		for key, value := range b.changes {
			if strings.HasPrefix(key, prefix) {
				matching[key] = value
			}
		}
		sum.add(batch{b.cleared, matching})
	}
	return sum
}

// Flush waits until all earlier Puts and Clears are on disk.
func (s *Shelf) Flush(ctx context.Context) error {
	s.mu.Lock()
	goal := s.made
	for s.saved < goal {
		progress := s.progress
		s.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
			return errors.Join(ctx.Err(), s.db.Trouble())
		case <-s.db.life.Done():
			return errClosed
		}
		s.mu.Lock()
	}
	s.mu.Unlock()
	return nil
}

// beginSave reports whether there is anything to save. Its caller alone changes
// s.saving, and so may read it without the lock.
func (s *Shelf) beginSave() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dropped {
		return false
	}
	s.saving.add(s.pending)
	s.pending, s.savingMade = batch{}, s.made
	return !s.saving.empty()
}

func (s *Shelf) endSave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saving = batch{}
	s.advance(s.savingMade)
}

func (s *Shelf) advance(saved uint64) {
	close(s.progress)
	s.saved, s.progress = max(s.saved, saved), make(chan struct{})
}
