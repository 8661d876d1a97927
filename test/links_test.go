package test

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// Messages go to a far site by the cluster's shovel, and come back by the far site's. So a
// fault at either is at the end that runs one link, and at the remote end of the other.
func TestShovelsLoseNothingWhenEitherSiteFails(t *testing.T) {
	t.Parallel()
	all := lab.New(t, lab.WithNodes(4), lab.WithConfig(func(n *lab.Node, config lab.Config) {
		if delete(config["nodes"].(lab.Config), "n4"); n.Name == "n4" {
			delete(config, "nodes")
			delete(config, "vip")
		}
	}))
	c, far := &lab.Cluster{Network: all.Network, Nodes: all.Nodes[:3]}, all.Nodes[3]
	ctl := func(node *lab.Node, args ...string) (output string) {
		t.Helper()
		c.WaitFor("agentctl "+args[0], func() bool {
			var err error
			output, err = node.Ctl(args...)
			return err == nil
		})
		return output
	}
	shovel := func(on *lab.Node, from string, ip netip.Addr, to, more string) {
		ctl(on, "set_parameter", "shovel", from, fmt.Sprintf(`{"src-uri": "amqp://", "src-queue": %q, "dest-uri": %q, "dest-queue": %q, "reconnect-delay": 0.05%s}`, from, urlOf(ip), to, more))
	}
	depth := func(on *lab.Node, queue string) int {
		_, rest, _ := strings.Cut(ctl(on, "list_queues", "-s", "name", "messages"), queue+"\t")
		count, _ := strconv.Atoi(strings.Fields(rest + " 0")[0])
		return count
	}
	comeBack := func() {
		before := depth(c.WaitActive(), "back")
		c.WaitFor("more messages to come back", func() bool { return depth(c.WaitActive(), "back") > before+300 })
	}

	active := c.WaitHealthy()
	tr := startTraffic(t, c, ledger.Options{Queue: "sent", HoldConsumer: true, Rate: 1000})
	shovel(active, "sent", far.IPv4, "away", "")
	shovel(far, "away", lab.VIP4.Addr(), "back", "")
	for _, f := range []fault{poweredOff, planned} {
		comeBack()
		f.endure(t, c, tr, nil)
	}
	comeBack()
	far.PowerOff()
	far.Start()
	comeBack()

	c.WaitFor("a passive to say where the shovel runs", func() bool {
		active = c.WaitActive()
		return strings.Contains(ctl(c.Others(active)[0], "shovel_status", "name", "state", "node"), "sent\trunning\t"+active.Name)
	})
	ctl(active, "pause_link", "shovel", "sent")
	if listed := ctl(active, "list_parameters"); strings.Contains(listed, lab.Password+"@") || !strings.Contains(listed, `"paused":true`) {
		t.Errorf("list_parameters said:\n%s", listed)
	}
	c.WaitFor("the shovel to stop", func() bool { return strings.Contains(ctl(active, "list_queues", "name", "consumers"), "sent\t0") })
	c.WaitFor("all to come back", func() bool { return depth(far, "away") == 0 })
	shovel(active, "back", lab.VIP4.Addr(), "sent", `, "src-delete-after": "queue-length"`)
	c.WaitFor("all to be put back", func() bool { return depth(active, "back") == 0 })

	// Putting them back has changed their order, and a link's duplicates are not marked.
	report, err := tr.Finish(bounded(t))
	report.OutOfOrder, report.UnflaggedRepeats = 0, 0
	must(t, err)
	must(t, report.Err())
	t.Logf("%d confirmed, %d duplicates", report.Confirmed, report.Duplicates)
}
