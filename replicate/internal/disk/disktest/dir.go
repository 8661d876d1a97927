// Package disktest is a directory in memory that can fail, fill up, rot and
// lose power.
package disktest

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"

	"github.com/warrenmq/warren/replicate/internal/disk"
)

// ErrInjected is what a Dir returns once its operations have run out.
var ErrInjected = errors.New("injected disk failure")

// Dir is a disk.Dir for one goroutine.
type Dir struct {
	names, stableNames map[string]*file
	// changesLeft counts down to the failure. It is negative when none is planned.
	changesLeft int
	// limit is the most that the files may hold, or negative.
	limit int64
}

// New returns an empty Dir.
func New() *Dir {
	return &Dir{names: map[string]*file{}, stableNames: map[string]*file{}, changesLeft: -1, limit: -1}
}

// FailAfter lets so many more changes and syncs succeed, and fails the rest.
// A negative count mends the disk.
func (d *Dir) FailAfter(changes int) { d.changesLeft = changes }

// AfterPowerLoss returns what a reboot would find: all that was synced, and a
// random share of the rest, sector by sector and name by name.
func (d *Dir) AfterPowerLoss(random *rand.Rand) *Dir {
	after := New()
	after.limit = d.limit
	names := maps.Clone(d.stableNames)
	maps.Copy(names, d.names)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if survivor := either(random, d.names[name], d.stableNames[name]); survivor != nil {
			data := survivor.afterPowerLoss(random)
			after.names[name] = &file{dir: after, data: data, stable: slices.Clone(data), spoilt: slices.Clone(survivor.spoilt)}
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

func (d *Dir) Size(name string) (int64, error) {
	if f := d.names[name]; f != nil {
		return f.Size()
	}
	return 0, fs.ErrNotExist
}

func (d *Dir) Open(name string) (disk.File, error) {
	if f := d.names[name]; f != nil {
		return f, nil
	}
	return nil, fs.ErrNotExist
}

func (d *Dir) Create(name string) (disk.File, error) {
	if !d.hasRoom(1) {
		return nil, syscall.ENOSPC
	}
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
