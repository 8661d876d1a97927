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
func (s *service) Start(setup Setup, stillSuspect *bool) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.dir, s.served = directory(setup.Dir), setup.Served
	go s.runHousekeeping()
	if setup.Crashes == 0 || s.dir.probe() != nil {
		return nil
	}
	*stillSuspect = setup.Crashes < maxCrashes || s.takeLock() != nil ||
		s.discard(fmt.Errorf("its process crashed %d times in a row", setup.Crashes)) != nil
	return nil
}

// Stop closes Badger for good.
func (s *service) Stop(bool, *bool) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.isStopped() {
		return nil
	}
	close(s.stopped)
	s.dropDraft()
	s.swapping.Lock()
	defer s.swapping.Unlock()
	s.closeBadger()
	s.dropLock()
	return nil
}

func (s *service) isStopped() bool {
	select {
	case <-s.stopped:
		return true
	default:
		return false
	}
}

// Get answers with one entry or none.
func (s *service) Get(query Query, page *Page) error { return s.read(get, query, page) }

// Scan answers with a page of entries.
func (s *service) Scan(query Query, page *Page) error { return s.read(scan, query, page) }

func (s *service) read(answer func(*badger.Txn, []byte, Query, *Page) error, query Query, page *Page) error {
	signalOn(s.used)
	s.swapping.RLock()
	for s.db == nil {
		s.swapping.RUnlock()
		if err := s.openToRead(); errors.Is(err, errBlank) {
			return nil
		} else if err != nil {
			return err
		}
		s.swapping.RLock()
	}
	defer s.swapping.RUnlock()
	return s.db.View(func(txn *badger.Txn) error {
		id, err := shelfID(txn, query.Shelf)
		if id == nil {
			return err
		}
		return answer(txn, id, query, page)
	})
}

// SaveWhole makes saves of one part each durable, in one transaction.
func (s *service) SaveWhole(parts []Part, _ *bool) error {
	return s.write(true, func() error {
		var bytes int64
		for _, part := range parts {
			bytes += part.TotalBytes
		}
		if err := s.beginSave(bytes); err != nil {
			return err
		}
		return s.apply(s.db, parts...)
	})
}

// Save has made the whole save durable when it returns from the last part.
func (s *service) Save(part Part, _ *bool) error {
	return s.write(part.Last, func() error { return s.save(part) })
}

func (s *service) write(last bool, save func() error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	defer signalOn(s.saved)
	err := save()
	if err != nil || last {
		s.dropDraft()
	}
	if errors.Is(err, errDamaged) {
		s.swapping.Lock()
		defer s.swapping.Unlock()
		s.closeBadger() // The next opening decides whether to discard.
		s.served = false
	}
	return err
}

func (s *service) beginSave(bytes int64) error {
	s.dropDraft()
	// The redo file, the tables and their compaction may each hold a copy.
	return s.openToWrite(3 * bytes)
}

func (s *service) save(part Part) (err error) {
	if part.Index == 0 {
		if err := s.beginSave(part.TotalBytes); err != nil {
			return err
		}
		if s.draft, err = newDraft(s.dir); err != nil {
			return err
		}
	}
	if s.draft == nil || s.draft.parts != part.Index {
		return errors.New("the checkpoint was reopened in the middle of a save")
	}
	if err := s.draft.add(part); err != nil || !part.Last {
		return err
	}
	s.redoDone = false
	if err := s.draft.commit(); err != nil {
		return err
	}
	return s.openToWrite(0)
}

func (s *service) apply(db *badger.DB, parts ...Part) error {
	if err := s.dir.room(0); err != nil {
		return err
	}
	signalOn(s.used)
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
		s.retired = append(s.retired, retired...)
	} else { // it may have taken effect all the same
		s.sweepFrom = []byte(dataTag)
	}
	return err
}

func (s *service) finishRedo(db *badger.DB) error {
	if s.redoDone {
		return nil
	}
	err := s.dir.redo(func(part Part) error { return s.apply(db, part) })
	s.redoDone = err == nil
	return err
}

func (s *service) dropDraft() {
	if s.draft != nil {
		s.draft.close()
		s.draft = nil
	}
}
