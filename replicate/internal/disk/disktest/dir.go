// Package disktest is a directory in memory that can fail and lose power.
package disktest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/disk"
)

// sectorBytes is small so that small blocks get torn too.
const sectorBytes = 32

// ErrInjected is what a Dir returns once its operations have run out.
var ErrInjected = errors.New("injected disk failure")

// Dir is a disk.Dir for one goroutine.
type Dir struct {
	names, stableNames map[string]*file
	// changesLeft counts down to the failure. It is negative when none is planned.
	changesLeft int
}

// New returns an empty Dir.
func New() *Dir {
	return &Dir{names: map[string]*file{}, stableNames: map[string]*file{}, changesLeft: -1}
}

// FailAfter lets so many more changes and syncs succeed, and fails the rest.
// A negative count mends the disk.
func (d *Dir) FailAfter(changes int) { d.changesLeft = changes }

// AfterPowerLoss returns what a reboot would find: all that was synced, and a
// random share of the rest, sector by sector and name by name.
func (d *Dir) AfterPowerLoss(random *rand.Rand) *Dir {
	after := New()
	names := maps.Clone(d.stableNames)
	maps.Copy(names, d.names)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if survivor := either(random, d.names[name], d.stableNames[name]); survivor != nil {
			data := survivor.afterPowerLoss(random)
			after.names[name] = &file{dir: after, data: data, stable: slices.Clone(data), clean: len(data)}
		}
	}
	after.stableNames = maps.Clone(after.names)
	return after
}

func either[T any](random *rand.Rand, a, b T) T {
	if random.IntN(2) == 0 {
		return a
	}
	return b
}

func (d *Dir) change(apply func()) error {
	if d.changesLeft == 0 {
		return ErrInjected
	}
	d.changesLeft--
	apply()
	return nil
}

func (d *Dir) Path(name string) string { return name }

func (d *Dir) List() ([]string, error) { return slices.Sorted(maps.Keys(d.names)), nil }

func (d *Dir) Open(name string) (disk.File, error) {
	if f := d.names[name]; f != nil {
		return f, nil
	}
	return nil, fs.ErrNotExist
}

func (d *Dir) Create(name string) (disk.File, error) {
	f := &file{dir: d}
	return f, d.change(func() { d.names[name] = f })
}

func (d *Dir) Rename(from, to string) error {
	return d.change(func() {
		d.names[to] = d.names[from]
		delete(d.names, from)
	})
}

func (d *Dir) Remove(name string) error { return d.change(func() { delete(d.names, name) }) }

func (d *Dir) Sync() error { return d.change(func() { d.stableNames = maps.Clone(d.names) }) }

type file struct {
	dir          *Dir
	data, stable []byte
	// clean is how many of the first bytes the next Sync will take for written.
	clean int
}

func (f *file) afterPowerLoss(random *rand.Rand) []byte {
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
	n := copy(p, f.data[min(int(offset), len(f.data)):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	return len(p), f.dir.change(func() {
		f.data = resized(f.data, max(len(f.data), int(offset)+len(p)))
		copy(f.data[offset:], p)
		f.clean = min(f.clean, int(offset))
	})
}

func (f *file) Truncate(size int64) error {
	return f.dir.change(func() { f.data, f.clean = resized(f.data, int(size)), min(f.clean, int(size)) })
}

// Sync does not try again what a failed Sync has dropped, just as Linux does not.
func (f *file) Sync() error {
	from := f.clean
	f.clean = len(f.data)
	return f.dir.change(func() {
		f.stable = resized(f.stable, len(f.data))
		copy(f.stable[from:], f.data[from:])
	})
}

func (f *file) Size() (int64, error) { return int64(len(f.data)), nil }
func (f *file) Close() error         { return nil }

func resized(data []byte, size int) []byte {
	return append(data, make([]byte, max(0, size-len(data)))...)[:size]
}
