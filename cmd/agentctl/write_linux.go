package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/warrenmq/warren/cmd/internal/durable"
)

// writeError is a failure of the destination, rather than of what was being copied.
type writeError struct{ error }

type destination struct {
	to   io.Writer
	name string
}

func (d destination) Write(data []byte) (int, error) {
	n, err := d.to.Write(data)
	return n, d.explain(err)
}

func (d destination) explain(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // which names a temporary file
	}
	if err != nil {
		return writeError{fmt.Errorf("cannot write to %s: %w", d.name, err)}
	}
	return nil
}

func (d destination) fill(with func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(d, 64<<10)
	if err := with(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

// writeFile gives a file its name only once it is whole and on the disk. Only its owner may read it.
func (s session) writeFile(ctx context.Context, name string, fill func(io.Writer) error) error {
	if name == standardStream {
		return destination{s.to, "standard output"}.fill(fill)
	}
	path, err := s.approvePath(ctx, name)
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
	out := destination{file, name}
	if err != nil {
		return out.explain(err)
	}
	defer file.Cleanup() //nolint:errcheck // it only matters after another error
	if err := out.fill(fill); err != nil {
		return err
	}
	return out.explain(durable.Replace(file, path))
}

// approvePath returns what a link leads to, so that the link stays.
func (s session) approvePath(ctx context.Context, name string) (string, error) {
	switch info, err := os.Stat(name); {
	case name == "":
		return "", usageError{errors.New("the file's name is empty")}
	case errors.Is(err, fs.ErrNotExist):
		return name, nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file; name one, or use - for standard output", name)
	}
	if err := s.approve(ctx, "replaces "+name); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}
