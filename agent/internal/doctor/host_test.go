package doctor

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/agent/internal/config"
)

func TestAFileSystemThatCopiesOnWriteIsAWarning(t *testing.T) {
	cfg := &config.Config{Node: "n1", DataDir: "/data"}
	wantOnly(t, judgeFileSystem(cfg, unix.EXT4_SUPER_MAGIC))
	wantOnly(t, judgeFileSystem(cfg, unix.BTRFS_SUPER_MAGIC), "warning disk", "is on btrfs", "findmnt --target /data")
}

func TestAWatchdogThatSystemdFeedsAtARebootIsAWarning(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	check := func(script string) Findings {
		if err := os.WriteFile(filepath.Join(dir, "systemctl"), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		return CheckRebootWatchdog(t.Context(), "n1")
	}
	wantOnly(t, check("echo 10min"), "warning fencing", "RebootWatchdogSec=off")
	wantOnly(t, check("echo 0"))
	wantOnly(t, check("exit 1"))
}
