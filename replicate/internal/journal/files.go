package journal

import (
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/warrenmq/warren/replicate/internal/disk"
)

// pageBytes is what a bad sector makes unreadable.
const pageBytes = 4096

// source says whether a read may be served by the page cache.
type source bool

const (
	fromCache source = false
	fromDisk  source = true
)

// partialRead is what could be read of a part of a file. It ends where the file does.
type partialRead struct {
	data []byte
	// lostTo is the end of the last page that failed with EIO and reads as zeros.
	lostTo int64
}

// fetch opens the file for just this read, so that no descriptor is kept for a
// sealed segment, and a deleted one is noticed. That reads as empty.
func (j *Journal) fetch(id fileID, from, to int64, source source) (partialRead, error) {
	file, err := j.dir.Open(id.name())
	if errors.Is(err, fs.ErrNotExist) {
		return partialRead{}, nil
	} else if err != nil {
		return partialRead{}, err
	}
	defer file.Close()
	if source == fromDisk {
		if err := file.Evict(from, to-from); err != nil {
			return partialRead{}, err
		}
	}
	if to-from > 2*strideBytes { // worth a call, not to allocate for what is gone
		size, err := file.Size()
		if err != nil {
			return partialRead{}, err
		}
		to = max(from, min(to, size))
	}
	got, err := readAt(file, from, to)
	if got.lostTo > 0 {
		j.readErrors.Add(1)
	}
	return got, err
}

// ReadErrors counts the reads that have failed with EIO, which shows as damage.
func (j *Journal) ReadErrors() uint64 { return j.readErrors.Load() }

func readAt(file disk.File, from, to int64) (partialRead, error) {
	got := partialRead{data: make([]byte, to-from)}
	for at, next := from, to; at < to; {
		part := got.data[at-from : next-from]
		switch n, err := file.ReadAt(part, at); {
		case err == nil:
			at = next
		case errors.Is(err, io.EOF):
			got.data = got.data[:at-from+int64(n)]
			return got, nil
		case !errors.Is(err, syscall.EIO):
			return partialRead{}, err
		case next <= pageEnd(at):
			clear(part)
			at, got.lostTo = next, next
		}
		next = min(to, pageEnd(at)) // after a failure, go on page by page
	}
	return got, nil
}

func pageStart(offset int64) int64 { return offset &^ (pageBytes - 1) }
func pageEnd(offset int64) int64   { return pageStart(offset) + pageBytes }

// patch writes over bytes that may be unreadable. Such a page must be written
// whole, or the kernel would try to read the rest of it.
func patch(file disk.File, data []byte, offset int64) error {
	end := offset + int64(len(data))
	from := pageStart(offset)
	around, err := readAt(file, from, pageEnd(end-1))
	if err != nil {
		return err
	}
	if around.lostTo > 0 {
		pages := make([]byte, max(end-from, int64(len(around.data))))
		copy(pages, around.data)
		copy(pages[offset-from:], data)
		data, offset = pages, from
	}
	_, err = file.WriteAt(data, offset)
	return err
}

// fileSize is 0 for a file that is gone.
func fileSize(dir disk.Dir, id fileID) (int64, error) {
	size, err := dir.Size(id.name())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return size, err
}

// openOrCreate returns a file whose name is stable. No file gets a byte before that,
// so an empty one may be left from a try whose sync of the directory failed.
func openOrCreate(dir disk.Dir, name string) (disk.File, error) {
	size, err := dir.Size(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = createEmpty(dir, name)
	}
	if err == nil && size == 0 {
		err = dir.Sync()
	}
	if err != nil {
		return nil, err
	}
	return dir.Open(name)
}

func createEmpty(dir disk.Dir, name string) error {
	file, err := dir.Create(name)
	if err != nil {
		return err
	}
	return file.Close()
}
