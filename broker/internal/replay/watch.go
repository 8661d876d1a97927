package replay

import "github.com/warrenmq/warren/broker/internal/store"

// Watcher keeps something in step with the definitions.
type Watcher interface {
	// Learn is given all of them at first, and then each change.
	Learn(feed []byte, through uint64)
	// Fail says that the replay has started afresh, and that nothing more will come.
	Fail(why error)
}

// Watch replaces the watcher, which may be nil. It is safe to call at any time, and takes effect in Through.
func (r *Replay) Watch(w Watcher) {
	r.wanted.Store(&w)
	if interrupt := r.interrupt.Load(); interrupt != nil {
		(*interrupt)()
	}
}

// Clustered is the store's, as of the last Through. It is safe to call at any time.
func (r *Replay) Clustered() bool { return r.clustered.Load() }

// Accounts are those of the last store that had caught up, or nil. It is safe to call at any time.
func (r *Replay) Accounts() *store.Accounts { return r.accounts.Load() }

// Unwatch drops the watcher at once, and reports whether that was w, and had learnt all.
func (r *Replay) Unwatch(w Watcher) bool {
	learnt := w != nil && r.watcher == w
	r.wanted.Store(nil)
	if r.watcher = nil; r.store != nil {
		r.store.StopFeeding()
	}
	return learnt
}

// catchUpWatcher starts a new one only once the store has all that is known to be committed.
func (r *Replay) catchUpWatcher() {
	s := r.store
	r.clustered.Store(s.Clustered())
	if s.Founded {
		r.accounts.Store(s.Accounts())
	}
	next := r.wanted.Swap(nil)
	if next == nil {
		r.feedWatcher()
	} else if r.watcher = *next; r.watcher == nil {
		s.StopFeeding()
	} else {
		r.watcher.Learn(s.Feed(), s.Applied)
	}
}

func (r *Replay) feedWatcher() {
	if r.watcher != nil {
		r.watcher.Learn(r.store.TakeChanges(), r.store.Applied)
	}
}
