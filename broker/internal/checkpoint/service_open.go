package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
)

// This file opens, closes and discards the engine's Badger. Except for
// openToRead, it all runs with engine.writing held.

// errBlank says that there is nothing to read, and no room to set Badger up.
var errBlank = errors.New("the checkpoint is blank")

func (e *service) openToRead() error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.db != nil {
		return nil
	}
	if err := e.takeLock(); err != nil {
		return err
	}
	if e.dir.room(0) == nil && e.reopen(true) == nil {
		return nil
	}
	return e.reopen(false)
}

// openToWrite leaves Badger writable, with no save half applied and room for so many bytes.
func (e *service) openToWrite(bytes int64) error {
	if e.db != nil && (!e.dir.has(formatName) || !e.dir.has(badgerName, "MANIFEST")) {
		// Whatever is left of it is discarded by the opening below.
		e.swapping.Lock()
		e.closeBadger()
		e.swapping.Unlock()
	}
	if err := e.takeLock(); err != nil {
		return err
	}
	if err := e.dir.room(bytes); err != nil {
		return err
	}
	if e.db == nil || e.db.Opts().ReadOnly {
		if err := e.reopen(true); err != nil {
			return err
		}
	}
	return e.finishRedo(e.db)
}

func (e *service) takeLock() error {
	if e.isStopped() {
		return errClosed
	}
	if e.lock != nil && e.dir.has(lockName) {
		return nil
	}
	e.dropLock()
	lock, err := e.dir.lock()
	if err == nil {
		e.lock = lock
	}
	return err
}

func (e *service) dropLock() {
	if e.lock != nil {
		e.lock.Close()
		e.lock = nil
	}
}

// reopen discards only what has failed to open both before and after the disk was seen to work.
func (e *service) reopen(writable bool) error {
	e.swapping.Lock()
	defer e.swapping.Unlock()
	e.closeBadger()
	err := e.open(writable)
	if !writable || !errors.Is(err, errDamaged) {
		return err
	}
	if err := e.dir.probe(); err != nil {
		return err
	}
	if err = e.open(true); !errors.Is(err, errDamaged) {
		return err
	}
	if err := e.dir.probe(); err != nil {
		return err
	}
	if err := e.discard(err); err != nil {
		return err
	}
	return e.open(true)
}

func (e *service) open(writable bool) error {
	blank, err := e.dir.check()
	if err != nil {
		return err
	}
	if !writable && blank {
		return errBlank
	}
	if !writable && !e.served && e.dir.has(redoName) {
		return cmp.Or(e.dir.probe(), fmt.Errorf("the checkpoint in %s cannot be read until it can be written", e.dir))
	}
	db, err := openBadger(e.dir.path(badgerName), writable)
	if err != nil {
		return damaged(err)
	}
	if blank {
		err = e.dir.write(formatName, format)
	} else if writable && !e.served {
		err = e.finishRedo(db)
	}
	if err != nil {
		db.Close()
		return err
	}
	e.db, e.served = db, true
	return nil
}

func (e *service) closeBadger() {
	if e.db == nil {
		return
	}
	// If its directory has been deleted, Badger would try to flush to it for ever.
	_ = os.MkdirAll(e.dir.path(badgerName), 0o700)
	e.db.Close()
	e.db = nil
}

func (e *service) discard(reason error) error {
	e.dropDraft()
	if err := e.dir.empty(); err != nil {
		return err
	}
	firstLine, _, _ := strings.Cut(reason.Error(), "\n")
	e.discarded(firstLine)
	return nil
}
