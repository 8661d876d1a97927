package resource

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxOutputBytes     = 256 << 10
	outputPollInterval = 20 * time.Millisecond
)

// newOutput is a file in memory. A daemon that an agent starts may inherit it, and would die of SIGPIPE if it were a pipe.
func newOutput() (*os.File, error) {
	fd, err := unix.MemfdCreate("ocf", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "ocf"), nil
}

// limitOutput fixes the file's size once it is too large, or at the latest when done is called. That cannot
// be done beforehand: gawk turns its standard error to appending, after which no write of the agent would fit.
func limitOutput(file *os.File) (done func()) {
	ended, sealed := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(sealed)
		awaitExcess(file, ended)
		// These fail only if the agent has sealed the file itself.
		_ = file.Truncate(maxOutputBytes)
		_, _ = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_GROW)
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, 0) // so that a daemon can use the room that is left
	}()
	return func() {
		close(ended)
		<-sealed
	}
}

func awaitExcess(file *os.File, ended <-chan struct{}) {
	for {
		select {
		case <-ended:
			return
		case <-time.After(outputPollInterval):
		}
		if info, err := file.Stat(); err != nil || info.Size() > maxOutputBytes {
			return
		}
	}
}
