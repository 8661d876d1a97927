package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
)

// This file opens, closes and discards the service's Badger. Except for
// openToRead, it all runs with service.writing held.

// errBlank says that there is nothing to read, and no room to set Badger up.
var errBlank = errors.New("the checkpoint is blank")

func (s *service) openToRead() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.db != nil {
		return nil
	}
	if err := s.takeLock(); err != nil {
		return err
	}
	if s.dir.room(0) == nil && s.reopen(true) == nil {
		return nil
	}
	return s.reopen(false)
}

// openToWrite leaves Badger writable, with no save half applied and room for so many bytes.
func (s *service) openToWrite(bytes int64) error {
	if s.db != nil && (!s.dir.has(formatName) || !s.dir.has(badgerName, "MANIFEST")) {
		// Whatever is left of it is discarded by the opening below.
		s.swapping.Lock()
		s.closeBadger()
		s.swapping.Unlock()
	}
	if err := s.takeLock(); err != nil {
		return err
	}
	if err := s.dir.room(bytes); err != nil {
		return err
	}
	if s.db == nil || s.db.Opts().ReadOnly {
		if err := s.reopen(true); err != nil {
			return err
		}
	}
	return s.finishRedo(s.db)
}

func (s *service) takeLock() error {
	if s.isStopped() {
		return errClosed
	}
	if s.lock != nil && s.dir.has(lockName) {
		return nil
	}
	s.dropLock()
	lock, err := s.dir.lock()
	if err == nil {
		s.lock = lock
	}
	return err
}

func (s *service) dropLock() {
	if s.lock != nil {
		s.lock.Close()
		s.lock = nil
	}
}

// reopen discards only what has failed to open both before and after the disk was seen to work.
func (s *service) reopen(writable bool) error {
	s.swapping.Lock()
	defer s.swapping.Unlock()
	s.closeBadger()
	err := s.open(writable)
	if !writable || !errors.Is(err, errDamaged) {
		return err
	}
	if err := s.dir.probe(); err != nil {
		return err
	}
	if err = s.open(true); !errors.Is(err, errDamaged) {
		return err
	}
	if err := s.dir.probe(); err != nil {
		return err
	}
	if err := s.discard(err); err != nil {
		return err
	}
	return s.open(true)
}

func (s *service) open(writable bool) error {
	blank, err := s.dir.check()
	if err != nil {
		return err
	}
	if !writable && blank {
		return errBlank
	}
	if !writable && !s.served && s.dir.has(redoName) {
		return cmp.Or(s.dir.probe(), fmt.Errorf("the checkpoint in %s cannot be read until it can be written", s.dir))
	}
	db, err := openBadger(s.dir.path(badgerName), writable)
	if err != nil {
		return damaged(err)
	}
	if blank {
		err = s.dir.write(formatName, format)
	} else if writable && !s.served {
		err = s.finishRedo(db)
	}
	if err != nil {
		db.Close()
		return err
	}
	s.db, s.served = db, true
	return nil
}

func (s *service) closeBadger() {
	if s.db == nil {
		return
	}
	// If its directory has been deleted, Badger would try to flush to it for ever.
	_ = os.MkdirAll(s.dir.path(badgerName), 0o700)
	s.db.Close()
	s.db = nil
}

func (s *service) discard(reason error) error {
	s.dropDraft()
	if err := s.dir.empty(); err != nil {
		return err
	}
	firstLine, _, _ := strings.Cut(reason.Error(), "\n")
	s.discarded(firstLine)
	return nil
}
