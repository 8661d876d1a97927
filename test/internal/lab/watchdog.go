package lab

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Watchdog stands in for a node's /dev/watchdog. It is a file in a FUSE mount
// that answers the driver's ioctls, and cuts the node's power when it runs out.
type Watchdog struct {
	Path string

	power *Switch

	mu        sync.Mutex
	timeout   time.Duration
	countdown *time.Timer // nil unless armed
}

// NewWatchdog makes one that lasts as long as the test.
func NewWatchdog(s *Switch) *Watchdog {
	t := s.node.t
	t.Helper()
	if _, err := os.Stat("/dev/fuse"); err != nil {
		t.Skipf("the lab's watchdog needs FUSE: %v", err)
	}
	dir, root := t.TempDir(), new(fs.Inode)
	w := &Watchdog{Path: filepath.Join(dir, "watchdog"), power: s, timeout: time.Minute}
	server, err := fs.Mount(dir, root, &fs.Options{
		MountOptions: fuse.MountOptions{DirectMountStrict: true},
		OnAdd: func(ctx context.Context) {
			root.AddChild("watchdog", root.NewPersistentInode(ctx, &watchdogNode{device: w}, fs.StableAttr{}), false)
		},
	})
	must(t, "mount the watchdog", err)
	t.Cleanup(func() {
		w.set(false)
		if s.node.daemon != nil {
			s.node.reap() // which may have it open
		}
		w.set(false)
		must(t, "unmount the watchdog", retry(server.Unmount))
	})
	return w
}

// Armed reports whether it is counting down.
func (w *Watchdog) Armed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.countdown != nil
}

// set starts the countdown afresh, or ends it.
func (w *Watchdog) set(armed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.countdown != nil {
		w.countdown.Stop()
	}
	if w.countdown = nil; armed {
		w.countdown = time.AfterFunc(w.timeout, func() {
			w.power.cut("its watchdog")
			w.set(false)
		})
	}
}

type watchdogNode struct {
	fs.Inode
	device *Watchdog
}

func (n *watchdogNode) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	n.device.set(true)
	return &watchdogFile{Watchdog: n.device}, fuse.FOPEN_DIRECT_IO, 0
}

type watchdogFile struct {
	*Watchdog
	// magic is set while the last write held a V.
	magic bool
}

func (f *watchdogFile) Write(_ context.Context, data []byte, _ int64) (uint32, syscall.Errno) {
	f.set(true)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.magic = bytes.ContainsRune(data, 'V')
	return uint32(len(data)), 0
}

// Flush is a close.
func (f *watchdogFile) Flush(context.Context) syscall.Errno {
	f.mu.Lock()
	magic := f.magic
	f.magic = false
	f.mu.Unlock()
	if magic {
		f.set(false)
	}
	return 0
}

func (f *watchdogFile) Ioctl(_ context.Context, command uint32, _ uint64, input, output []byte) (int32, syscall.Errno) {
	if command == unix.WDIOC_SETTIMEOUT {
		defer f.set(true)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch command {
	case unix.WDIOC_GETSUPPORT:
		binary.NativeEndian.PutUint32(output, unix.WDIOF_SETTIMEOUT|unix.WDIOF_MAGICCLOSE|unix.WDIOF_KEEPALIVEPING)
	case unix.WDIOC_SETTIMEOUT:
		f.timeout = time.Duration(binary.NativeEndian.Uint32(input)) * time.Second
		fallthrough
	case unix.WDIOC_GETTIMEOUT:
		binary.NativeEndian.PutUint32(output, uint32(f.timeout/time.Second))
	default:
		return 0, syscall.ENOTTY
	}
	return 0, 0
}
