package agent

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// The unit's capabilities are not those of its user at a shell, who is the one to run the check.
func TestTheCheckNeedsNoCapability(t *testing.T) {
	file := filepath.Join(t.TempDir(), "warren.toml")
	if err := os.WriteFile(file, []byte("data_dir = 'd'\nservice.ping_targets = ['127.0.0.1']\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	checked := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends here
		var none [2]unix.CapUserData
		err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
		if err == nil {
			_, err = Check(t.Context(), file)
		}
		checked <- err
	}()
	if err := <-checked; err != nil {
		t.Error(err)
	}
}
