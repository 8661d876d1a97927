// Package replay keeps a store up with its volume. It starts from the
// checkpoint if that agrees with the volume, and from the trim point if not.
//
// [Replay.Through] does the work. A passive calls it through [Replay.Follow], and a new primary through [Replay.Reach].
package replay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// Volume is what a replay needs of a [replicate.Volume].
type Volume interface {
	store.Blocks
	Base() replicate.Base
	Stamp(block uint64) (replicate.Stamp, error)
	Trim(base replicate.Base, keep ...replicate.Range)
}

// Replay is not safe for concurrent use.
type Replay struct {
	Volume Volume
	// Shelf and Slots are as for [store.New].
	Shelf store.Shelf
	Slots int
	Log   *slog.Logger

	store *store.Store
	// triedShelf is set once the checkpoint has had its chance.
	triedShelf bool
	trimmed    replicate.Base
	applied    atomic.Uint64

	watcher   Watcher
	wanted    atomic.Pointer[Watcher]
	interrupt atomic.Pointer[context.CancelFunc]
	clustered atomic.Bool
	accounts  atomic.Pointer[store.Accounts]
}

// Store is nil while the volume lacks what a store could start from. It may be
// another after each call of Through.
func (r *Replay) Store() *store.Store { return r.store }

// Applied returns how far Through has come. It is safe to call at any time.
func (r *Replay) Applied() uint64 { return r.applied.Load() }

// Through replays up to a committed block, and trims the volume as its entries
// say. After an error that matches [replicate.ErrDamaged], it may be called again.
func (r *Replay) Through(ctx context.Context, committed uint64) error {
	if !r.triedShelf && r.Shelf != nil {
		r.triedShelf, r.store = true, r.fromCheckpoint()
	}
	for ctx.Err() == nil {
		if r.store != nil {
			r.applied.Store(r.store.Applied)
		}
		var err error
		switch s := r.store; {
		case s == nil && committed < r.base().Anchor:
			return nil
		case s == nil:
			err = r.fromBase()
		case errors.Is(s.Err(), store.ErrCheckpoint):
			r.startAfresh(s.Err())
		case s.Base.Anchor != r.trimmed.Anchor && s.Base.Anchor <= committed:
			r.trimmed = s.Base
			r.Volume.Trim(s.Base)
		case s.Superseded && s.Base.Anchor <= committed:
			r.startAfresh(fmt.Errorf("the snapshot of block %d takes the place of what came before", s.Base.Anchor))
		case s.Applied >= committed && s.Err() != nil:
			return s.Err()
		case s.Applied >= committed:
			s.ReadKeys(r.Volume)
			_ = s.ReadValues(r.Volume) // it is tried again, at the latest when they are needed
			r.catchUpWatcher()
			return nil
		default:
			err = r.applyNext()
		}
		if err != nil && !errors.Is(err, store.ErrCheckpoint) {
			return err
		}
	}
	return ctx.Err()
}

// Save makes a checkpoint, if anything has been replayed since the last.
func (r *Replay) Save() {
	if r.store == nil || !r.store.Unsaved() {
		return
	}
	if stamp, err := r.Volume.Stamp(r.store.Applied); err == nil {
		r.store.Save(stamp)
	}
}

// base is the volume's, once that has carried out the last trim.
func (r *Replay) base() replicate.Base {
	if base := r.Volume.Base(); base.Anchor >= r.trimmed.Anchor {
		return base
	}
	return r.trimmed
}

func (r *Replay) startAfresh(why error) {
	if !errors.Is(why, os.ErrClosed) { // else the node is stopping
		r.Log.Warn("replaying the volume from its start", "reason", why)
	}
	if r.watcher != nil {
		r.watcher.Fail(fmt.Errorf("the home volume is replayed from its start: %w", why))
	}
	r.store, r.watcher = nil, nil
	r.applied.Store(0)
}

func (r *Replay) fromCheckpoint() *store.Store {
	s, saved, err := store.Load(r.Shelf, r.Slots)
	if s != nil {
		err = r.agrees(s.Applied, saved)
	}
	if err != nil {
		r.startAfresh(err)
		return nil
	}
	return s
}

// agrees settles for the epoch of a damaged block, since an epoch has one writer.
func (r *Replay) agrees(block uint64, saved replicate.Stamp) error {
	switch stamp, err := r.Volume.Stamp(block); {
	case err == nil && stamp == saved, errors.Is(err, replicate.ErrDamaged) && stamp.Epoch == saved.Epoch:
		return nil
	case err != nil:
		return fmt.Errorf("the checkpoint ends at block %d: %w", block, err)
	default:
		return fmt.Errorf("the checkpoint ends at a block %d that is not the volume's", block)
	}
}

func (r *Replay) fromBase() error {
	base := r.base()
	if base.Anchor == 0 {
		r.store = store.New(r.Shelf, r.Slots)
		return nil
	}
	switch trim, snapshot, err := store.ReadTrim(r.Volume, base.Anchor); {
	case errors.Is(err, replicate.ErrLost):
		r.Log.Error("the definitions are lost on every node: gathering messages in queues named warren.recovered.*", "error", err)
		r.store = store.New(r.Shelf, r.Slots)
		r.store.Salvage(base)
		return nil
	case errors.Is(err, replicate.ErrTrimmed) && r.base() != base:
		return nil
	case err != nil:
		return fmt.Errorf("read the snapshot of block %d: %w", base.Anchor, err)
	default:
		r.store = store.New(r.Shelf, r.Slots)
		return r.store.Restore(trim, base.Anchor, snapshot)
	}
}

func (r *Replay) applyNext() error {
	s := r.store
	block := s.Applied + 1
	payload, err := r.Volume.Read(block)
	switch {
	case errors.Is(err, replicate.ErrTrimmed) && r.base().Anchor > s.Base.Anchor:
		r.startAfresh(fmt.Errorf("block %d was trimmed before this node had it", block))
		return nil
	case errors.Is(err, replicate.ErrLost):
		err = s.Skip()
	case err != nil:
		return fmt.Errorf("read block %d: %w", block, err)
	default:
		err = s.Apply(payload)
	}
	if s.Due() {
		r.Save()
		r.feedWatcher()
	}
	return err
}
