package disktest

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"syscall"
)

const (
	// sectorBytes is small so that small blocks get torn too.
	sectorBytes = 32
	pageBytes   = 4096
)

type file struct {
	dir          *Dir
	data, stable []byte
	// dirty is what the next Sync will write.
	dirty []extent
	// spoilt has the start of each page that cannot be read.
	spoilt []int
}

type extent struct{ from, to int }

func (f *file) afterPowerLoss(random *rand.Rand) []byte {
	if bytes.Equal(f.data, f.stable) {
		return slices.Clone(f.data)
	}
	data := make([]byte, len(either(random, f.data, f.stable)))
	copy(data, f.stable)
	keepsOneIn := 1 + random.IntN(3)
	for at := 0; at < min(len(data), len(f.data)); at += sectorBytes {
		if random.IntN(keepsOneIn) == 0 {
			copy(data[at:min(at+sectorBytes, len(data))], f.data[at:])
		}
	}
	return data
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	from := min(int(offset), len(f.data))
	if f.touchesSpoilt(from, min(from+len(p), len(f.data))) {
		return 0, syscall.EIO
	}
	n := copy(p, f.data[from:])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) touchesSpoilt(from, to int) bool {
	return slices.ContainsFunc(f.spoilt, func(page int) bool { return max(from, page) < min(to, page+pageBytes) })
}

// WriteAt heals a spoilt page that it covers. To write part of one it would have to read it.
func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	from, to := int(offset), int(offset)+len(p)
	if !f.dir.hasRoom(to - len(f.data)) {
		return 0, syscall.ENOSPC
	}
	f.spoilt = slices.DeleteFunc(f.spoilt, func(page int) bool { return from <= page && min(page+pageBytes, len(f.data)) <= to })
	if f.touchesSpoilt(from, to) {
		return 0, syscall.EIO
	}
	return len(p), f.dir.change(func() {
		f.data = grown(f.data, to)
		copy(f.data[from:], p)
		f.dirty = append(f.dirty, extent{from, to})
	})
}

func (f *file) WriteParts(parts [][]byte, offset int64) error {
	_, err := f.WriteAt(slices.Concat(parts...), offset)
	return err
}

func (f *file) Allocate(size int64) error {
	if !f.dir.hasRoom(int(size) - len(f.data)) {
		return syscall.ENOSPC
	}
	return f.dir.change(func() { f.data = grown(f.data, int(size)) })
}

// Sync does not try again what a failed Sync has dropped, just as Linux does not.
func (f *file) Sync() error {
	dirty := f.dirty
	f.dirty = f.dirty[:0]
	return f.dir.change(func() {
		f.stable = grown(f.stable, len(f.data))
		for _, e := range dirty {
			copy(f.stable[e.from:e.to], f.data[e.from:])
		}
	})
}

// Evict loses what a failed Sync has left only in the page cache.
func (f *file) Evict(offset, length int64) error {
	from, to := min(int(offset), len(f.data)), min(int(offset+length), len(f.data))
	onDisk := make([]byte, to-from)
	copy(onDisk, f.stable[min(from, len(f.stable)):])
	for _, e := range f.dirty {
		if start, end := max(e.from, from), min(e.to, to); start < end {
			copy(onDisk[start-from:], f.data[start:end])
		}
	}
	copy(f.data[from:], onDisk)
	return nil
}

func (f *file) Size() (int64, error) { return int64(len(f.data)), nil }
func (f *file) Close() error         { return nil }

func grown(data []byte, size int) []byte {
	return append(data, make([]byte, max(0, size-len(data)))...)
}
