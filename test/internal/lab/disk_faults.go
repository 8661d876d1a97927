package lab

import (
	"os"
	"sync"
	"syscall"
)

// HangDisk makes every write to the node's disk wait until the function that it
// returns is called. A process that waits there cannot even be killed.
func (n *Node) HangDisk() (release func()) {
	n.t.Helper()
	n.network.note("hanging the disk of %s", n.Name)
	must(n.t, "hang the disk of "+n.Name, n.disk.control(freeze, 0))
	release = sync.OnceFunc(func() {
		n.network.note("releasing the disk of %s", n.Name)
		must(n.t, "release the disk of "+n.Name, n.disk.control(thaw, 0))
	})
	n.t.Cleanup(release)
	return release
}

// FillDisk takes all the free space on the node's disk, until the function that it returns is called.
func (n *Node) FillDisk() (free func()) {
	n.t.Helper()
	n.network.note("filling the disk of %s", n.Name)
	filler, err := os.CreateTemp(n.disk.path, "filler")
	must(n.t, "fill the disk of "+n.Name, err)
	defer filler.Close()
	for offset, step := int64(0), int64(1<<30); step >= 4096; {
		if syscall.Fallocate(int(filler.Fd()), 0, offset, step) == nil {
			offset += step
		} else {
			step /= 8
		}
	}
	return func() {
		dir, err := os.Open(n.disk.path)
		must(n.t, "open the disk of "+n.Name, err)
		defer dir.Close()
		must(n.t, "free the disk of "+n.Name, os.Remove(filler.Name()))
		must(n.t, "sync the disk of "+n.Name, dir.Sync()) // or a power cut would bring the filler back
	}
}

// FailDisk makes every read and write on the node's disk fail, while its processes run on.
// Only a power-off mends it.
func (n *Node) FailDisk() {
	n.t.Helper()
	n.network.note("failing the disk of %s", n.Name)
	must(n.t, "fail the disk of "+n.Name, n.disk.control(ext4Shutdown, noLogFlush))
}

// Wipe empties the data directory of a node that is not started, powering it on if need be.
func (n *Node) Wipe() {
	n.t.Helper()
	if n.daemon != nil {
		n.t.Fatalf("wipe %s: stop it first", n.Name)
	}
	n.PowerOn()
	n.network.note("wiping %s", n.Name)
	must(n.t, "wipe "+n.Name, os.RemoveAll(n.DataDir))
	n.makeDataDir()
}
