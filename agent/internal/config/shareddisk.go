package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// SharedDiskName is what status calls the shared disk, among the managed resources.
const SharedDiskName = "shared-disk"

const maxMountOptions = 16

// SharedDisk is a device that holds the messages in place of the nodes' own disks.
type SharedDisk struct {
	// Device is empty if there is none.
	Device string
	// DRBD is its resource, or empty for a SAN.
	DRBD         string
	MountOptions []string
	// Timeout bounds a promotion and mount, and an unmount and demotion.
	Timeout time.Duration
}

var (
	drbdName    = regexp.MustCompile(`^\w[\w.+-]{0,63}$`)
	mountOption = regexp.MustCompile(`^[a-z_]{1,40}(=[\w.-]{1,40})?$`)
	// With these a sync would no longer make a write last, or would come to another device.
	unsafeOptions = []string{"nobarrier", "barrier=0", "noload", "norecovery", "data=writeback", "errors=continue", "ro", "source", "journal_dev", "journal_path", "sb"}
)

func (c *Config) readSharedDisk(value any) error {
	values, ok := value.(map[string]any)
	if !ok {
		return c.problemIn("shared_disk", "must be a table; write [shared_disk] above its keys")
	}
	d := &c.SharedDisk
	d.Timeout = 30 * time.Second
	err := c.readTable("shared_disk", values, map[string]option{
		"device":        into(&d.Device, `"/dev/mapper/warren"`, func(value any) (string, error) { return readPath(value, c.File) }),
		"drbd":          into(&d.DRBD, `"r0"`, readDRBDName),
		"mount_options": into(&d.MountOptions, `["discard"]`, listOf(maxMountOptions, readMountOption)),
		"timeout":       into(&d.Timeout, `"30s"`, readDuration),
	}, "the file system is always ext4, and needs no mount point")
	if err == nil && d.Device == "" {
		return c.problemIn("shared_disk", `names no device; add device = "/dev/mapper/warren", or another`)
	}
	return err
}

func readDRBDName(value any) (string, error) {
	name, err := readString(value)
	if err == nil && (!drbdName.MatchString(name) || name == "all") {
		err = errors.New("is not the name of a DRBD resource")
	}
	return name, err
}

func readMountOption(value any) (string, error) {
	text, err := readString(value)
	switch name, _, _ := strings.Cut(text, "="); {
	case err != nil:
		return "", err
	case !mountOption.MatchString(text):
		return "", fmt.Errorf("%.60q is not one option of ext4", text)
	case slices.Contains(unsafeOptions, text) || slices.Contains(unsafeOptions, name):
		return "", fmt.Errorf("%s could lose confirmed messages", text)
	case strings.HasSuffix(name, "atime") || slices.Contains([]string{"defaults", "nodev", "nosuid", "noexec"}, name):
		return "", fmt.Errorf("%s is not ext4's own, and noatime, nodev, nosuid and noexec are always set", text)
	}
	return text, nil
}

func (c *Config) checkSharedDisk() error {
	switch {
	case c.SharedDisk.Device == "":
	case c.lacksFencing():
		return c.Problem("shared_disk", `could be mounted on two nodes at once, which destroys it, since there is no way to fence %s; `+
			`add watchdog = "/dev/watchdog" under [fence], or a device for %[1]s under [fence.NAME]`, c.Node)
	case c.sets("min_copies"):
		return c.Problem("min_copies", "does not apply to a shared disk, which is the one copy; remove it")
	case c.PartitionHandling == Autoheal:
		return c.Problem("cluster_partition_handling", "cannot be autoheal with a shared disk, since a minority has no definitions to route by; remove it")
	case slices.ContainsFunc(c.Resources, func(r Resource) bool { return r.Name == SharedDiskName }):
		return c.Problem("resources", `has one called %s, as the shared disk is; give it another, as name = "..."`, SharedDiskName)
	}
	return nil
}
