package test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

func takeovers(t *testing.T, asked *lab.Node) []control.Takeover {
	t.Helper()
	return ctlJSON[control.History](t, asked, "history").Takeovers
}

// wantTakeovers matches the end of the history. Each pattern is for "FROM TO REASON".
func wantTakeovers(t *testing.T, asked *lab.Node, patterns ...string) {
	t.Helper()
	var lines strings.Builder
	for _, takeover := range takeovers(t, asked) {
		fmt.Fprintln(&lines, takeover.From, takeover.To, takeover.Reason)
	}
	if !regexp.MustCompile(`(^|\n)` + strings.Join(patterns, ".*\n") + ".*\n$").MatchString(lines.String()) {
		t.Fatalf("the history on %s is\n%swant it to end with %q", asked.Name, &lines, patterns)
	}
}

// waitTakeoverStored is needed because a node has a second to put the last takeover on its disk.
func waitTakeoverStored(t *testing.T, c *lab.Cluster, node *lab.Node) {
	c.WaitFor(node.Name+" to store the last takeover", func() bool {
		stored, _ := os.ReadFile(node.DataDir + "/history.json")
		return strings.Contains(string(stored), fmt.Sprintf(`"epoch": %d,`, statusOf(t, node).Epoch))
	})
}

func TestOperatorsSayWhereTheServiceRuns(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithPlainDisks(), lab.WithConfig(func(n *lab.Node, config lab.Config) {
		config.Set("service.priority", map[string]int{"n2": 5, "n3": 10}[n.Name])
		config.Set("service.failback_after", "1s")
		config.Set("service.on_role_change", []string{"/bin/sh", "-c", `echo "$1" >> "$0"`, n.ConfigFile + ".roles"})
	}))
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	waitActiveOn(c, n3)
	live := startTraffic(t, c, ledger.Options{Rate: 1000})

	t.Log("standby, and failback")
	wantComplaint(t, n1, `no node named "n9"`, "standby", "n9")
	wantOutput(t, n1, "n3 is on standby. n2 is active.\n", "standby", "n3")
	live.flows()
	c.WaitHealthy()
	wantComplaint(t, n1, "n3 is on standby", "failover", "n3")
	wantOutput(t, n1, "n1 is on standby. n2 is active. If n2 fails, no other node can take over.\n", "standby")
	wantComplaint(t, n2, "nothing was changed: n2 is active", "standby")
	ctl(t, n2, "unstandby", "n3")
	waitActiveOn(c, n3)
	live.flows()
	wantTakeovers(t, n1, "n3 n2 .*: n3 is on standby", "n2 n3 .*: n3 has a higher priority")

	t.Log("maintenance, of which a node that is away hears later")
	n1.Stop()
	ctl(t, n2, "maintenance", "on")
	ctl(t, n3, "failover", "n2")
	live.flows()
	n1.Start()
	c.WaitHealthy()
	waitTakeoverStored(t, c, n2)
	n2.Stop()
	waitReason(c, n3, "maintenance is on")
	n1.Kill()
	waitReason(c, n3, "a quorum needs")
	wantComplaint(t, n3, "nothing was changed: n3 is in touch with 1 of 3 nodes", "maintenance", "off")

	t.Log("it outlasts every process, and the service resumes where it was")
	n3.Kill()
	startAll(n1, n2, n3)
	waitActiveOn(c, n2)
	live.flows()
	if table := ctl(t, n1, "status"); !strings.Contains(table, "maintenance is on since") || !regexp.MustCompile(`n1 +passive \(standby\) +yes`).MatchString(table) {
		t.Errorf("the status is:\n%s", table)
	}

	t.Log("only an operator replaces an active that dies in maintenance")
	wantTakeovers(t, n1, "n3 n2 .*: an operator asked", "n2 n2 ")
	n2.Kill()
	waitReason(c, n3, "maintenance is on, so the service waits for n2")
	ctl(t, n1, "failover")
	live.flows()
	wantTakeovers(t, n1, "n2 n2 ", "n2 n3 an operator asked, as n2 ")

	t.Log("with only a node on standby left, the service waits")
	n2.Start()
	ctl(t, n1, "maintenance", "off")
	c.WaitHealthy()
	ctl(t, n1, "standby", "n2")
	n3.Stop()
	waitReason(c, n1, "n1 is on standby")
	wantOutput(t, n2, "n1 may serve again. n1 is active. If n1 fails, no other node can take over.\n", "unstandby", "n1")
	live.flows()
	live.settle()

	t.Log("one node answers alone, from its disk")
	waitTakeoverStored(t, c, n2)
	lab.KillAll(n1, n2)
	n2.Start()
	c.WaitFor("n2 to answer", func() bool { table, _ := n2.Ctl("history"); return strings.Contains(table, "is on standby") })
	wantTakeovers(t, n2, "n3 n2 ", "n2 n3 ", "n3 n2 ", "n2 n2 ", "n2 n3 ", "n3 n1 ")

	roles, err := os.ReadFile(n3.ConfigFile + ".roles")
	const want = "passive active passive active passive passive active passive stopped" // it was killed once
	if got := strings.Join(strings.Fields(string(roles)), " "); err != nil || got != want {
		t.Errorf("on_role_change was told %q: %v", got, err)
	}
}
