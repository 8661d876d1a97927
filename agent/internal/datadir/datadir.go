// Package datadir owns a node's data directory: its lock, its layout, and the
// identity that makes it one disk of one cluster.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

const identityName = "identity.json"

// ErrInUse means that another process holds the directory.
var ErrInUse = errors.New("another warrend is using it")

// Identity is what a data directory remembers about itself.
type Identity struct {
	Node string `json:"node"`
	// Disk is kept beside the volume, so that the two are lost and restored together.
	Disk string `json:"-"`
	// UsedDisk is the last disk whose volume was opened. If that volume is gone, so is the disk.
	UsedDisk string `json:"used_disk,omitempty"`
	// Charter is nil while the directory is blank.
	Charter *gossip.Charter `json:"charter,omitempty"`
	// Roster is the newest that the node knows under that charter, and that lists it.
	Roster *gossip.Roster `json:"roster,omitempty"`
	// Configured is what the file last said, for a lone node to notice an edit.
	Configured *gossip.Roster `json:"configured,omitempty"`
	// Forgotten is set once the node has been taken out of its cluster.
	Forgotten bool `json:"forgotten,omitempty"`
	// Settings are those that etcd's membership was built from, by config key.
	Settings map[string]string `json:"settings,omitempty"`
	// HadEtcd tells a member whose data was lost from one that has not run yet.
	HadEtcd bool `json:"had_etcd"`
	// Halted is the doubt for which the node does nothing more under this charter.
	Halted string `json:"halted,omitempty"`
	// Superseded is a later generation that the node has heard of.
	Superseded *gossip.Generation `json:"superseded,omitempty"`
}

// Dir is a locked data directory.
type Dir struct {
	path string
	lock *flock.Flock

	mu       sync.Mutex
	identity Identity
}

// Open locks the directory at path. A new one is made for the given node.
func Open(path, node string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	d := &Dir{path: path, lock: flock.New(filepath.Join(path, "lock"))}
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrInUse
	}
	err := d.identify(node)
	if err == nil {
		d.identity.Disk, err = d.identifyDisk()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	removeDrafts(path)
	return d, nil
}

func (d *Dir) identify(node string) error {
	stored, err := loadEither[Identity](filepath.Join(d.path, identityName))
	if errors.Is(err, fs.ErrNotExist) {
		if exists(d.Volume()) || exists(d.Etcd()) {
			return fmt.Errorf("it holds data, but %s is missing", identityName)
		}
		if err := syncDir(filepath.Dir(d.path)); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
		return d.Update(func(id *Identity) { *id = Identity{Node: node} })
	} else if err != nil {
		return err
	}

	if d.identity = stored; stored.Charter == nil && stored.Node != node {
		return d.Update(func(id *Identity) { id.Node = node })
	}
	return nil
}

// HasRoom reports whether so many bytes are known to be free.
func (d *Dir) HasRoom(bytes uint64) bool { return hasRoom(d.path, bytes) }

func hasRoom(path string, bytes uint64) bool {
	var space syscall.Statfs_t
	return syscall.Statfs(path, &space) == nil && space.Bavail*uint64(space.Frsize) >= bytes
}

// Identity returns the stored identity.
func (d *Dir) Identity() Identity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity
}

// Update changes the identity on stable storage.
func (d *Dir) Update(change func(*Identity)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := d.identity
	change(&next)
	if err := storeTwice(filepath.Join(d.path, identityName), next); err != nil {
		return err
	}
	d.identity = next
	return nil
}

// Probe rewrites one byte and syncs it, which takes as long as the disk does.
func (d *Dir) Probe() error { return probe(d.path) }

func probe(dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, "probe"), os.O_WRONLY|os.O_CREATE|syscall.O_DSYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write([]byte{'\n'})
	return errors.Join(err, file.Close())
}

// Volume, Queues, Spool, Scratch, Checkpoint and Etcd are the directories of the node's parts.
func (d *Dir) Volume() string     { return filepath.Join(d.path, "home") }
func (d *Dir) Queues() string     { return filepath.Join(d.path, "queues") }
func (d *Dir) Spool() string      { return filepath.Join(d.path, "spool") }
func (d *Dir) Scratch() string    { return filepath.Join(d.path, "scratch") }
func (d *Dir) Checkpoint() string { return filepath.Join(d.path, "checkpoint") }
func (d *Dir) Etcd() string       { return filepath.Join(d.path, "etcd") }

// Close unlocks the directory.
func (d *Dir) Close() error { return d.lock.Close() }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
