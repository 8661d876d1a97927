package doctor

import (
	"context"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/agent/internal/config"
)

// zfsMagic is not in the kernel's headers, since ZFS is not in the kernel.
const zfsMagic = 0x2fc12fc1

var copyOnWrite = map[uint32]string{unix.BTRFS_SUPER_MAGIC: "btrfs", zfsMagic: "ZFS"}

func checkFileSystem(cfg *config.Config) Findings {
	var found unix.Statfs_t
	if unix.Statfs(cfg.DataDir, &found) != nil {
		return nil // it has just been written to
	}
	return judgeFileSystem(cfg, uint32(found.Type))
}

func judgeFileSystem(cfg *config.Config, magic uint32) Findings {
	name, unfit := copyOnWrite[magic]
	if !unfit {
		return nil
	}
	return Disk.Warn(Run(cfg.Node, "findmnt --target", cfg.DataDir),
		"the data_dir of %s is on %s, which keeps no space in reserve for acks when the disk is full: use ext4 or XFS", cfg.Node, name)
}

// CheckRebootWatchdog is for a node that relies on a watchdog. It finds nothing where systemd does not run.
func CheckRebootWatchdog(ctx context.Context, node string) Findings {
	output, err := exec.CommandContext(ctx, "systemctl", "show", "--property", "RebootWatchdogUSec", "--value").Output()
	if setting := strings.TrimSpace(string(output)); err != nil || setting == "" || setting == "0" {
		return nil
	}
	return Fencing.Warn(Run(node, "sudoedit /etc/systemd/system.conf"),
		"systemd on %s would feed the watchdog during a reboot, though a resource may still run: set RebootWatchdogSec=off, and run systemctl daemon-reexec", node)
}
