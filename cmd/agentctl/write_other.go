//go:build !linux

package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
)

// writeFile makes one that only its owner may read, as far as the system has such a thing.
func (s session) writeFile(ctx context.Context, name string, fill func(io.Writer) error) error {
	if name == standardStream {
		return fill(s.to)
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		if err = s.approve(ctx, "replaces "+name); err == nil {
			file, err = os.OpenFile(name, os.O_WRONLY|os.O_TRUNC, 0)
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(0o600), fill(file), file.Close())
}
