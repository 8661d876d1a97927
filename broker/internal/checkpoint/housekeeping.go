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
func (e *service) runHousekeeping() {
	quiet := time.NewTimer(idleAfter)
	defer quiet.Stop()
	for {
		select {
		case <-e.saved:
			for more := true; more; {
				more = e.chore(e.purge) || e.chore(e.sweep)
			}
			e.chore(e.flatten)
			quiet.Reset(idleAfter)
		case <-quiet.C:
			e.chore(e.becomeReadOnly)
		case <-e.stopped:
			return
		}
	}
}

// chore runs between saves, if Badger may write, and reports whether there is more to do.
func (e *service) chore(do func() (more bool, err error)) bool {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.db == nil || e.db.Opts().ReadOnly || e.draft != nil || e.dir.room(0) != nil {
		return false
	}
	signalOn(e.used)
	more, err := do()
	return more && err == nil
}

func (e *service) purge() (more bool, err error) {
	if len(e.retired) == 0 {
		return false, nil
	}
	var left [][]byte
	err = e.db.Update(func(txn *badger.Txn) error {
		left, err = purge(txn, e.retired)
		return err
	})
	if err == nil {
		e.retired = left
	}
	return len(left) > 0, err
}

func (e *service) sweep() (more bool, err error) {
	if e.sweepFrom == nil {
		return false, nil
	}
	var next []byte
	err = e.db.Update(func(txn *badger.Txn) error {
		next, err = sweep(txn, e.sweepFrom)
		return err
	})
	if err == nil {
		e.sweepFrom = next
	}
	return next != nil, err
}

// flatten is needed because tombstones are too small to make Badger compact the
// values under them. Waiting until half is waste keeps its cost in proportion.
func (e *service) flatten() (more bool, err error) {
	var wasted, size int64
	if err := e.db.View(func(txn *badger.Txn) error { wasted, err = waste(txn); return err }); err != nil {
		return false, err
	}
	for _, level := range e.db.Levels() {
		size += level.Size
	}
	if size < minWasteBytes || wasted < max(minWasteBytes, size/2) {
		return false, nil
	}
	if err := e.dir.room(max(0, size-wasted)); err != nil {
		return false, err
	}
	// Only closing moves the newest tombstones from the memtable to a table.
	if err := e.reopen(true); err != nil {
		return false, err
	}
	if err := e.db.Flatten(1); err != nil {
		return false, err
	}
	return false, e.db.Update(func(txn *badger.Txn) error { return txn.Delete([]byte(wasteKey)) })
}

func (e *service) becomeReadOnly() (more bool, err error) {
	defer debug.FreeOSMemory()
	return false, e.reopen(false)
}
