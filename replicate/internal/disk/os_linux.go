package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Durable returns the directory at path, which it makes if need be.
func Durable(path string) (Dir, error) {
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return osDir{path: path, durable: true}, syncDir(filepath.Dir(filepath.Clean(path)))
}

// Scratch returns the directory at path, emptied. Its syncs do nothing.
func Scratch(path string) (Dir, error) {
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	return osDir{path: path}, os.MkdirAll(path, 0o700)
}

// ReadOnly returns the directory at path, whose files it opens only to be read.
func ReadOnly(path string) Dir { return osDir{path: path, readOnly: true} }

type osDir struct {
	path              string
	durable, readOnly bool
}

func (d osDir) Path(name string) string { return filepath.Join(d.path, name) }

func (d osDir) List() ([]string, error) {
	entries, err := os.ReadDir(d.path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (d osDir) Size(name string) (int64, error) {
	info, err := os.Stat(d.Path(name))
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (d osDir) Open(name string) (File, error)   { return d.open(name, 0) }
func (d osDir) Create(name string) (File, error) { return d.open(name, os.O_CREATE|os.O_TRUNC) }
func (d osDir) Rename(from, to string) error     { return os.Rename(d.Path(from), d.Path(to)) }
func (d osDir) Remove(name string) error         { return os.Remove(d.Path(name)) }

func (d osDir) Sync() error {
	if !d.durable {
		return nil
	}
	return syncDir(d.path)
}

func (d osDir) open(name string, flags int) (File, error) {
	if flags |= os.O_RDWR; d.readOnly {
		flags = os.O_RDONLY
	}
	file, err := openUnpolled(d.Path(name), flags)
	if err != nil {
		return nil, err
	}
	return osFile{File: file, durable: d.durable}, nil
}

// openUnpolled spares the five system calls by which os.OpenFile finds that a
// file cannot be polled.
func openUnpolled(path string, flags int) (*os.File, error) {
	for {
		switch fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o600); {
		case err == nil:
			return os.NewFile(uintptr(fd), path), nil
		case !errors.Is(err, unix.EINTR):
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

func syncDir(path string) error {
	dir, err := openUnpolled(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
