package alarm

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A disk that something else fills has two last resorts: the volume's reserve, and
// a ballast file that is given up for etcd and the checkpoint. With a low
// disk_free_limit they shrink, and with none they are gone.

// ReserveBytes is what the volume should keep allocated ahead.
func (w *Watcher) ReserveBytes() int64 { return int64(min(w.disk.limitBytes.Load()/4, 64<<20)) }

func ballastBytes(freeLimit uint64) uint64 { return min(freeLimit/2, 128<<20) }

// fullBelow is far enough under the limit that blocked publishers never take a disk there.
func fullBelow(freeLimit uint64) uint64 { return min(freeLimit/8, 32<<20) }

// Full reports whether the disk has filled up, and has not had room for the limit and the ballast since.
func (w *Watcher) Full() bool { return w.full.Load() }

// TendBallast should be called every Interval, by one goroutine. It hangs if the disk does.
func (w *Watcher) TendBallast() error {
	free, err := freeBytes(w.dataDir)
	if err != nil {
		return err
	}
	limit, path := w.disk.limitBytes.Load(), filepath.Join(w.dataDir, "ballast")
	switch size := ballastBytes(limit); {
	case free < fullBelow(limit):
		w.full.Store(true)
		w.hasBallast = false
		if err := os.Truncate(path, 0); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	case !w.hasBallast && free >= limit+size:
		defer w.full.Store(false)
		w.hasBallast = true // it is not tried again on a file system that cannot allocate ahead
		return allocate(path, int64(size))
	case !w.hasBallast:
		// An empty ballast tells a node that has restarted that its disk had filled up.
		if file, err := os.Stat(path); err == nil && file.Size() == 0 {
			w.full.Store(true)
		}
	}
	return nil
}

func allocate(path string, bytes int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err = file.Truncate(bytes); err == nil && bytes > 0 {
		err = os.NewSyscallError("fallocate", unix.Fallocate(int(file.Fd()), 0, 0, bytes))
	}
	return errors.Join(err, file.Close())
}

func freeBytes(path string) (uint64, error) {
	var space unix.Statfs_t
	err := unix.Statfs(path, &space)
	return space.Bavail * uint64(space.Frsize), os.NewSyscallError("statfs", err)
}
