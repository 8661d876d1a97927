package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/warrenmq/warren/cmd/internal/durable"
)

// writeLike replaces a file with a line that has the owner and mode of another file.
func writeLike(path string, line []byte, model string) error {
	info, err := os.Stat(model)
	if err != nil {
		return err
	}
	draft, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(info.Mode().Perm()))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; run agentctl with sudo", path, err)
	}
	defer func() { _ = draft.Cleanup() }()
	owner := info.Sys().(*syscall.Stat_t)
	_, err = fmt.Fprintf(draft, "%s\n", line)
	if err := errors.Join(err, draft.Chown(int(owner.Uid), int(owner.Gid))); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return durable.Replace(draft, path)
}
