package shareddisk

import (
	"path/filepath"
	"strings"
	"testing"
)

// The packaged unit has a /dev of its own, in which the device is absent and not forbidden.
func TestAbsentDeviceNamesTheDropIn(t *testing.T) {
	_, err := New(Config{Device: filepath.Join(t.TempDir(), "sdb")}).Probe(t.Context(), "cluster", false)
	if err == nil || !strings.Contains(err.Error(), "shared-disk.conf") {
		t.Errorf("the error is %v", err)
	}
}
