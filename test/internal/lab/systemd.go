package lab

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/prometheus/procfs"
)

const (
	systemdProgram = "/lib/systemd/systemd"
	// An abstract socket belongs to its network namespace, so one name is a different bus on each node.
	busSocket = "warren-lab-bus"

	// The manager gets its own /run and cgroup tree, and its processes end with this shell.
	systemdBoot = `mount -t tmpfs none /run; mount -t cgroup2 none /sys/fs/cgroup; mkdir -p /run/systemd/system /run/user
` + systemdProgram + ` --user --log-target=console --log-level=warning & wait`
)

var systemdUnits = map[string]string{
	"default.target": "[Unit]\nDefaultDependencies=no\nWants=dbus.socket dbus.service\n",
	"dbus.socket":    "[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=%t/bus\nListenStream=@" + busSocket + "\n",
	"dbus.service":   "[Unit]\nDefaultDependencies=no\nRequires=dbus.socket\n[Service]\nExecStart=/usr/bin/dbus-daemon --session --address=systemd: --nofork --nopidfile --systemd-activation\n",
}

// BootSystemd starts a real systemd on the node, with a bus of its own and no units
// but those given. It lasts until the node's Switch is cut, or the test ends. The lab's
// programs take it for the system's, and never reach this machine's own.
func (n *Node) BootSystemd(units map[string]string) {
	t := n.t
	t.Helper()
	needProgram(t, systemdProgram, "systemd")
	needProgram(t, "dbus-daemon", "dbus")
	n.PowerOn()

	dir, all := t.TempDir(), maps.Clone(systemdUnits)
	maps.Copy(all, units)
	for name, text := range all {
		must(t, "write "+name, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	log, err := os.OpenFile(n.logFile, os.O_WRONLY|os.O_APPEND, 0)
	must(t, "open the log", err)
	defer log.Close()
	cgroup := newCgroup(t)
	defer cgroup.Close()

	cmd := n.Command("unshare", "--mount", "--cgroup", "--pid", "--fork", "--mount-proc", "--kill-child", "--propagation", "private", "sh", "-ec", systemdBoot)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "XDG_RUNTIME_DIR=/run/user", "SYSTEMD_UNIT_PATH=" + dir}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(cgroup.Fd())
	manager, err := startGroup(cmd)
	must(t, "start systemd", err)
	t.Cleanup(func() {
		_, err := manager.end()
		must(t, "end systemd", err)
	})
	must(t, "wait for systemd's bus", retry(func() error {
		return n.Command("dbus-send", "--system", "--print-reply", "--dest=org.freedesktop.systemd1",
			"/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager.ListJobs").Run()
	}))
}

// newCgroup makes a child of this process's own, and removes it with its descendants when the test ends.
func newCgroup(t testing.TB) *os.File {
	t.Helper()
	self, err := procfs.Self()
	must(t, "look at this process", err)
	mounts, err := self.MountInfo()
	must(t, "list the mounts", err)
	groups, err := self.Cgroups()
	must(t, "list the cgroups", err)
	mount := slices.IndexFunc(mounts, func(m *procfs.MountInfo) bool { return m.FSType == "cgroup2" })
	own := slices.IndexFunc(groups, func(g procfs.Cgroup) bool { return g.HierarchyID == 0 })
	if mount < 0 || own < 0 {
		t.Skip("the lab's systemd needs cgroup2")
	}
	dir, err := os.MkdirTemp(filepath.Join(mounts[mount].MountPoint, groups[own].Path), "warren-lab") //nolint:usetesting // a cgroup, and not a place for files
	must(t, "make a cgroup", err)
	t.Cleanup(func() { must(t, "remove the cgroup", retry(func() error { return removeCgroup(dir) })) })
	cgroup, err := os.Open(dir)
	must(t, "open the cgroup", err)
	return cgroup
}

func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeCgroup(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(dir))
}
