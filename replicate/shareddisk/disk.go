// Package shareddisk mounts a block device that several nodes can reach: a SAN
// volume, or a DRBD resource. Whether this node may mount it is not its concern.
//
// The file system is ext4, and its UUID names the cluster, so another's disk is
// told apart before a mount has replayed its journal.
//
// It is attached to no directory. Config.Link is a symbolic link to this process's
// descriptor of the mount, so no mount namespace can inherit the mount, and it ends with the process.
package shareddisk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

const retryInterval = 20 * time.Millisecond

// Config describes a shared disk as one node has it.
type Config struct {
	Device string
	// DRBD is the device's resource, or empty for a SAN.
	DRBD string
	// MountOptions are ext4's, each a name or name=value.
	MountOptions []string
	// Link leads to the file system while it is mounted.
	Link string
}

// Disk is safe for concurrent use. Each method returns once its context ends, even if the device hangs.
type Disk struct {
	cfg  Config
	drbd *resource // nil for a SAN
	// changing and probing each hold a token while such a call is under way, even one that was given up on.
	changing, probing chan struct{}

	// root is nil unless the disk is mounted. mounted is its device, until that is known to be free again.
	root    *os.File
	mounted string
}

// New touches nothing.
func New(cfg Config) *Disk {
	d := &Disk{cfg: cfg, changing: make(chan struct{}, 1), probing: make(chan struct{}, 1)}
	if cfg.DRBD != "" {
		d.drbd = &resource{name: cfg.DRBD, run: run, minor: func() (int, error) { return drbdMinor(cfg.Device) }, holdsOtherData: d.holdsOtherData}
	}
	return d
}

// CheckHost says what this host lacks. A device that is absent may yet appear, and is left to Probe.
func (d *Disk) CheckHost() error {
	if info, err := os.Stat(d.cfg.Device); err == nil && info.Mode().Type() != os.ModeDevice {
		return fmt.Errorf("%s is not a block device", d.cfg.Device)
	}
	if d.drbd == nil {
		return d.refuseDRBD()
	}
	for _, name := range []string{"drbdadm", "drbdsetup"} {
		if _, err := exec.LookPath(program(name)); err != nil {
			return fmt.Errorf("there is no %s; install drbd-utils", name)
		}
	}
	return nil
}

// refuseDRBD is for a SAN. DRBD 9 would promote itself at the mount, however stale it was.
func (d *Disk) refuseDRBD() error {
	if _, err := drbdMinor(d.cfg.Device); err == nil {
		return fmt.Errorf(`%s is a DRBD device; name its resource, as drbd = "r0"`, d.cfg.Device)
	}
	return nil
}

// Replica is what a node's DRBD says. It is zero for a SAN.
type Replica struct {
	// ID is the node's among its peers. In DRBD 8 both nodes have the same.
	ID string
	// Follows is set while its disk is up to date, and is connected to a primary.
	Follows bool
	// Current has the IDs of the peers that are connected and up to date.
	Current []string
	// Frozen is set while it holds every write back for a peer that it has lost.
	Frozen bool
	// Detached is set for a primary whose own disk is not up to date, and so works through its peers'.
	Detached bool
}

// Probe returns an error that says why this node could not use the disk now. It writes nothing.
// A primary that has lost its own disk still names its peers, which then have the only copies.
// forced is as for Promote.
func (d *Disk) Probe(ctx context.Context, cluster string, forced bool) (Replica, error) {
	if d.drbd != nil { // a secondary cannot be read
		return exclusively(ctx, d.probing, func() (Replica, error) { return d.drbd.probe(ctx, forced) })
	}
	return exclusively(ctx, d.probing, func() (Replica, error) { return Replica{}, d.identify(cluster) })
}

// Promote makes a DRBD resource primary. With forced set it accepts a disk that is merely Consistent.
func (d *Disk) Promote(ctx context.Context, forced bool) error {
	if d.drbd == nil {
		return nil
	}
	return d.change(ctx, func() error { return d.drbd.promote(ctx, forced) })
}

// Thaw lets a Frozen primary go on alone. Its peers must first be kept from taking over.
func (d *Disk) Thaw(ctx context.Context) error {
	_, err := run(ctx, "drbdadm", "resume-io", d.cfg.DRBD)
	return err
}

// Mount refuses a disk that is not the cluster's. After an error, too, the disk must be released.
func (d *Disk) Mount(ctx context.Context, cluster string) error {
	return d.change(ctx, func() error {
		if err := d.identify(cluster); err != nil {
			return err
		}
		return untilFree(ctx, d.mount)
	})
}

// Release returns nil only if this host has the disk neither mounted nor promoted, whichever process had.
func (d *Disk) Release(ctx context.Context) error {
	return d.change(ctx, func() error {
		d.unmount()
		if d.drbd != nil { // which refuses while anything has it open
			return d.drbd.demote(ctx)
		}
		return untilFree(ctx, d.checkUnmounted)
	})
}

func (d *Disk) change(ctx context.Context, work func() error) error {
	_, err := exclusively(ctx, d.changing, func() (struct{}, error) { return struct{}{}, work() })
	return err
}

var errHangs = errors.New("the device does not answer")

// exclusively leaves work that hangs behind, with the token, so that no later call overtakes it.
func exclusively[T any](ctx context.Context, token chan struct{}, work func() (T, error)) (none T, err error) {
	select {
	case token <- struct{}{}:
	case <-ctx.Done():
		return none, errHangs
	}
	var result T
	done := make(chan error, 1)
	go func() {
		defer func() { <-token }()
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
	}
	select {
	case err := <-done: // work that heeds ctx knows better what it was waiting for
		return result, err
	case <-time.After(10 * retryInterval):
		return none, errHangs
	}
}

// sleep reports whether ctx has lasted.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
