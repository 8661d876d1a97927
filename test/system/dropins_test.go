//go:build system

package system

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

const dropIns = "/etc/systemd/system/warrend.service.d"

// newLoneNode has the package, and those settings after init's.
func newLoneNode(t *testing.T, settings string) (*site, *lab.Machine) {
	s := newSite(t, 1)
	m := s.machines[0]
	m.Run("dpkg -i /media/1/*.deb; agentctl init --node n1 --nodes n1=10.77.0.1; mkdir -p " + dropIns + "; cat >>/etc/warren/warren.toml <<'END'\n" + settings + "\nEND")
	return s, m
}

func addDropIn(m *lab.Machine, name string) {
	m.Run("cp /usr/share/warren/" + name + " " + dropIns + "; systemctl daemon-reload; systemctl restart warrend")
}

func (s *site) waitJournal(m *lab.Machine, phrase string) {
	s.t.Helper()
	s.WaitFor("the journal to say "+phrase, func() bool { return strings.Contains(m.Run("journalctl --unit warrend"), phrase) })
}

// The unit notes whether the mount is there as it starts and stops.
const managedFiles = `cd /usr/local/bin; mkdir /srv/spool
cat >spool <<'END'
#!/bin/sh
case $1 in
start) mount -t tmpfs none /srv/spool ;;
stop) ! mountpoint -q /srv/spool || umount /srv/spool ;;
monitor) mountpoint -q /srv/spool || exit 7 ;;
esac
END
printf '#!/bin/sh\nexit 0\n' >fence_nothing
chmod +x spool fence_nothing
cat >/etc/systemd/system/worker.service <<'END'
[Service]
ExecStartPre=sh -c 'mountpoint -q /srv/spool && echo start >>/srv/notes'
ExecStart=sleep infinity
ExecStopPost=sh -c 'mountpoint -q /srv/spool && echo stop >>/srv/notes'
END`

func TestTheDropInForResources(t *testing.T) {
	s, m := newLoneNode(t, `
[fence.power]
agent = "/usr/local/bin/fence_nothing"
[[resources]]
ocf = "/usr/local/bin/spool"
[[resources]]
systemd = "worker.service"
monitor_interval = "1s"`)
	m.Run(managedFiles)
	const (
		state   = "(findmnt -no FSTYPE /srv/spool; systemctl is-active worker; cat /srv/notes) | xargs"
		stopped = "(findmnt -no FSTYPE /srv/spool || true; systemctl is-active worker || true) | xargs"
	)
	await := func(output string) {
		t.Helper()
		s.WaitFor(state+" to give "+output, func() bool { got, _ := m.Try(state); return got == output })
	}
	m.Run("systemctl daemon-reload; warrend --check; systemctl enable warrend")
	addDropIn(m, "resources.conf")
	await("tmpfs active start")

	m.Run("systemctl kill worker")
	await("tmpfs active start stop start")

	m.Run("rm /srv/notes; systemctl stop warrend")
	want(t, m, stopped, "inactive")
	m.Run("systemctl start warrend")
	await("tmpfs active stop start")

	// The next daemon stops what a killed one has left, and starts it afresh.
	m.Run("rm /srv/notes; systemctl kill --kill-whom=main --signal=KILL warrend")
	await("tmpfs active stop start")

	// At a shutdown systemd stops the unit as well, and neither waits for the other.
	m.Run("rm /srv/notes")
	m.ShutDown()
	m.Boot()
	await("tmpfs active stop start")
	want(t, m, "journalctl --unit warrend --output cat | grep -E 'is stuck|told to stop' | grep -oE 'stuck|told' | xargs", "told told")

	// Without the drop-in, what root has written goes back to warren.
	m.Run("agentctl add_vhost kept; systemctl stop warrend; rm " + dropIns + "/resources.conf; systemctl daemon-reload")
	m.Run(`sed -i '/^\[fence.power/,$d' /etc/warren/warren.toml`)
	wantKept(t, m)
	want(t, m, "ps -o user= "+property(m, "MainPID"), "warren")
}

// A container has no watchdog, so this gives the name to a null device that only root may open.
// A daemon that finds it to be no watchdog has got through the sandbox and opened it.
func TestTheDropInForAWatchdog(t *testing.T) {
	s, m := newLoneNode(t, "[fence]\nwatchdog = '/dev/watchdog'")
	m.Run("mknod -m 600 /dev/watchdog c 1 3; systemctl start --no-block warrend")
	s.waitJournal(m, "/dev/watchdog: no such file")
	addDropIn(m, "watchdog.conf")
	s.waitJournal(m, "/dev/watchdog is not a watchdog")
	want(t, m, "ps -o user= "+property(m, "MainPID"), "warren")
	m.Run("systemd-analyze verify --recursive-errors=no --man=no warrend.service; systemd-analyze security --threshold=30 warrend.service")
}
