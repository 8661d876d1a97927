package fence

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Watchdog is a Linux watchdog device. Once armed, it resets the machine unless it
// is fed in time, even if this process dies. It is safe for concurrent use.
type Watchdog struct {
	// Path is the device, such as /dev/watchdog.
	Path string
	// Timeout is how long it may go unfed, in whole seconds.
	Timeout time.Duration

	mu     sync.Mutex
	device *os.File // nil unless armed
}

// Arm starts the countdown. It fails unless the driver promises a reset within Timeout.
func (w *Watchdog) Arm() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.arm()
}

// Feed starts the countdown again. It does nothing unless the watchdog is armed.
func (w *Watchdog) Feed() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.device == nil {
		return nil
	}
	_, err := w.device.WriteString(".")
	return err
}

// Disarm ends the countdown, if this Watchdog started it.
func (w *Watchdog) Disarm() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.disarm()
}

// Check arms and disarms a watchdog that is not armed. That also ends a
// countdown which an earlier process left running.
func (w *Watchdog) Check() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.device != nil {
		return nil
	}
	if err := w.arm(); err != nil {
		return err
	}
	return w.disarm()
}

func (w *Watchdog) arm() error {
	if w.device != nil {
		return nil
	}
	if hasNoWayOut(w.Path) {
		return fmt.Errorf("%s can never be stopped once it is started; load its driver with nowayout=0", w.Path)
	}
	device, err := os.OpenFile(w.Path, os.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if errors.Is(err, unix.EBUSY) {
		return fmt.Errorf("%s is in use; stop the other program, such as sbd, or systemd with RuntimeWatchdogSec", w.Path)
	} else if err != nil {
		return err
	}
	info, err := unix.IoctlGetWatchdogInfo(int(device.Fd()))
	if err != nil { // so nothing may be written to it
		_ = device.Close()
		return fmt.Errorf("%s is not a watchdog: %w", w.Path, err)
	}
	w.device = device
	if err := w.configure(info); err != nil {
		return errors.Join(err, w.disarm())
	}
	return nil
}

func (w *Watchdog) configure(info *unix.WatchdogInfo) error {
	if info.Options&unix.WDIOF_MAGICCLOSE == 0 {
		return fmt.Errorf("%s would stop if this process died, since its driver lacks magic close; use another, such as softdog", w.Path)
	}
	fd := int(w.device.Fd())
	refusal := unix.IoctlSetPointerInt(fd, unix.WDIOC_SETTIMEOUT, int(w.Timeout/time.Second))
	seconds, err := unix.IoctlGetUint32(fd, unix.WDIOC_GETTIMEOUT)
	if err != nil {
		return fmt.Errorf("%s does not tell its time-out: %w", w.Path, errors.Join(refusal, err))
	}
	if granted := time.Duration(seconds) * time.Second; granted != w.Timeout {
		return fmt.Errorf("%s has a time-out of %s, and does not take one of %s; ask for one that it takes", w.Path, granted, w.Timeout)
	}
	return nil
}

// disarm is the magic close: without the V, the countdown goes on.
func (w *Watchdog) disarm() error {
	if w.device == nil {
		return nil
	}
	_, err := w.device.WriteString("V")
	err = errors.Join(err, w.device.Close())
	w.device = nil
	return err
}

// hasNoWayOut asks sysfs, since opening such a device is already too late.
func hasNoWayOut(path string) bool {
	const miscMajor = 10 // of /dev/watchdog, which is another name for the first
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR {
		return false
	}
	dir := fmt.Sprintf("/sys/dev/char/%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev))
	if unix.Major(stat.Rdev) == miscMajor {
		dir = "/sys/class/watchdog/watchdog0"
	}
	setting, _ := os.ReadFile(dir + "/nowayout") // not every kernel has it
	return strings.TrimSpace(string(setting)) == "1"
}
