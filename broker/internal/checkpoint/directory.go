package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"
)

// reserveBytes is the free space below which nothing is written. It covers the
// memtables, their flushes, and a compaction of level 0 into the next.
const reserveBytes = 48 << 20

const (
	format = "warren checkpoint 1\n"

	lockName   = "lock"
	formatName = "format"
	probeName  = "probe"
	redoName   = "redo"
	draftName  = "redo.draft"
	badgerName = "badger"

	lockWait = time.Second
	lockPoll = 5 * time.Millisecond
)

// errDamaged marks what discarding would cure, provided that the disk works.
var errDamaged = errors.New("the checkpoint is damaged")

func damaged(cause error) error { return fmt.Errorf("%w: %w", errDamaged, cause) }

// directory is the files around Badger's.
type directory string

func (d directory) path(name ...string) string {
	return filepath.Join(string(d), filepath.Join(name...))
}

func (d directory) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(d.path(lockName))
	_, err := lock.TryLockContext(ctx, lockPoll)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another process is still using %s", d)
	}
	return lock, err
}

// room fails unless so many bytes can be written without touching the reserve.
func (d directory) room(bytes int64) error {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(string(d), &stat); err != nil {
		return fmt.Errorf("cannot measure the free space in %s: %w", d, err)
	}
	if free, need := stat.Bavail*uint64(stat.Bsize), uint64(reserveBytes+bytes); free < need {
		return fmt.Errorf("the disk of %s is full: the checkpoint needs %s free, and has %s", d, humanize.IBytes(need), humanize.IBytes(free))
	}
	return nil
}

// probe keeps a full or failing disk from being taken for bad data.
func (d directory) probe() error {
	if err := d.room(0); err != nil {
		return err
	}
	defer os.Remove(d.path(probeName))
	return d.write(probeName, format)
}

// check reports whether the directory has yet to be set up.
func (d directory) check() (blank bool, err error) {
	found, err := os.ReadFile(d.path(formatName))
	switch {
	case errors.Is(err, fs.ErrNotExist) && !d.has(badgerName) && !d.has(redoName):
		return true, nil
	case err != nil:
		return false, damaged(err)
	case string(found) != format:
		return false, damaged(fmt.Errorf("its format is %.40q, not %q", found, format))
	}
	// Without this file Badger would drop its tables but keep its memtables.
	if _, err := os.Stat(d.path(badgerName, "MANIFEST")); err != nil {
		return false, damaged(err)
	}
	return false, nil
}

// has errs towards yes, so that a failing disk is not taken for a missing file.
func (d directory) has(name ...string) bool {
	_, err := os.Stat(d.path(name...))
	return !errors.Is(err, fs.ErrNotExist)
}

// empty removes the format first, so that what a crash leaves is discarded too.
func (d directory) empty() error {
	for _, name := range []string{formatName, redoName, draftName, badgerName} {
		if err := errors.Join(os.RemoveAll(d.path(name)), d.sync()); err != nil {
			return err
		}
	}
	return nil
}

func (d directory) write(name, content string) error {
	file, err := os.OpenFile(d.path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Sync(), file.Close(), d.sync())
}

func (d directory) sync() error {
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
