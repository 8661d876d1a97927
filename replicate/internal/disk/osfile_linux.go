package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// maxParts is the kernel's IOV_MAX.
const maxParts = 1024

type osFile struct {
	*os.File
	durable bool
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// WriteParts uses up parts.
func (f osFile) WriteParts(parts [][]byte, offset int64) error {
	for len(parts) > 0 {
		var written int
		if err := f.call("pwritev", func(fd int) (err error) {
			written, err = unix.Pwritev(fd, parts[:min(len(parts), maxParts)], offset)
			return err
		}); err != nil {
			return err
		}
		offset += int64(written)
		for len(parts) > 0 && written >= len(parts[0]) {
			written, parts = written-len(parts[0]), parts[1:]
		}
		if written > 0 {
			parts[0] = parts[0][written:]
		}
	}
	return nil
}

func (f osFile) Allocate(size int64) error {
	from, err := f.Size()
	if err != nil || from >= size {
		return err
	}
	err = f.call("fallocate", func(fd int) error { return unix.Fallocate(fd, 0, from, size-from) })
	if errors.Is(err, unix.EOPNOTSUPP) { // as on ext3 and NFS 3
		_, err = f.WriteAt(make([]byte, size-from), from)
	}
	return err
}

// Evict widens the range, because the kernel keeps a page that is only partly in it.
func (f osFile) Evict(offset, length int64) error {
	const largestPageBytes = 2 << 20
	from, to := offset&^(largestPageBytes-1), (offset+length)|(largestPageBytes-1)+1
	return f.call("fadvise", func(fd int) error { return unix.Fadvise(fd, from, to-from, unix.FADV_DONTNEED) })
}

// Sync is fdatasync, which covers the size but spares the journal the times.
func (f osFile) Sync() error {
	if !f.durable {
		return nil
	}
	return f.call("fdatasync", unix.Fdatasync)
}

func (f osFile) call(name string, systemCall func(fd int) error) error {
	for {
		switch err := systemCall(int(f.Fd())); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: name, Path: f.Name(), Err: err}
		}
	}
}
