package shareddisk

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	label = "warren"

	// Where ext4 keeps these, from the start of the device.
	magicAt, featuresAt, uuidAt, labelAt = 1080, 1120, 1128, 1144
	// needsRecovery is the feature that is set from a mount until the unmount.
	needsRecovery = 0x4

	superblockBytes = 4096
	// blankBytes of zeros, and no signature anywhere, make a device blank.
	blankBytes = 1 << 20
)

// ErrNotOurs marks a device that can be read, and holds no file system of the cluster.
var ErrNotOurs = errors.New("is not this cluster's disk")

// head is the start of a device.
type head []byte

// readHead goes past the cache, which knows nothing of what other nodes write.
func readHead(device string, size int) (head, error) {
	file, err := os.OpenFile(device, os.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	aligned, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Munmap(aligned) }()
	if _, err := file.ReadAt(aligned, 0); err != nil {
		return nil, fmt.Errorf("cannot read the first %d bytes of %s: %w", size, device, err)
	}
	return bytes.Clone(aligned), nil
}

func (h head) isZero() bool { return !slices.ContainsFunc(h, func(b byte) bool { return b != 0 }) }

func (h head) isExt() bool { return bytes.HasPrefix(h[magicAt:], []byte{0x53, 0xef}) }

func (h head) isWarrens() bool {
	return h.isExt() && bytes.HasPrefix(h[labelAt:], []byte(label+"\x00"))
}

func (h head) belongsTo(cluster string) bool {
	return h.isWarrens() && bytes.HasPrefix(h[uuidAt:], uuidOf(cluster))
}

func uuidOf(cluster string) []byte {
	sum := sha256.Sum256([]byte("warren shared disk " + cluster))
	return sum[:16]
}

func (d *Disk) checkDevice() error {
	if upper := holderOf(d.cfg.Device); upper != "" {
		return fmt.Errorf("%s is in use as a part of %s; name that device instead", d.cfg.Device, upper)
	}
	return d.CheckHost()
}

// holdsOtherData is false for a device that cannot be read.
func (d *Disk) holdsOtherData() bool {
	found, err := readHead(d.cfg.Device, superblockBytes)
	return err == nil && !found.isZero() && !found.isWarrens()
}

func (d *Disk) identify(cluster string) error {
	if err := d.checkDevice(); err != nil {
		return err
	}
	found, err := readHead(d.cfg.Device, superblockBytes)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; under systemd, add the drop-in shared-disk.conf", err)
	case errors.Is(err, fs.ErrNotExist): // as it is in the unit's own /dev
		return fmt.Errorf("%w; attach it or, if it is there and systemd hides it, add the drop-in shared-disk.conf", err)
	case err != nil || found.belongsTo(cluster):
		return err
	case found.isWarrens():
		return fmt.Errorf("%s %w, but another cluster's", d.cfg.Device, ErrNotOurs)
	case found.isZero():
		return fmt.Errorf("%s %w, and looks blank", d.cfg.Device, ErrNotOurs)
	}
	return fmt.Errorf("%s %w, and holds something else", d.cfg.Device, ErrNotOurs)
}

// Contents says what formatting would destroy, or is empty for a blank device. It refuses
// one that this host has in use. A DRBD resource must be promoted first.
func (d *Disk) Contents(ctx context.Context, cluster string) (string, error) {
	return exclusively(ctx, d.changing, func() (string, error) {
		if err := d.checkDevice(); err != nil {
			return "", err
		}
		brief, cancel := context.WithTimeout(ctx, 50*retryInterval)
		defer cancel()
		if err := untilFree(brief, func() error { return claim(d.cfg.Device) }); errors.Is(err, unix.EBUSY) {
			return "", fmt.Errorf("%s is in use on this node; unmount it, or correct shared_disk.device", d.cfg.Device)
		} else if err != nil {
			return "", err
		}
		found, err := readHead(d.cfg.Device, blankBytes)
		if err != nil {
			return "", err
		}
		holds, err := d.describe(ctx, found, cluster)
		if found.isExt() && found[featuresAt]&needsRecovery != 0 {
			holds += ", which another host has mounted now or did not unmount"
		}
		return holds, err
	})
}

func (d *Disk) describe(ctx context.Context, found head, cluster string) (string, error) {
	if found.belongsTo(cluster) {
		return "this cluster's messages", nil
	} else if found.isWarrens() {
		return "another cluster's messages", nil
	}
	signatures, err := run(ctx, "wipefs", "--no-act", "--noheadings", "--output", "TYPE", d.cfg.Device)
	if kinds := slices.Compact(strings.Fields(signatures)); err != nil || len(kinds) > 0 {
		return "data of the type " + strings.Join(kinds, ", "), err
	} else if !found.isZero() {
		return "data of no known type", nil
	}
	return "", nil
}

// Format makes an empty file system for the cluster, whatever the device holds.
func (d *Disk) Format(ctx context.Context, cluster string) error {
	id := uuidOf(cluster)
	uuid := fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	return d.change(ctx, func() error {
		// The volume has few files, and large ones. Without -F twice, mkfs refuses a device in use.
		_, err := run(ctx, "mkfs.ext4", "-q", "-F", "-m0", "-i", "262144", "-L", label, "-U", uuid, "-E", "nodiscard", d.cfg.Device)
		return cmp.Or(err, d.identify(cluster))
	})
}
