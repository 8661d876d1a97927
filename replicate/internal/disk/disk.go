// Package disk is all that a volume asks of a file system, so that tests can
// put one in its place that loses power.
package disk

import (
	"errors"
	"io"
)

// Dir is a flat directory. Changes to its names are stable only after Sync.
type Dir interface {
	// Path names a file in messages.
	Path(name string) string
	// List returns the names in order.
	List() ([]string, error)
	Size(name string) (int64, error)
	Open(name string) (File, error)
	// Create makes an empty file, in place of any other of that name.
	Create(name string) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	Sync() error
}

// File is an open file. Its contents and size are stable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// WriteParts is WriteAt for bytes that lie in several places.
	WriteParts(parts [][]byte, offset int64) error
	Size() (int64, error)
	// Allocate grows the file with zeros that a full disk will let it overwrite.
	Allocate(size int64) error
	// Evict makes the next read of these bytes come from the disk.
	Evict(offset, length int64) error
	Sync() error
}

// Put stores a file under each name, so that a power cut leaves all of it there
// or what was there before.
func Put(dir Dir, content []byte, names ...string) error {
	for _, name := range names {
		if err := replace(dir, name, content); err != nil {
			return err
		}
	}
	return dir.Sync()
}

func replace(dir Dir, name string, content []byte) error {
	const draftName = "draft"
	draft, err := dir.Create(draftName)
	if err != nil {
		return err
	}
	if _, err = draft.WriteAt(content, 0); err == nil {
		err = draft.Sync()
	}
	if err = errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return dir.Rename(draftName, name)
}

// ReadAll returns a file's contents.
func ReadAll(file File) ([]byte, error) {
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	content := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, size), content)
	return content, err
}
