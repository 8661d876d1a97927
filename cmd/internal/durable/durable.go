//go:build linux

// Package durable puts a finished file in place so that it outlasts a power cut.
package durable

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Replace renames a draft to the path that it was made for. It also syncs the
// directory, which renameio does not.
func Replace(draft *renameio.PendingFile, path string) error {
	if err := draft.CloseAtomicallyReplace(); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
