package test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/test/internal/lab"
)

// worker is the managed program. It holds a lock that all nodes share for as long as
// it lives, so a second one notices the first however briefly they overlap.
const worker = `#!/bin/sh
cd "$(dirname "$0")"
exec 9>lock
flock -n 9 || echo "$1" >>clashes
echo "$1" >>workers
exec sleep 1000
`

// gate is a resource agent that notes what it is asked, and what else runs then.
// It fails at each action for which there is a file, and repeats its secret.
const gate = `#!/bin/sh
cd "$(dirname "$0")"
node=$OCF_RESKEY_node
if [ -e "$node.fails-$1" ]; then echo "ocf-exit-reason:$1 refused for $OCF_RESKEY_password" >&2; exit 1; fi
if [ "$1" = monitor ]; then [ -e "$node.open" ] && exit 0 || exit 7; fi
note="$node $1"
grep -q ':1628 0*:0000 0A' /proc/net/tcp /proc/net/tcp6 && note="$note broker"
flock -n lock true || note="$note worker"
grep -q '10\.77\.0\.100$' /proc/net/fib_trie && note="$note vip"
echo "$note" >>gates
if [ "$1" = start ]; then : >"$node.open"; else rm -f "$node.open"; fi
`

// deadPDU is a fence agent that fails, and repeats all that it was given.
const deadPDU = "#!/bin/sh\ntr '\\n' ' ' >&2; echo >&2; exit 1\n"

const (
	gatePassword = "0pen-sesame"
	pduPassword  = "hunter2"
)

// fenced is a cluster whose nodes can have their power cut.
type fenced struct {
	*lab.Cluster
	t     *testing.T
	dir   string
	power map[*lab.Node]*lab.Switch
	bmc   map[*lab.Node]*lab.BMC
}

// newFenced does not start the nodes. The test fails if two workers ever ran at once, or a secret was logged.
func newFenced(t *testing.T) *fenced {
	f := &fenced{t: t, dir: t.TempDir(), power: map[*lab.Node]*lab.Switch{}, bmc: map[*lab.Node]*lab.BMC{}}
	f.Cluster = lab.New(t, lab.WithoutStarting())
	for name, script := range map[string]string{"worker": worker, "gate": gate, "pdu": deadPDU} {
		must(t, os.WriteFile(f.path(name), []byte(script), 0o700))
	}
	for _, node := range f.Nodes {
		f.power[node] = lab.NewSwitch(node)
	}
	t.Cleanup(func() {
		if clashes := f.lines("clashes"); clashes != nil {
			t.Errorf("%v started the worker while it ran elsewhere; it was started on %v", clashes, f.lines("workers"))
		}
		for _, node := range f.Nodes {
			f.demandNoSecret(node.Log())
		}
	})
	return f
}

func (f *fenced) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fenced) lines(name string) (lines []string) {
	text, _ := os.ReadFile(f.path(name))
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func (f *fenced) demandNoSecret(text string) {
	f.t.Helper()
	for _, secret := range []string{lab.BMCPassword, gatePassword, pduPassword} {
		if strings.Contains(text, secret) {
			f.t.Errorf("the secret %s is in:\n%s", secret, text)
		}
	}
}

// withIPMI gives each node a BMC, as the second level after a device that never works.
func (f *fenced) withIPMI() {
	ports := lab.Config{}
	for _, node := range f.Nodes {
		f.bmc[node] = lab.NewBMC(f.power[node])
		ports[node.Name] = lab.Config{"ipport": f.bmc[node].Port}
	}
	for _, node := range f.Nodes {
		node.Configure(func(c lab.Config) {
			c.Set("fence.pdu", lab.Config{"agent": f.path("pdu"), "params": lab.Config{"password": pduPassword}})
			c.Set("fence.ipmi", lab.Config{"agent": "fence_ipmilan", "level": 2, "nodes": ports, "params": lab.Config{
				"ip": f.Client.IPv4.String(), "username": lab.BMCUser, "password": lab.BMCPassword,
				"lanplus": true, "cipher": 3, "power_wait": 0,
			}})
		})
	}
}

// withSystemd gives a node a watchdog, and a systemd that has the worker's unit beside the others.
func (f *fenced) withSystemd(node *lab.Node, others map[string]string, resources ...lab.Config) *lab.Watchdog {
	watchdog := lab.NewWatchdog(f.power[node])
	units := map[string]string{"worker.service": "[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=" + f.path("worker") + " " + node.Name + "\n"}
	maps.Copy(units, others)
	node.BootSystemd(units)
	node.Configure(func(c lab.Config) {
		c.Set("fence", lab.Config{"watchdog": watchdog.Path, "watchdog_timeout": "2s"})
		c.Set("resources", resources)
	})
	return watchdog
}

// withOCF runs the worker through Debian's agent "anything", after the gate.
func (f *fenced) withOCF() {
	if _, err := os.Stat("/usr/lib/ocf/resource.d/heartbeat/anything"); err != nil {
		f.t.Skip("this needs resource-agents")
	}
	for _, node := range f.Nodes {
		node.Configure(func(c lab.Config) {
			c.Set("timeouts.lease", "4s") // since each lapse on a busy machine moves the resources
			c.Set("resources", []lab.Config{
				{"ocf": f.path("gate"), "monitor_interval": "1s", "params": lab.Config{"node": node.Name, "password": gatePassword}},
				{"name": "worker", "ocf": "heartbeat:anything", "params": lab.Config{
					"binfile": f.path("worker"), "cmdline_options": node.Name, "pidfile": f.path(node.Name + ".pid"),
				}},
			})
		})
	}
}

// boot starts nodes with nothing left of their resources, as after a power cut.
func (f *fenced) boot(nodes ...*lab.Node) {
	for _, node := range nodes {
		left, _ := filepath.Glob(f.path(node.Name + ".*"))
		for _, file := range left {
			must(f.t, os.Remove(file))
		}
		node.Start()
	}
}

// waitWorker waits until the worker runs on the active, which it returns.
func (f *fenced) waitWorker(except ...*lab.Node) *lab.Node {
	f.t.Helper()
	active := f.WaitActive(except...)
	f.WaitFor("the worker to run on "+active.Name, func() bool {
		workers := f.lines("workers")
		return workers != nil && workers[len(workers)-1] == active.Name
	})
	if resources := statusOf(f.t, active).Resources; !slices.Contains(resources, control.ResourceStatus{Name: "worker", Node: active.Name, State: control.ResourceStarted}) {
		f.t.Errorf("status has the resources %v", resources)
	}
	return active
}

// waitBlocked waits until a node's status names the command that would excuse another, and has no active.
func (f *fenced) waitBlocked(asked, unfenced *lab.Node) {
	f.t.Helper()
	status := waitWarning(f.Cluster, asked, "agentctl fence --confirm "+unfenced.Name)
	if status.Active != "" || !slices.Contains(status.Unfenced, unfenced.Name) {
		f.t.Errorf("while %s is not fenced, the status is %+v", unfenced.Name, status)
	}
	f.demandNoSecret(fmt.Sprint(status))
}

func (f *fenced) ctl(node *lab.Node, args ...string) string {
	f.t.Helper()
	return ctl(f.t, node, args...)
}

func (f *fenced) refused(node *lab.Node, want string, args ...string) (output string) {
	f.t.Helper()
	output, err := node.Ctl(args...)
	if !refusedWith(err, want) {
		f.t.Errorf("agentctl %v on %s ended with %v, and not with %q", args, node.Name, err, want)
	}
	f.demandNoSecret(fmt.Sprint(output, err))
	return output
}
