package replicate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/disk"
)

// asideDir holds the tails that forced takeovers have displaced, each in a
// directory of its own. Nothing in it is ever removed.
type asideDir string

func asideOf(volumeDir string) asideDir { return asideDir(filepath.Clean(volumeDir) + ".aside") }

func (d asideDir) list() (tails []string, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		tails = append(tails, filepath.Join(string(d), entry.Name()))
	}
	return tails, err
}

// add fills a draft outside the directory, and moves it in when it is whole. An
// older draft can go, since its blocks are not cut from the volume until then.
func (d asideDir) add(name string, fill func(disk.Dir) error) (tail string, err error) {
	draftPath := string(d) + "-draft"
	if err := os.RemoveAll(draftPath); err != nil {
		return "", err
	}
	draft, err := disk.Durable(draftPath)
	if err != nil {
		return "", err
	}
	if err := fill(draft); err != nil {
		return "", errors.Join(err, os.RemoveAll(draftPath))
	}

	parent, err := disk.Durable(string(d))
	if err != nil {
		return "", err
	}
	taken, err := d.list()
	if err != nil {
		return "", err
	}
	tail = parent.Path(name)
	for i := 2; slices.Contains(taken, tail); i++ {
		tail = parent.Path(fmt.Sprintf("%s.%d", name, i))
	}
	if err := os.Rename(draftPath, tail); err != nil {
		return "", err
	}
	return tail, parent.Sync()
}

func (v *Volume) keepAside(name string, fill func(disk.Dir) error) error {
	tail, err := v.aside.add(name, fill)
	if err != nil {
		return fmt.Errorf("set blocks aside in %s: %w", v.aside, err)
	}
	v.log.Warn("blocks that a forced takeover has displaced are set aside, and may hold confirmed messages", "directory", tail)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tails = append(v.tails, tail)
	return nil
}
