package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	diskName     = "disk-id"
	setAsideName = "set-aside"
)

// identifyDisk gives a new id to a volume directory that has lost its copy:
// without that, this is not the disk that the in-sync set means.
func (d *Dir) identifyDisk() (string, error) {
	if err := os.MkdirAll(d.Volume(), 0o700); err != nil {
		return "", err
	}
	if id, err := d.storedDisk(); id != "" || err != nil {
		return id, err
	}
	if err := d.setDependantsAside(time.Now()); err != nil {
		return "", err
	}
	// A volume that is there all the same names its disk, and will refuse this one.
	id := rand.Text()
	return id, errors.Join(storeTwice(filepath.Join(d.Volume(), diskName), id), syncDir(d.path))
}

// setDependantsAside moves the volumes that carry the id of a disk which is no more, and so would never open again.
func (d *Dir) setDependantsAside(now time.Time) error {
	for _, dir := range []string{d.Queues(), d.Spool()} {
		entries, err := os.ReadDir(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
		case dir == d.Queues() && !slices.ContainsFunc(entries, fs.DirEntry.IsDir):
			err = os.RemoveAll(dir)
		default:
			_, err = d.moveAside(dir, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Dir) moveAside(dir string, now time.Time) (aside string, err error) {
	parent := filepath.Join(d.path, setAsideName)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	aside = filepath.Join(parent, filepath.Base(dir)+"-"+now.UTC().Format("20060102T150405.000Z"))
	if err := syncDir(d.path); err != nil {
		return "", err
	}
	if err := os.Rename(dir, aside); err != nil {
		return "", err
	}
	return aside, errors.Join(syncDir(parent), syncDir(d.path))
}

// storedDisk is empty if there is no id, or if the id has outlived its copy.
func (d *Dir) storedDisk() (string, error) {
	id, err := loadEither[string](filepath.Join(d.Volume(), diskName))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil || id != d.Identity().UsedDisk {
		return id, err
	}
	files, err := os.ReadDir(d.Volume())
	if !slices.ContainsFunc(files, func(file fs.DirEntry) bool {
		return strings.HasPrefix(file.Name(), "state.") || filepath.Ext(file.Name()) == ".segment"
	}) {
		return "", err
	}
	return id, err
}

// CheckDisk fails if the volume's directory is no longer the one that Open found.
func (d *Dir) CheckDisk() error {
	id, err := d.storedDisk()
	if err == nil && id != d.Identity().Disk {
		return fmt.Errorf("%s was removed or replaced while warrend ran; start warrend again", d.Volume())
	}
	return err
}

// UseDisk must be called once the volume has been opened, before it takes a block.
func (d *Dir) UseDisk() error {
	if id := d.Identity(); id.UsedDisk == id.Disk {
		return nil
	}
	return d.Update(func(id *Identity) { id.UsedDisk = id.Disk })
}

// Reset moves the closed volume to a directory of its own, and the mirrored queues' to another, and only
// then makes the node blank. A crash between the two leaves an empty disk of the old cluster.
func (d *Dir) Reset(now time.Time) (aside string, err error) {
	if aside, err = d.moveAside(d.Volume(), now); err != nil {
		return "", err
	}
	disk, err := d.identifyDisk()
	if err != nil {
		return "", err
	}
	return aside, d.Update(func(id *Identity) { *id = Identity{Node: id.Node, Disk: disk} })
}

// SetAside lists the given tails and the volumes that were moved aside, but for
// those that an operator has removed.
func (d *Dir) SetAside(tails []string) []string {
	dirs := slices.DeleteFunc(slices.Clone(tails), func(tail string) bool { return !exists(tail) })
	entries, _ := os.ReadDir(filepath.Join(d.path, setAsideName)) // most nodes have none
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(d.path, setAsideName, entry.Name()))
	}
	return dirs
}
