//go:build vm

package vm

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/test/internal/lab"
)

// noSwitch is a fence agent that never confirms, so each takeover from a lost node waits for the test.
const noSwitch = "#!/bin/sh\n! grep -q action=off\n"

// overview is the witness's status, which costs the guests nothing. It is empty if that does not answer.
func (s *site) overview() control.Status {
	status, _ := control.NewSocketClient(filepath.Join(s.dir, "witness", "control.sock")).Status(s.bounded())
	return status
}

func (s *site) waitWarning(phrase string) {
	s.t.Helper()
	s.waitFor("a warning with "+phrase, func() bool {
		return slices.ContainsFunc(s.overview().Warnings, func(warning string) bool { return strings.Contains(warning, phrase) })
	})
}

func (s *site) waitReason(g *guest, phrase string) {
	s.t.Helper()
	s.waitFor(g.name+" to say "+phrase, func() bool {
		return slices.ContainsFunc(s.overview().Nodes, func(row control.NodeStatus) bool { return row.Name == g.name && strings.Contains(row.Reason, phrase) })
	})
}

func TestWarrenOnDRBDNeverPromotesAStaleDisk(t *testing.T) {
	s := newSite(t)
	s.makeDRBD("")
	shared := lab.Config{"device": drbdDevice, "drbd": drbdResource, "timeout": "2m", "mount_options": []string{"noinit_itable"}}
	s.startWitness(func(c lab.Config) { c.Set("shared_disk", shared) })
	for _, g := range s.guests {
		g.write("/etc/warren/fence", noSwitch, 0o700)
		g.configure(func(c lab.Config) {
			c.Set("shared_disk", shared)
			c.Set("fence.none.agent", "/etc/warren/fence")
			c.Set("disk_free_limit", "4MiB") // and so a small reserve to copy
		})
		g.startWarrend()
	}
	n1, n2 := s.guests[0], s.guests[1]

	t.Log("a resource that would go on alone unasked is refused")
	s.waitWarning("give it fencing resource-and-stonith")
	for _, g := range s.guests {
		g.run(`sed -i 's|meta-disk internal;|& disk { fencing resource-and-stonith; } handlers { fence-peer "/bin/agentctl drbd_fence_peer"; }|' /etc/drbd.d/global_common.conf
			sync; drbdadm adjust r0`)
	}
	s.waitReason(n1, "the cluster is new: the shared disk is not formatted yet")
	n1.run("agentctl format_shared_disk --yes")
	s.makeActive(n1)
	traffic := s.startTraffic()
	traffic.flows()

	t.Log("a handover demotes one and promotes the other")
	n1.run("agentctl failover --to n2")
	n1.want("drbdadm role r0", "Secondary/Primary")
	traffic.flows()

	t.Log("the survivor of a power loss is promoted once the other is confirmed off")
	s.waitSettled()
	n2.powerOff()
	s.waitWarning("agentctl fence --confirm n2")
	n1.await("drbdadm role r0", "Secondary/Unknown")
	n1.run("agentctl fence --confirm --yes n2")
	s.waitActive(n1)
	traffic.flows()
	s.boot(n2)
	n2.run("drbdadm up r0")
	n2.startWarrend()
	s.makeActive(n1)

	t.Log("a secondary that was cut off still calls itself UpToDate, and does not take over")
	n2.drbdLink.Isolate()
	n1.await("drbdadm dstate r0", "UpToDate/Outdated")
	traffic.flows()
	n1.powerOff()
	s.waitReason(n2, "only {n1} hold every message")
	n2.want("drbdadm dstate r0; drbdadm role r0", "UpToDate/DUnknown\nSecondary/Unknown")
	n2.want("drbdadm primary r0 2>/dev/null || echo refused", "refused")

	t.Log("the node that has every message returns, and the other catches up")
	s.drbdLink.Heal()
	s.boot(n1)
	n1.run("drbdadm up r0")
	n1.startWarrend()
	s.waitActive(n1)
	s.makeActive(n2)
	traffic.flows()

	t.Log("writes go on although the handler fails")
	n2.run("mv /bin/agentctl /bin/agentctl.away")
	n1.drbdLink.Isolate()
	s.waitWarning("only the DRBD disk of n2")
	traffic.flows()
	n2.run("mv /bin/agentctl.away /bin/agentctl")
	s.drbdLink.Heal()
	s.waitUpToDate()
	s.makeActive(n2)

	t.Log("a daemon that was killed leaves DRBD primary, and its next run demotes that")
	n2.signalWarrend("KILL")
	s.waitWarning("agentctl fence --confirm n2")
	n2.want("drbdadm role r0", "Primary/Secondary")
	n2.startWarrend()
	s.waitActive(n1)
	traffic.flows()
	traffic.finish()
}
