//go:build system

package system

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// media has the directories 1 and 2, each with the packages of that release. WARREN_PACKAGES
// names one that is ready, which saves building them.
var media string

func TestMain(m *testing.M) {
	if media = os.Getenv("WARREN_PACKAGES"); media != "" {
		os.Exit(m.Run())
	}
	var err error
	if media, err = os.MkdirTemp("", "warren-packages"); err == nil {
		err = buildPackages()
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "cannot build the packages:", err)
	}
	_ = os.RemoveAll(media)
	os.Exit(status)
}

func buildPackages() error {
	for _, release := range []string{"1", "2"} {
		build := exec.Command("../../packaging/build", filepath.Join(media, release), runtime.GOARCH)
		build.Env, build.Stderr = append(os.Environ(), "RELEASE="+release), os.Stderr
		if err := build.Run(); err != nil {
			return err
		}
	}
	return os.Chmod(media, 0o755) // for apt, which reads them as another user
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, m *lab.Machine, script, output string) {
	t.Helper()
	if got := m.Run(script); got != output {
		t.Fatalf("on %s, %s gives %q, want %q", m.Name, script, got, output)
	}
}

// property is what systemd says of the unit.
func property(m *lab.Machine, name string) string {
	return m.Run("systemctl show --value --property " + name + " warrend")
}

type site struct {
	*lab.Network
	t        *testing.T
	machines []*lab.Machine
}

func newSite(t *testing.T, machines int) *site {
	s := &site{Network: lab.NewNetwork(t, machines), t: t}
	for _, host := range s.Hosts {
		s.machines = append(s.machines, lab.NewMachine(host, media))
	}
	t.Cleanup(func() {
		for _, m := range s.machines {
			if t.Failed() {
				log, _ := m.Try("journalctl --no-pager --lines 40 --unit warrend")
				t.Log(log)
			}
		}
	})
	return s
}

type step struct{ where, script string }

// manual returns the blocks of commands in docs/install.md. Each begins by saying where it runs.
func manual(t *testing.T) (steps []step) {
	text, err := os.ReadFile("../../docs/install.md")
	must(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n# on (.*?)\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		steps = append(steps, step{block[1], block[2]})
	}
	return steps
}

const inTurn = "each node in turn"

// install follows the manual, and does by hand what it says in prose.
func (s *site) install() {
	var last string
	for _, step := range manual(s.t) {
		for _, m := range s.machines {
			if step.where != "every node" && step.where != m.Name {
				continue
			}
			if strings.Contains(step.script, "/root/cookie") {
				m.Run("echo " + s.machines[0].Run("cat /etc/warren/cookie") + " > /root/cookie")
			}
			last = m.Run("cd /media/1\n" + step.script)
		}
	}
	s.t.Log(last)
}

// upgrade follows the manual to a release, and fails unless only the restart ends a daemon.
func (s *site) upgrade(release string, afterEach func()) {
	steps := manual(s.t)
	install, restart, _ := strings.Cut(steps[slices.IndexFunc(steps, func(s step) bool { return s.where == inTurn })].script, "\n")
	active := s.settled()
	for _, m := range append(s.others(active), active) {
		pid, settings := property(m, "MainPID"), m.Run("stat -c %a:%G /etc/warren/warren.toml; cat /etc/warren/warren.toml")
		m.Run("cd /media/" + release + "\n" + install)
		want(s.t, m, "readlink /proc/"+pid+"/exe", "/usr/bin/warrend (deleted)")
		want(s.t, m, "stat -c %a:%G /etc/warren/warren.toml; cat /etc/warren/warren.toml", settings)
		m.Run(restart)
		want(s.t, m, "readlink /proc/"+property(m, "MainPID")+"/exe", "/usr/bin/warrend")
		afterEach()
	}
}

func (s *site) others(than *lab.Machine) []*lab.Machine {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m *lab.Machine) bool { return m == than })
}

// settled waits until every node is in sync and may stop, and returns the active.
func (s *site) settled() (active *lab.Machine) {
	s.WaitFor("the cluster to settle", func() bool {
		var status control.Status
		text, err := s.machines[0].Try("for node in n1 n2 n3; do agentctl safe_to_stop $node >/dev/null; done; agentctl status --json")
		if err != nil || json.Unmarshal([]byte(text), &status) != nil || status.Active == "" {
			return false
		}
		active = s.machines[slices.IndexFunc(s.machines, func(m *lab.Machine) bool { return m.Name == status.Active })]
		return true
	})
	return active
}

func (s *site) bounded() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), 90*time.Second)
	s.t.Cleanup(cancel)
	return ctx
}

func (s *site) startTraffic() *ledger.Run {
	password := s.machines[0].Run(`sed -n "s/^default_pass = '\(.*\)'/\1/p" /etc/warren/warren.toml`)
	url := fmt.Sprintf("amqp://app:%s@%s/", password, lab.VIP4.Addr())
	run, err := ledger.Start(s.bounded(), ledger.Options{URLs: []string{url}, Dial: s.Client.DialContext, Rate: 1000})
	must(s.t, err)
	s.t.Cleanup(func() { _ = run.Close(context.Background()) })
	return run
}
