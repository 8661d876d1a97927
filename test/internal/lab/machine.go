package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

// The arguments are the image, the machine's directory, its name, and a directory to show at /media.
const machineBoot = `mount -t cgroup2 none /sys/fs/cgroup; mount -t tmpfs none /run
mount -t overlay none -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" "$2/root"
exec systemd-nspawn --quiet --boot --directory "$2/root" --machine "$3" --bind-ro "$4:/media" --register=no --keep-unit \
  --link-journal=no --resolv-conf=off --timezone=off --console=passive --capability=CAP_NET_ADMIN`

// Machine is a host that runs Debian, with systemd as its first process. Its disk lasts as long as the test.
type Machine struct {
	*Host
	t                 testing.TB
	image, dir, media string
	running           *group
	init              int
}

// NewMachine boots a machine on a host. It sees the directory media at /media.
func NewMachine(host *Host, media string) *Machine {
	t := host.network.t
	t.Helper()
	needProgram(t, "systemd-nspawn", "systemd-container")
	m := &Machine{Host: host, t: t, image: machineImage(t), dir: t.TempDir(), media: media}
	for _, part := range []string{"upper", "work", "root"} {
		must(t, "make the machine's disk", os.Mkdir(filepath.Join(m.dir, part), 0o755))
	}
	m.Boot()
	return m
}

// machineImage is kept in the user's cache, since it takes a minute to make.
func machineImage(t testing.TB) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	must(t, "find the cache", err)
	image := filepath.Join(cache, "warren-lab", "bookworm")
	if _, err := os.Stat(image); err == nil {
		return image
	}
	needProgram(t, "mmdebstrap", "mmdebstrap")
	draft := image + ".draft"
	must(t, "make room for the image", errors.Join(os.RemoveAll(draft), os.MkdirAll(draft, 0o755)))
	output, err := exec.Command("mmdebstrap", "--mode=root", "--variant=apt", "--include=systemd,systemd-sysv,dbus,iproute2,procps,rpm", "bookworm", draft).CombinedOutput()
	must(t, "make the image: "+string(output), err)
	must(t, "finish the image", errors.Join(
		os.WriteFile(filepath.Join(draft, "etc/machine-id"), nil, 0o644),
		os.Remove(filepath.Join(draft, "etc/hostname")),
		os.Symlink("/dev/null", filepath.Join(draft, "etc/systemd/system/timers.target")),
		os.Rename(draft, image),
	))
	return image
}

// Boot powers the machine on, and waits until systemd has started its units.
func (m *Machine) Boot() {
	t := m.t
	t.Helper()
	m.PowerOn()
	cgroup := newCgroup(t)
	defer cgroup.Close()
	cmd := m.Command("unshare", "--mount", "--cgroup", "--pid", "--fork", "--mount-proc", "--kill-child", "--propagation", "private",
		"sh", "-ec", machineBoot, "boot", m.image, m.dir, m.Name, m.media)
	cmd.Env, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH")}, os.Stderr
	cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(cgroup.Fd())
	running, err := startGroup(cmd)
	must(t, "boot "+m.Name, err)
	m.running = running
	t.Cleanup(m.end)
	must(t, "wait for "+m.Name+" to boot", retry(func() (err error) {
		if m.init, err = descendantNamed(running.id, "systemd"); err != nil {
			return err
		}
		if state, err := m.Try("systemctl is-system-running"); state != "running" && state != "degraded" {
			return fmt.Errorf("it is %q: %w", state, err)
		}
		return nil
	}))
}

func descendantNamed(ancestor int, name string) (int, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return 0, err
	}
	for family := []int{ancestor}; ; {
		var children []int
		for _, process := range all {
			if stat, err := process.Stat(); err != nil || !slices.Contains(family, stat.PPID) {
				continue
			} else if stat.Comm == name {
				return stat.PID, nil
			}
			children = append(children, process.PID)
		}
		if family = children; len(family) == 0 {
			return 0, fmt.Errorf("process %d has no descendant named %s", ancestor, name)
		}
	}
}

// PowerOff makes the machine fall silent, and kills its processes. Its disk keeps what they had not synced.
func (m *Machine) PowerOff() {
	m.t.Helper()
	m.Host.PowerOff()
	m.end()
}

// ShutDown has systemd stop the machine in order.
func (m *Machine) ShutDown() {
	m.t.Helper()
	_, _ = m.Try("systemctl poweroff") // which may not live to answer
	m.network.WaitFor(m.Name+" to shut down", m.running.leaderExited)
	m.PowerOff()
}

func (m *Machine) end() {
	m.t.Helper()
	if m.running == nil {
		return
	}
	_, err := m.running.end()
	must(m.t, "end "+m.Name, err)
	m.running = nil
}

// Try runs a shell script as the machine's root, and returns its standard output, trimmed. An error has its standard error.
func (m *Machine) Try(script string) (string, error) {
	cmd := exec.Command("nsenter", "--target", strconv.Itoa(m.init), "--all", "bash", "-euo", "pipefail", "-c", script)
	var complaints bytes.Buffer
	cmd.Env, cmd.Stderr = []string{"PATH=/usr/sbin:/usr/bin", "HOME=/root", "DEBIAN_FRONTEND=noninteractive"}, &complaints
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w\n%s%s", err, output, &complaints)
	}
	return strings.TrimSpace(string(output)), err
}

// Run is Try for a script that must succeed.
func (m *Machine) Run(script string) string {
	m.t.Helper()
	output, err := m.Try(script)
	must(m.t, "run on "+m.Name+": "+script, err)
	return output
}
