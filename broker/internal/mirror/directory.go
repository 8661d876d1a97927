package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/warrenmq/warren/broker/internal/store"
)

// directory holds each copy under its volume's id, in 16 hexadecimal digits.
type directory string

const (
	// forcedFile has the epoch in which home was last forced, as of the last clearing up.
	forcedFile = "forced-at"
	// trashDir takes a copy in one step, so that no half of one is ever opened.
	trashDir = "trash"
)

func nameOf(id store.VolumeID) string { return fmt.Sprintf("%016x", uint64(id)) }

func (d directory) path(name string) string { return filepath.Join(string(d), name) }

func (d directory) volumes() (ids []store.VolumeID, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if id, err := strconv.ParseUint(entry.Name(), 16, 64); err == nil && nameOf(store.VolumeID(id)) == entry.Name() {
			ids = append(ids, store.VolumeID(id))
		}
	}
	return ids, err
}

// create makes the directory durable, since the copies in it are to be. It syncs the parent even if the
// directory exists: whoever made it may have failed or crashed before its own sync, or may not have reached it yet.
func (d directory) create() error {
	if err := os.Mkdir(string(d), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(string(d)))
}

// syncDir is a variable so that a test can make it fail.
var syncDir = func(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (d directory) remove(id store.VolumeID) error {
	return Discard(d.path(nameOf(id)), d.path(trashDir))
}

// Discard removes a volume by way of another name, which is free for that.
func Discard(volume, trash string) error {
	if err := errors.Join(os.RemoveAll(trash), os.Rename(volume, trash)); err != nil {
		return err
	}
	return os.RemoveAll(trash)
}

// setAside puts a whole copy where a volume puts its displaced tails.
func (d directory) setAside(id store.VolumeID, forcedAt uint64) (string, error) {
	volume := d.path(nameOf(id))
	aside := filepath.Join(volume+".aside", fmt.Sprint("unlisted-in-epoch-", forcedAt))
	if err := os.MkdirAll(filepath.Dir(aside), 0o700); err != nil {
		return "", err
	}
	for i, first := 2, aside; exists(aside); i++ {
		aside = fmt.Sprint(first, ".", i)
	}
	return aside, os.Rename(volume, aside)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (d directory) asides() []string {
	found, _ := fs.Glob(os.DirFS(string(d)), "*.aside/*")
	for i, name := range found {
		found[i] = d.path(name)
	}
	return found
}

// forcedAt is zero if the file is missing or torn, which errs on the side of keeping.
func (d directory) forcedAt() uint64 {
	text, _ := os.ReadFile(d.path(forcedFile))
	epoch, _ := strconv.ParseUint(string(text), 10, 64)
	return epoch
}

func (d directory) saveForcedAt(epoch uint64) error {
	if err := d.create(); err != nil {
		return err
	}
	return os.WriteFile(d.path(forcedFile), strconv.AppendUint(nil, epoch, 10), 0o600)
}
