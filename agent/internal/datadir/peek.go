package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Peek reads the identity of a directory without locking or changing it.
func Peek(path string) (Identity, error) {
	identity, err := load[Identity](filepath.Join(path, identityName))
	if err != nil {
		if twin, twinErr := load[Identity](filepath.Join(path, identityName+twinSuffix)); twinErr == nil {
			return twin, nil
		}
	}
	return identity, err
}

// InUse reports whether a process holds the directory's lock.
func InUse(path string) bool {
	lock := flock.New(filepath.Join(path, "lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	locked, err := lock.TryRLock()
	return err == nil && !locked
}

// IfLeft runs a task on a directory that a daemon has used and none holds now, and keeps daemons out meanwhile.
func IfLeft(path string, task func() error) error {
	lock := flock.New(filepath.Join(path, "lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	switch locked, err := lock.TryRLock(); {
	case locked:
		return task()
	case errors.Is(err, fs.ErrNotExist):
		return nil
	default:
		return err
	}
}
