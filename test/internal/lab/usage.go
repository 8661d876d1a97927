package lab

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what the processes on a host have used.
type Usage struct {
	CPU time.Duration
	// ResidentBytes is the sum of theirs, so pages of a program that several run count several times.
	ResidentBytes int64
	// AnonymousBytes is the part that no file backs, which the kernel cannot take back.
	AnonymousBytes int64
	// ProgramBytes are the pages of files, of the process that has most. They are chiefly the program's.
	ProgramBytes int64
}

// Usage leaves out processes that have ended. Any goroutine may call it.
func (h *Host) Usage() (usage Usage) {
	for _, process := range h.processes() {
		stat, _ := process.Stat() // it may have ended
		status, _ := process.NewStatus()
		usage.CPU += time.Duration(stat.CPUTime() * float64(time.Second))
		usage.ResidentBytes += int64(status.VmRSS)
		usage.AnonymousBytes += int64(status.RssAnon)
		usage.ProgramBytes = max(usage.ProgramBytes, int64(status.RssFile))
	}
	return usage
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

// DropFromCache has the files in a directory read from the disk next time.
func DropFromCache(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // files come and go
		}
		if file, err := os.Open(path); err == nil {
			_ = file.Sync()
			_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
			_ = file.Close()
		}
		return nil
	})
}
