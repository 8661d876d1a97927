package datadir

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Peek reads the identity of a directory without locking or changing it.
func Peek(path string) (Identity, error) {
	return load[Identity](filepath.Join(path, identityName))
}

// InUse reports whether a process holds the directory's lock.
func InUse(path string) bool {
	lock := flock.New(filepath.Join(path, "lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	locked, err := lock.TryRLock()
	return err == nil && !locked
}
