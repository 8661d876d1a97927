package lab

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

const sanBytes = 512 << 20

// SAN is one image with a loop device for each node. As on separate hosts, each
// device has a cache of its own, and nothing keeps two from being mounted at once.
type SAN struct {
	t     testing.TB
	image *os.File
}

// NewSAN gives every node a blank shared disk, for its next Start.
func NewSAN(c *Cluster) *SAN {
	t := c.t
	t.Helper()
	needProgram(t, "wipefs", "util-linux")
	image, err := os.Create(filepath.Join(t.TempDir(), "san.img"))
	must(t, "make the SAN's image", err)
	t.Cleanup(func() { _ = image.Close() })
	must(t, "size the SAN's image", image.Truncate(sanBytes))
	for _, n := range c.Nodes {
		// The device stays open, as udev or multipath would have it, so the kernel never drops its cache unasked.
		lun := &disk{path: filepath.Join(n.DataDir, "shared")}
		must(t, "attach the SAN to "+n.Name, retry(func() error { return lun.attach(image) }))
		t.Cleanup(func() { _ = lun.device.Close() })
		n.lun = lun
		n.Configure(func(c Config) {
			c.Set("shared_disk", Config{"device": lun.device.Name(), "mount_options": []string{"noinit_itable"}})
			c.Set("disk_free_limit", "32MiB")
		})
	}
	return &SAN{t: t, image: image}
}

// MakeForeign puts somebody else's file system on the disk.
func (s *SAN) MakeForeign() {
	s.t.Helper()
	output, err := exec.Command("mkfs.ext4", "-q", "-E", "lazy_journal_init=1", s.image.Name()).CombinedOutput()
	must(s.t, "mkfs.ext4: "+string(output), err)
}

// Snapshot copies the disk, and returns a function that puts the copy back. No node may have it mounted at either time.
func (s *SAN) Snapshot() (restore func()) {
	s.t.Helper()
	kept := filepath.Join(s.t.TempDir(), "snapshot.img")
	copyImage := func(from, to string) {
		output, err := exec.Command("cp", "--sparse=always", from, to).CombinedOutput()
		must(s.t, "copy the SAN's image: "+string(output), err)
	}
	copyImage(s.image.Name(), kept)
	return func() { copyImage(kept, s.image.Name()) }
}

// CacheSAN reads the start of the disk through the node's cache, where it goes stale.
func (n *Node) CacheSAN() {
	n.t.Helper()
	_, err := io.Copy(io.Discard, io.NewSectionReader(n.lun.device, 0, 32<<20))
	must(n.t, "read the SAN on "+n.Name, err)
}

// MountsSAN asks the kernel whether the node has the shared disk mounted.
func (n *Node) MountsSAN() bool {
	_, err := os.Stat(filepath.Join("/sys/fs/ext4", filepath.Base(n.lun.device.Name())))
	return err == nil
}

// HangSAN makes the active's writes to the shared disk wait until the function that it returns is called.
func (n *Node) HangSAN() (release func()) {
	n.t.Helper()
	n.network.note("hanging the shared disk on %s", n.Name)
	root, err := os.Open(n.lun.path) // since the daemon may remove its link meanwhile
	must(n.t, "open the shared disk on "+n.Name, err)
	must(n.t, "hang the shared disk on "+n.Name, controlLoop(root, freeze, 0))
	release = sync.OnceFunc(func() {
		must(n.t, "release the shared disk on "+n.Name, errors.Join(controlLoop(root, thaw, 0), root.Close()))
	})
	n.t.Cleanup(release)
	return release
}

// cutSAN drops the writes that a stopped daemon has not synced, if it has the shared disk mounted.
func (n *Node) cutSAN() {
	if n.lun == nil || n.daemon == nil {
		return
	}
	if err := n.lun.control(ext4Shutdown, noLogFlush); !errors.Is(err, unix.ENOENT) {
		must(n.t, "cut the shared disk off "+n.Name, err)
	}
}
