package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

const (
	diskBytes    = 4 << 30
	loopControl  = "/dev/loop-control"
	loopMajor    = 7
	ext4Shutdown = 0x8004587d // EXT4_IOC_SHUTDOWN
	freeze       = 0xc0045877 // FIFREEZE
	thaw         = 0xc0045878 // FITHAW
	noLogFlush   = 2          // EXT4_GOING_FLAGS_NOLOGFLUSH
)

// disk is an ext4 file system on a loop device, which can lose power.
//
// It is mounted nowhere: path is a symbolic link to this process's descriptor
// of the mount. So the mount, the device and the image all end with the process.
type disk struct {
	path   string
	device *os.File
	root   *os.File // nil while the power is off
}

func newDisk(path string) (*disk, error) {
	image, err := os.Create(path + ".img")
	if err != nil {
		return nil, err
	}
	defer image.Close()
	if err := errors.Join(os.Remove(image.Name()), image.Truncate(diskBytes)); err != nil {
		return nil, err
	}
	d := &disk{path: path}
	// Another lab may take the free device first.
	if err := retry(func() error { return d.attach(image) }); err != nil {
		return nil, fmt.Errorf("attach a loop device: %w", err)
	}
	mkfs := exec.Command("mkfs.ext4", "-q", "-m0", "-E", "nodiscard,lazy_itable_init=1,lazy_journal_init=1", d.device.Name())
	if output, err := mkfs.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("mkfs.ext4: %w: %s", err, output), d.close())
	}
	if err := d.powerOn(); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *disk) attach(image *os.File) error {
	control, err := os.Open(loopControl)
	if err != nil {
		return err
	}
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return err
	}
	device, err := os.OpenFile(fmt.Sprint("/dev/loop", number), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	config := &unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	if err := unix.IoctlLoopConfigure(int(device.Fd()), config); err != nil {
		return errors.Join(err, device.Close())
	}
	d.device = device
	return nil
}

func (d *disk) powerOn() error {
	if d.root != nil {
		return nil
	}
	if err := retry(d.mount); err != nil {
		return fmt.Errorf("mount %s (does the test keep a file open on it?): %w", d.device.Name(), err)
	}
	return os.Symlink(fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), d.root.Fd()), d.path)
}

func (d *disk) mount() error {
	// While the last mount lingers, a new one would share its cache, and with
	// it the unsynced writes. An exclusive open fails until it is gone.
	probe, err := os.OpenFile(d.device.Name(), os.O_RDONLY|os.O_EXCL, 0)
	if err != nil {
		return err
	}
	probe.Close()

	fs, err := unix.Fsopen("ext4", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(fs)
	err = errors.Join(
		unix.FsconfigSetString(fs, "source", d.device.Name()),
		unix.FsconfigSetFlag(fs, "noinit_itable"), // the image is zeros already
		unix.FsconfigCreate(fs),
	)
	if err != nil {
		return err
	}
	root, err := unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, 0)
	if err != nil {
		return err
	}
	d.root = os.NewFile(uintptr(root), d.path)
	return nil
}

// powerOff drops every write that was not synced.
func (d *disk) powerOff() error {
	if d.root == nil {
		return nil
	}
	err := d.control(ext4Shutdown, noLogFlush)
	err = errors.Join(err, os.Remove(d.path), d.root.Close())
	d.root = nil
	return err
}

// control sends the file system an ioctl.
func (d *disk) control(request uint, argument int) error {
	dir, err := os.Open(d.path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return controlLoop(dir, request, argument)
}

func controlLoop(dir *os.File, request uint, argument int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(dir.Fd()), &stat); err != nil {
		return err
	}
	if unix.Major(stat.Dev) != loopMajor {
		return fmt.Errorf("%s is not on a loop device, and this would stop the machine's own disk", dir.Name())
	}
	return unix.IoctlSetPointerInt(int(dir.Fd()), request, argument)
}

func (d *disk) close() error {
	return errors.Join(d.powerOff(), d.device.Close())
}
