package checkpoint

import (
	"runtime/debug"
	"time"

	"github.com/dgraph-io/badger/v4"
)

const (
	// idleAfter without a save makes Badger read-only, which stops its compactors' tickers.
	idleAfter = 10 * time.Second
	// minWasteBytes is the least waste that is worth a flattening.
	minWasteBytes = 16 << 20
)

// runHousekeeping gives back disk space after saves, and CPU and memory between them.
// A chore that fails is tried again after the next save.
func (s *service) runHousekeeping() {
	quiet := time.NewTimer(idleAfter)
	defer quiet.Stop()
	for {
		select {
		case <-s.saved:
			for more := true; more; {
				more = s.chore(s.purge) || s.chore(s.sweep)
			}
			s.chore(s.flatten)
			quiet.Reset(idleAfter)
		case <-quiet.C:
			s.chore(s.becomeReadOnly)
		case <-s.stopped:
			return
		}
	}
}

// chore runs between saves, if Badger may write, and reports whether there is more to do.
func (s *service) chore(do func() (more bool, err error)) bool {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.db == nil || s.db.Opts().ReadOnly || s.draft != nil || s.dir.room(0) != nil {
		return false
	}
	signalOn(s.used)
	more, err := do()
	return more && err == nil
}

func (s *service) purge() (more bool, err error) {
	if len(s.retired) == 0 {
		return false, nil
	}
	var left [][]byte
	err = s.db.Update(func(txn *badger.Txn) error {
		left, err = purge(txn, s.retired)
		return err
	})
	if err == nil {
		s.retired = left
	}
	return len(left) > 0, err
}

func (s *service) sweep() (more bool, err error) {
	if s.sweepFrom == nil {
		return false, nil
	}
	var next []byte
	err = s.db.Update(func(txn *badger.Txn) error {
		next, err = sweep(txn, s.sweepFrom)
		return err
	})
	if err == nil {
		s.sweepFrom = next
	}
	return next != nil, err
}

// flatten is needed because tombstones are too small to make Badger compact the
// values under them. Waiting until half is waste keeps its cost in proportion.
func (s *service) flatten() (more bool, err error) {
	var wasted, size int64
	if err := s.db.View(func(txn *badger.Txn) error { wasted, err = waste(txn); return err }); err != nil {
		return false, err
	}
	for _, level := range s.db.Levels() {
		size += level.Size
	}
	if size < minWasteBytes || wasted < max(minWasteBytes, size/2) {
		return false, nil
	}
	if err := s.dir.room(max(0, size-wasted)); err != nil {
		return false, err
	}
	// Only closing moves the newest tombstones from the memtable to a table.
	if err := s.reopen(true); err != nil {
		return false, err
	}
	if err := s.db.Flatten(1); err != nil {
		return false, err
	}
	return false, s.db.Update(func(txn *badger.Txn) error { return txn.Delete([]byte(wasteKey)) })
}

func (s *service) becomeReadOnly() (more bool, err error) {
	defer debug.FreeOSMemory()
	return false, s.reopen(false)
}
