package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Shared is the layout of a shared disk, which a link in the data directory leads to while it is mounted.
type Shared struct{ path string }

// SharedIn takes the data directory's path.
func SharedIn(dataDir string) Shared { return Shared{filepath.Join(dataDir, "shared")} }

// Path is the link. Volume and Checkpoint are as in a data directory.
func (s Shared) Path() string       { return s.path }
func (s Shared) Volume() string     { return filepath.Join(s.path, "home") }
func (s Shared) Checkpoint() string { return filepath.Join(s.path, "checkpoint") }

// Probe and HasRoom are as for a Dir.
func (s Shared) Probe() error              { return probe(s.path) }
func (s Shared) HasRoom(bytes uint64) bool { return hasRoom(s.path, bytes) }

const leftName = "left"

// MarkLeft keeps a node that has missed the move to replication from serving the old messages.
func (s Shared) MarkLeft(epoch uint64) error { return store(filepath.Join(s.path, leftName), epoch) }

// CheckNotLeft fails after MarkLeft.
func (s Shared) CheckNotLeft() error {
	epoch, err := load[uint64](filepath.Join(s.path, leftName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf("the cluster left the shared disk after epoch %d, and its later messages are on the nodes' own; "+
		"start one of those nodes or, if all are lost, mount the disk by hand and remove the file %s", epoch, leftName)
}

// EmptyVolume removes the closed copy of a node whose cluster is on a shared disk, and keeps its id.
func (d *Dir) EmptyVolume() error {
	if err := d.Update(func(id *Identity) { id.UsedDisk = "" }); err != nil {
		return err
	}
	files, err := os.ReadDir(d.Volume())
	if err != nil {
		return err
	}
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), diskName) {
			if err := os.RemoveAll(filepath.Join(d.Volume(), file.Name())); err != nil {
				return err
			}
		}
	}
	return syncDir(d.Volume())
}
