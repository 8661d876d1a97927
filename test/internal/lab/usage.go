package lab

import (
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// ResidentBytes adds up the resident memory of a daemon and its children, each
// of which counts the pages of the program that they share. Any goroutine may call it.
func (n *Node) ResidentBytes() (total int64) {
	daemon := int(n.lastPID.Load())
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && stat.PGRP == daemon {
			total += int64(stat.ResidentMemory())
		}
	}
	return total
}

// DiskUse returns the bytes that the file system has allocated to a part of the data directory, or with "" to all of it.
func (n *Node) DiskUse(part string) (bytes int64) {
	_ = filepath.WalkDir(filepath.Join(n.DataDir, part), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // files come and go
		}
		if info, err := entry.Info(); err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return bytes
}

// ForgetCache has the disk of a node that is powered off read from the machine's own disk next time.
func (n *Node) ForgetCache() {
	n.t.Helper()
	must(n.t, "sync the image", n.disk.image.Sync())
	must(n.t, "drop the image from the cache", unix.Fadvise(int(n.disk.image.Fd()), 0, 0, unix.FADV_DONTNEED))
}
