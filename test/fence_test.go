package test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

func TestOCFResourcesFollowTheActiveAndIPMIFences(t *testing.T) {
	t.Parallel()
	f := newFenced(t)
	f.withIPMI()
	f.withOCF()
	f.boot(f.Nodes...)
	live := startTraffic(t, f.Cluster, ledger.Options{Rate: 1000})
	f.WaitHealthy()
	first := f.waitWorker()

	t.Log("a planned failover stops and starts them in order")
	f.ctl(first, "failover")
	second := f.waitWorker(first)
	if got, want := f.lines("gates"), []string{first.Name + " start broker", first.Name + " stop broker", second.Name + " start broker"}; !slices.Equal(got, want) {
		t.Errorf("the gates saw %q, want %q", got, want)
	}

	t.Log("a stop that fails is fenced")
	f.WaitHealthy()
	must(t, os.WriteFile(f.path(second.Name+".fails-stop"), nil, 0o600))
	f.refused(first, "must be fenced first", "failover", "--to", first.Name)
	f.power[second].WaitCut()
	f.waitWorker(second)
	live.flows()
	f.WaitFor("the power to return", f.bmc[second].On)

	t.Log("a passive whose leftovers will not stop cannot be forgotten")
	mend := f.bmc[second].Jam()
	second.Start()
	isUnfenced := func() bool { return slices.Contains(statusOf(t, f.WaitActive(second)).Unfenced, second.Name) }
	f.WaitFor("it to ask to be fenced", isUnfenced)
	f.refused(first, "may still be running the managed resources", "forget_cluster_node", "--yes", second.Name)
	second.Stop()
	f.boot(second)
	f.WaitFor("it to be excused", func() bool { return !isUnfenced() })
	mend()

	t.Log("a fence that is not confirmed blocks the takeover, until the daemon returns and stops its leftovers")
	crashed := f.WaitHealthy()
	mend = f.bmc[crashed].Jam()
	crashed.Kill()
	f.waitBlocked(second, crashed)
	f.refused(second, "add --yes", "fence", "--confirm", crashed.Name)
	client := control.NewSocketClient(filepath.Join(second.DataDir, "control.sock"))
	var stale control.FencePlan
	must(t, client.Call(bounded(t), http.MethodGet, control.FenceRoute+"?confirm=true&node="+crashed.Name, nil, &stale))
	crashed.Start()
	f.waitWorker(crashed)
	f.WaitHealthy()
	f.refused(second, "is not off", "fence", "--confirm", "--yes", crashed.Name)

	t.Log("a frozen active is not excused by that earlier question, and is fenced once the switch works")
	f.ctl(second, "failover", "--to", crashed.Name)
	f.waitWorker()
	f.WaitHealthy()
	crashed.Freeze()
	f.waitBlocked(second, crashed)
	if err := client.Call(bounded(t), http.MethodPost, control.FenceRoute, stale, nil); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("a stale confirmation ended with %v", err)
	}
	mend()
	f.power[crashed].WaitCut()
	last := f.waitWorker(crashed)
	live.flows()

	t.Log("a revived node has lost the list, and takes nobody for off unasked")
	survivor := f.Others(last, crashed)[0]
	f.power[last].Pull()
	f.WaitFor("the survivor to be alone", func() bool { return rowOf(survivor, last).Role == control.RoleUnreachable })
	f.refused(survivor, "agentctl fence --confirm", "failover", "--force", "--yes")
	for _, lost := range []*lab.Node{crashed, last} {
		f.waitBlocked(survivor, lost)
		f.ctl(survivor, "fence", "--confirm", "--yes", lost.Name)
	}
	f.waitWorker(crashed, last)
	live.flows()
	live.settle()
}

