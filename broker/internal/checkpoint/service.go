package checkpoint

import (
	"errors"
	"fmt"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/gofrs/flock"
)

// service runs Badger, in the child. Its exported methods are the parent's calls.
type service struct {
	dir         directory
	discarded   func(reason string)
	saved, used chan struct{}
	stopped     chan struct{}

	// writing is held for every change, and guards the fields below.
	writing sync.Mutex
	lock    *flock.Flock
	draft   *draft
	// served is as in Setup, and redoDone says that no redo file exists or can reappear.
	served, redoDone bool
	// sweepFrom is how far the search has come for what earlier children left to be
	// swept. retired has, for each id that this one took away, the first key left.
	sweepFrom []byte
	retired   [][]byte

	// swapping is taken after writing, and either lets db be read. Only opening
	// and closing Badger keep reads waiting.
	swapping sync.RWMutex
	db       *badger.DB
}

func newService(discarded func(reason string)) *service {
	return &service{
		discarded: discarded, sweepFrom: []byte(dataTag),
		saved: make(chan struct{}, 1), used: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
}

// Start reports whether the crashes so far may yet prove to be the data's fault.
func (e *service) Start(setup Setup, stillSuspect *bool) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.dir, e.served = directory(setup.Dir), setup.Served
	go e.runHousekeeping()
	if setup.Crashes == 0 || e.dir.probe() != nil {
		return nil
	}
	*stillSuspect = setup.Crashes < maxCrashes || e.takeLock() != nil ||
		e.discard(fmt.Errorf("its process crashed %d times in a row", setup.Crashes)) != nil
	return nil
}

// Stop closes Badger for good.
func (e *service) Stop(bool, *bool) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.isStopped() {
		return nil
	}
	close(e.stopped)
	e.dropDraft()
	e.swapping.Lock()
	defer e.swapping.Unlock()
	e.closeBadger()
	e.dropLock()
	return nil
}

func (e *service) isStopped() bool {
	select {
	case <-e.stopped:
		return true
	default:
		return false
	}
}

// Get answers with one entry or none.
func (e *service) Get(query Query, page *Page) error { return e.read(get, query, page) }

// Scan answers with a page of entries.
func (e *service) Scan(query Query, page *Page) error { return e.read(scan, query, page) }

func (e *service) read(answer func(*badger.Txn, []byte, Query, *Page) error, query Query, page *Page) error {
	signalOn(e.used)
	e.swapping.RLock()
	for e.db == nil {
		e.swapping.RUnlock()
		if err := e.openToRead(); errors.Is(err, errBlank) {
			return nil
		} else if err != nil {
			return err
		}
		e.swapping.RLock()
	}
	defer e.swapping.RUnlock()
	return e.db.View(func(txn *badger.Txn) error {
		id, err := shelfID(txn, query.Shelf)
		if id == nil {
			return err
		}
		return answer(txn, id, query, page)
	})
}

// SaveWhole makes saves of one part each durable, in one transaction.
func (e *service) SaveWhole(parts []Part, _ *bool) error {
	return e.write(true, func() error {
		var bytes int64
		for _, part := range parts {
			bytes += part.TotalBytes
		}
		if err := e.beginSave(bytes); err != nil {
			return err
		}
		return e.apply(e.db, parts...)
	})
}

// Save has made the whole save durable when it returns from the last part.
func (e *service) Save(part Part, _ *bool) error {
	return e.write(part.Last, func() error { return e.save(part) })
}

func (e *service) write(last bool, save func() error) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	defer signalOn(e.saved)
	err := save()
	if err != nil || last {
		e.dropDraft()
	}
	if errors.Is(err, errDamaged) {
		e.swapping.Lock()
		defer e.swapping.Unlock()
		e.closeBadger() // The next opening decides whether to discard.
		e.served = false
	}
	return err
}

func (e *service) beginSave(bytes int64) error {
	e.dropDraft()
	// The redo file, the tables and their compaction may each hold a copy.
	return e.openToWrite(3 * bytes)
}

func (e *service) save(part Part) (err error) {
	if part.Index == 0 {
		if err := e.beginSave(part.TotalBytes); err != nil {
			return err
		}
		if e.draft, err = newDraft(e.dir); err != nil {
			return err
		}
	}
	if e.draft == nil || e.draft.parts != part.Index {
		return errors.New("the checkpoint was reopened in the middle of a save")
	}
	if err := e.draft.add(part); err != nil || !part.Last {
		return err
	}
	e.redoDone = false
	if err := e.draft.commit(); err != nil {
		return err
	}
	return e.openToWrite(0)
}

func (e *service) apply(db *badger.DB, parts ...Part) error {
	if err := e.dir.room(0); err != nil {
		return err
	}
	signalOn(e.used)
	var retired [][]byte
	err := db.Update(func(txn *badger.Txn) error {
		for _, part := range parts {
			id, err := apply(txn, part)
			if err != nil {
				return err
			}
			if id != nil {
				retired = append(retired, dataKey(id, ""))
			}
		}
		return nil
	})
	if err == nil {
		e.retired = append(e.retired, retired...)
	} else { // it may have taken effect all the same
		e.sweepFrom = []byte(dataTag)
	}
	return err
}

func (e *service) finishRedo(db *badger.DB) error {
	if e.redoDone {
		return nil
	}
	err := e.dir.redo(func(part Part) error { return e.apply(db, part) })
	e.redoDone = err == nil
	return err
}

func (e *service) dropDraft() {
	if e.draft != nil {
		e.draft.close()
		e.draft = nil
	}
}
