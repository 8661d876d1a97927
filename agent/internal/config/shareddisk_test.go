package config

import (
	"strings"
	"testing"
	"time"
)

const sharedDiskFile = `node = "n1"
[fence]
watchdog = "/dev/watchdog"

[shared_disk]
device = "/dev/drbd0"
drbd = "r0"
mount_options = ["discard"]
`

func TestSharedDisk(t *testing.T) {
	got := mustLoad(t, save(t, "w.toml", sharedDiskFile), testMachine).SharedDisk
	if got.Device != "/dev/drbd0" || got.DRBD != "r0" || len(got.MountOptions) != 1 || got.Timeout != 30*time.Second {
		t.Errorf("got %+v", got)
	}
	for _, c := range [][3]string{
		{`watchdog = "/dev/watchdog"`, "", ":5: shared_disk: could be mounted on two nodes at once"},
		{`device = "/dev/drbd0"`, "", "names no device"},
		{"device", "devise", "did you mean device?"},
		{`"r0"`, `"--force"`, "is not the name of a DRBD resource"},
		{`"r0"`, `"all"`, "is not the name of a DRBD resource"},
		{"discard", "nobarrier", "could lose confirmed messages"},
		{"discard", "discard,nobarrier", "is not one option"},
		{"discard", "noatime", "always set"},
		{"[fence]", "min_copies = 1\n[fence]", "does not apply to a shared disk"},
		{"[fence]", "cluster_partition_handling = \"autoheal\"\n[fence]", "cannot be autoheal"},
		{"[shared_disk]", "[[shared_disk]]", "must be a table"},
	} {
		_, err := load(save(t, "w.toml", strings.Replace(sharedDiskFile, c[0], c[1], 1)), testMachine)
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %q: got %v, want %q", c[1], err, c[2])
		}
	}
}
