//go:build system

package system

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

// keepAVhost starts a lone node, and leaves something in its store.
const keepAVhost = "systemctl daemon-reload; systemctl enable --now warrend; agentctl add_vhost kept"

func wantKept(t *testing.T, m *lab.Machine) {
	t.Helper()
	want(t, m, "systemctl start warrend; agentctl --silent list_vhosts name | grep kept", "kept")
}

func TestInstallUpgradeAndRemove(t *testing.T) {
	for format, tool := range map[string]struct{ install, remove, restore string }{
		"deb": {"dpkg -i *.deb", "dpkg --remove warren", ""},
		"rpm": {"rpm -U --nodeps *.rpm", "rpm -e warren", "mv /etc/warren/warren.toml{.rpmsave,}"},
	} {
		t.Run(format, func(t *testing.T) {
			m := newSite(t, 1).machines[0]
			m.Run("cd /media/1; " + tool.install)
			want(t, m, "systemctl show --value --property ActiveState --property UnitFileState warrend | xargs", "inactive disabled")
			m.Run("agentctl init; " + keepAVhost)
			pid := property(m, "MainPID")
			want(t, m, "ps -o user= "+pid, "warren")

			m.Run("cd /media/2; " + tool.install)
			want(t, m, "systemctl show --value --property MainPID --property UnitFileState warrend | xargs", pid+" enabled")
			want(t, m, "grep -c ^default_pass /etc/warren/warren.toml", "1")

			m.Run(tool.remove)
			want(t, m, "pgrep -c warrend || true", "0")
			m.Run("cd /media/2; " + tool.install + "; " + tool.restore)
			wantKept(t, m)
		})
	}
}

func TestTheUnit(t *testing.T) {
	m := newSite(t, 1).machines[0]
	m.Run("dpkg -i /media/1/*.deb")
	m.Run("systemd-analyze verify --recursive-errors=no --man=no warrend.service")
	rating := m.Run("systemd-analyze security --threshold=30 warrend.service")
	t.Log(rating[strings.LastIndexByte(rating, '\n')+1:])
	want(t, m, "COMP_LINE='agentctl safe' agentctl", "safe_to_stop")
	m.Run("cd /; setpriv --reuid nobody --regid nogroup --clear-groups warrend demo")

	// The data's disk is mounted for the unit, and a mistake fails a reload and leaves the node running.
	m.Run(`mkdir /disk '/srv/my 100%'; echo '/disk /srv/my\040100% none bind,noauto' >> /etc/fstab; mount '/srv/my 100%'`)
	m.Run("agentctl init --data-dir '/srv/my 100%/warren'; " + keepAVhost)
	m.Run("systemctl reload warrend; sed -i 1idatadir=1 /etc/warren/warren.toml")
	want(t, m, "systemctl reload warrend || systemctl is-active warrend", "active")
	m.Run("sed -i 1d /etc/warren/warren.toml; systemctl stop warrend; umount '/srv/my 100%'")
	wantKept(t, m)

	// With the drop-in for resources, the daemon is root and its mounts are the machine's.
	m.Run("cp /usr/share/warren/resources.conf /etc/systemd/system/warrend.service.d; systemctl daemon-reload; systemctl restart warrend")
	pid := property(m, "MainPID")
	const powers = "grep -E 'CapEff|Seccomp_filters|NoNewPrivs' status; readlink ns/mnt"
	want(t, m, "cd /proc/"+pid+"; "+powers, m.Run("cd /proc/1; "+powers))
	wantKept(t, m)
}

func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestTheLintersAreContent(t *testing.T) {
	dir := filepath.Join(media, "1")
	rules, err := filepath.Abs("../../packaging/rpmlint.toml")
	must(t, err)
	t.Run("deb", func(t *testing.T) { run(t, dir, "sh", "-c", "lintian --fail-on error,warning *.deb") })
	t.Run("rpm", func(t *testing.T) { run(t, dir, "sh", "-c", `rpmlint --strict --config "$0" *.rpm`, rules) })
}

func TestAGoInstallKnowsItsVersionAndRunsTheDemo(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	run(t, "../..", "git", "clone", "--quiet", "--no-tags", ".", clone)
	installsAs := func(version string) {
		// The flag is Go's default, which this machine's settings may have changed.
		run(t, clone, "env", "GOBIN="+bin, "go", "install", "-buildvcs=auto", "./cmd/warrend", "./cmd/agentctl")
		for _, program := range []string{"./warrend", "./agentctl"} {
			if said := run(t, bin, program, "--version"); !strings.Contains(said, version) || strings.Contains(said, "dirty") {
				t.Errorf("%s --version says %q, want %s", program, said, version)
			}
		}
	}
	installsAs(run(t, clone, "git", "rev-parse", "--short=12", "HEAD"))
	run(t, clone, "git", "tag", "v1.2.3")
	installsAs("v1.2.3")
	must(t, os.RemoveAll(clone))
	run(t, bin, "./warrend", "demo")
}
