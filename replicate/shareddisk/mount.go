package shareddisk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// untilFree repeats a step while the device is busy, as it is for a moment after any use.
func untilFree(ctx context.Context, step func() error) error {
	for {
		if err := step(); !errors.Is(err, unix.EBUSY) || !sleep(ctx, retryInterval) {
			return err
		}
	}
}

// claim fails with EBUSY while the device is mounted in any namespace of this host.
// It then drops what the host has cached, which another node may have overwritten.
func claim(device string) error {
	file, err := os.OpenFile(device, os.O_RDONLY|os.O_EXCL, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.IoctlSetInt(int(file.Fd()), unix.BLKFLSBUF, 0); err != nil {
		return fmt.Errorf("drop the cache of %s: %w", device, err)
	}
	return nil
}

func (d *Disk) mount() error {
	device, err := filepath.EvalSymlinks(d.cfg.Device) // udev removes its links sooner than the device
	if err != nil {
		return err
	}
	if err := claim(device); err != nil {
		return err
	}
	d.mounted = device
	if d.root, err = mountDetached(device, d.cfg.MountOptions); err != nil {
		return fmt.Errorf("mount %s: %w", d.cfg.Device, err)
	}
	return os.Symlink(fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), d.root.Fd()), d.cfg.Link)
}

func mountDetached(device string, options []string) (*os.File, error) {
	setup, err := unix.Fsopen("ext4", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("%w; that takes Linux 5.2 and CAP_SYS_ADMIN", err)
	}
	defer unix.Close(setup)
	for _, option := range append([]string{"source=" + device, "errors=remount-ro"}, options...) {
		if name, value, hasValue := strings.Cut(option, "="); hasValue {
			err = unix.FsconfigSetString(setup, name, value)
		} else {
			err = unix.FsconfigSetFlag(setup, name)
		}
		if err != nil {
			return nil, fmt.Errorf("the option %s: %w", option, err)
		}
	}
	if err := unix.FsconfigCreate(setup); err != nil {
		return nil, fmt.Errorf("%w; see dmesg", err)
	}
	root, err := unix.Fsmount(setup, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOATIME|unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(root), device), nil
}

// unmount lets go of the file system, which ends with its last open file. The link
// goes first, since the descriptor's number will be used again.
func (d *Disk) unmount() {
	_ = os.Remove(d.cfg.Link) // if it stays, the next mount fails
	if d.root != nil {
		_ = d.root.Close() // it is the device that tells whether the mount has gone
		d.root = nil
	}
}

func (d *Disk) checkUnmounted() error {
	file, err := os.OpenFile(cmp.Or(d.mounted, d.cfg.Device), os.O_RDONLY|os.O_EXCL, 0)
	switch {
	case err == nil:
		_ = file.Close()
	case errors.Is(err, unix.EBUSY) && (d.mounted != "" || d.mayBeLeftover()):
		return fmt.Errorf("%s is still mounted, or a program has a file open on it: %w", d.cfg.Device, unix.EBUSY)
	case d.mounted != "" && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENXIO): // else the device has gone
		return err
	}
	d.mounted = ""
	return nil
}

// mayBeLeftover keeps a mistaken name of a device from having the node fenced.
func (d *Disk) mayBeLeftover() bool {
	if holderOf(d.cfg.Device) != "" {
		return false
	}
	found, err := readHead(d.cfg.Device, superblockBytes)
	return err != nil || found.isWarrens()
}

// holderOf names a device that is built on this one, as by multipath, LVM or DRBD, or is empty.
func holderOf(device string) string {
	var stat unix.Stat_t
	if unix.Stat(device, &stat) != nil {
		return ""
	}
	holders, _ := os.ReadDir(fmt.Sprintf("/sys/dev/block/%d:%d/holders", unix.Major(stat.Rdev), unix.Minor(stat.Rdev)))
	if len(holders) == 0 {
		return ""
	}
	return holders[0].Name()
}