func TestSystemdUnitFollowsTheActiveAndTheWatchdogFences(t *testing.T) {
	t.Parallel()
	f := newFenced(t)
	watchdogs := map[*lab.Node]*lab.Watchdog{}
	for _, node := range f.Nodes {
		watchdogs[node] = f.withSystemd(node, nil,
			lab.Config{"ocf": f.path("gate"), "monitor_interval": "1s", "params": lab.Config{"node": node.Name, "password": gatePassword}},
			lab.Config{"systemd": "worker", "monitor_interval": "1s"})
	}
	f.boot(f.Nodes...)
	live := startTraffic(t, f.Cluster, ledger.Options{Rate: 1000})
	f.WaitHealthy()
	first := f.waitWorker()

	t.Log("a failed monitor restarts them where they are")
	must(t, os.Remove(f.path(first.Name+".open")))
	f.WaitFor("a second start", func() bool { return len(f.lines("workers")) == 2 })
	if again := f.waitWorker(); again != first {
		t.Errorf("they moved to %s at the first failure", again.Name)
	}

	t.Log("the watchdog rests during maintenance")
	f.ctl(first, "maintenance", "on")
	f.WaitFor("the watchdog to rest", func() bool { return !watchdogs[first].Armed() })
	f.ctl(first, "maintenance", "off")
	f.WaitFor("the watchdog to be armed", watchdogs[first].Armed)

	t.Log("a daemon that is stopped leaves no unit running and no countdown")
	f.WaitHealthy()
	if status := first.Stop(); status != 0 || watchdogs[first].Armed() {
		t.Errorf("the exit status is %d, and the watchdog is armed: %t", status, watchdogs[first].Armed())
	}
	f.waitWorker(first)
	first.Start()

	t.Log("an active without etcd stops them by itself, and so is not reset")
	cutOff := f.WaitHealthy()
	cutOff.Isolate()
	f.WaitFor("the watchdog to be disarmed", func() bool { return !watchdogs[cutOff].Armed() })
	if gates := f.lines("gates"); !strings.HasPrefix(gates[len(gates)-1], cutOff.Name+" stop") || cutOff.HoldsVIP() {
		t.Errorf("%s still serves, and the gates saw %q", cutOff.Name, gates)
	}
	f.Heal()
	f.waitWorker() // which may be there again, if its lease had not expired in etcd

	t.Log("a frozen active is reset before its successor starts them")
	frozen := f.WaitHealthy()
	frozen.Freeze()
	f.power[frozen].WaitCut()
	f.waitWorker(frozen)
	live.flows()
	live.settle()
}

func TestAUnitWhoseExecStopFailsIsFenced(t *testing.T) {
	t.Parallel()
	f := newFenced(t)
	for _, node := range f.Nodes {
		disk := "[Unit]\nDefaultDependencies=no\n[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\nExecStop=/usr/bin/test ! -e " + f.path(node.Name+".fails-stop") + "\n"
		f.withSystemd(node, map[string]string{"disk.service": disk}, lab.Config{"systemd": "disk"}, lab.Config{"systemd": "worker"})
	}
	f.boot(f.Nodes...)
	f.WaitHealthy()
	stuck := f.waitWorker()
	must(t, os.WriteFile(f.path(stuck.Name+".fails-stop"), nil, 0o600))
	_, _ = stuck.Ctl("failover") // which may not live to answer
	f.power[stuck].WaitCut()
	f.waitWorker(stuck)
	if !strings.Contains(stuck.Log(), "the ExecStop of disk.service has failed") {
		t.Errorf("%s does not say why", stuck.Name)
	}
}

func TestWithoutResourcesOnlyTheQuorumFencesAndNothingWaits(t *testing.T) {
	t.Parallel()
	f := newFenced(t)
	f.withIPMI()
	f.boot(f.Nodes...)
	live := startTraffic(t, f.Cluster, ledger.Options{Rate: 1000})
	cutOff := f.WaitHealthy()
	checks := f.refused(cutOff, "not every check passed", "fence", "--test")
	if strings.Count(checks, " ok\n") != 6 || strings.Count(checks, "password=[hidden]") != 6 {
		t.Errorf("fence --test said:\n%s", checks)
	}

	// Both sides still reach every BMC.
	mend := f.bmc[cutOff].Jam()
	cutOff.Isolate()
	active := f.WaitActive(cutOff)
	live.flows()
	f.refused(cutOff, "only the side with a quorum fences", "fence", "--yes", active.Name)
	f.WaitFor("an attempt to fence "+cutOff.Name, func() bool { return strings.Contains(active.Log(), "could not fence "+cutOff.Name) })

	mend()
	if said := f.ctl(active, "fence", "--yes", cutOff.Name); !strings.Contains(said, "through ipmi, and on again") {
		t.Errorf("agentctl fence said %q", said)
	}
	f.power[cutOff].WaitCut()
	live.flows()
	live.settle()
}
