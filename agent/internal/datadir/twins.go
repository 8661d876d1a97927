package datadir

import (
	"errors"
	"io/fs"
	"reflect"
)

// A file that a node cannot start without is kept twice.
const twinSuffix = ".copy"

// storeTwice writes the twin last, so the twin is never the newer of the two.
func storeTwice[T any](path string, value T) error {
	if err := store(path, value); err != nil {
		return err
	}
	return store(path+twinSuffix, value)
}

// loadEither also mends the other file if it can: a node must start on a full disk too.
// The error matches fs.ErrNotExist only if both are missing.
func loadEither[T any](path string) (T, error) {
	value, err := load[T](path)
	twin, twinErr := load[T](path + twinSuffix)
	switch {
	case err == nil:
		if twinErr != nil || !reflect.DeepEqual(value, twin) {
			_ = store(path+twinSuffix, value)
		}
		return value, nil
	case twinErr == nil:
		_ = store(path, twin)
		return twin, nil
	case errors.Is(err, fs.ErrNotExist):
		return twin, twinErr
	}
	return value, err
}
