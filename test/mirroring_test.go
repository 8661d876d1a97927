package test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/test/internal/lab"
)

// place is a row of list_queues.
type place struct {
	Name, State, Master string
	Mirrors             []string
	Synchronised        []string `json:"synchronised_mirrors"`
	Waiting             []string `json:"waiting_mirrors"`
}

func placeOf(t testing.TB, asked *lab.Node, queue string) place {
	t.Helper()
	for _, row := range ctlJSON[[]place](t, asked, "list_queues", "name", "state", "master", "mirrors", "synchronised_mirrors", "waiting_mirrors") {
		if row.Name == queue {
			return row
		}
	}
	t.Fatalf("%s lists no queue %s", asked.Name, queue)
	return place{}
}

// isOn reports whether the queue runs, and these nodes and no others hold it, all in sync.
func (p place) isOn(nodes ...*lab.Node) bool {
	return p.State == "running" && len(p.Mirrors) == len(nodes)-1 && !slices.ContainsFunc(nodes, func(n *lab.Node) bool {
		return n.Name != p.Master && !slices.Contains(p.Synchronised, n.Name)
	})
}

// mirrorOn sets a policy, with RabbitMQ's names for the nodes, for the queues whose names start with its own.
func mirrorOn(t testing.TB, asked *lab.Node, name string, nodes ...*lab.Node) {
	t.Helper()
	var listed []string
	for _, node := range nodes {
		listed = append(listed, fmt.Sprintf(`"rabbit@%s"`, node.Name))
	}
	ctl(t, asked, "set_policy", name, "^"+name, fmt.Sprintf(`{"ha-mode": "nodes", "ha-params": [%s]}`, strings.Join(listed, ", ")))
}

func TestAnOperatorGoesActiveActiveAndBack(t *testing.T) {
	t.Parallel()
	const backlog = 2000
	c := lab.New(t, lab.WithNodes(4), lab.WithPlainDisks())
	a, _ := waitSettled(c)
	others := c.Others(a)
	b, cc, d := others[0], others[1], others[2]
	waitOn := func(queue string, nodes ...*lab.Node) {
		t.Helper()
		c.WaitFor(queue+" to reach its nodes", func() bool { return placeOf(t, d, queue).isOn(nodes...) })
	}

	mirrorOn(t, b, "orders", a, b)
	mirrorOn(t, b, "deep", a, b)
	ctl(t, b, "set_policy", "wide", "^wide", `{"ha-mode": "all"}`)
	deep := bulk{t, c, "deep", 1 << 10}
	deep.fill(backlog, anyRoom)
	for i := range 4 {
		bulk{t, c, fmt.Sprint("wide", i), 16}.fill(10, anyRoom)
	}
	orders := startTraffic(t, c, ledger.Options{Queue: "orders", Rate: 1000})
	wantComplaint(t, b, "while the cluster is active-passive", "move_queue", "orders", b.Name)

	t.Log("to active-active")
	fewer := ctlJSON[struct {
		Queues []admin.FewerCopies `json:"fewer_copies"`
	}](t, b, "mode", "active-active", "--dry-run").Queues
	if want := []admin.FewerCopies{{Vhost: "/", Queue: "deep", Policy: "deep", Now: 4, Then: 2}, {Vhost: "/", Queue: "orders", Policy: "orders", Now: 4, Then: 2}}; !slices.Equal(fewer, want) {
		t.Errorf("the dry run lists %+v", fewer)
	}
	wantComplaint(t, b, "leaves 2 queues with fewer copies", "mode", "active-active")
	wantOutput(t, b, "mode: active-passive\n", "mode")
	if state := ctlJSON[admin.ModeState](t, b, "mode", "active-active", "--yes"); state.Mode != admin.ActiveActive || state.Mirrored != 6 || state.Moving != 0 {
		t.Fatalf("the mode is %+v", state)
	}
	waitOn("orders", a, b)
	activeCluster{c, t}.waitAllAccept()
	orders.flows()

	t.Log("a manual sync")
	waitOn("deep", a, b)
	ctl(t, d, "move_queue", "deep", b.Name)
	mirrorOn(t, d, "deep", a, b, cc)
	waits := func() bool { return slices.Equal(placeOf(t, d, "deep").Waiting, []string{cc.Name}) }
	c.WaitFor("the new mirror to wait", waits)
	c.CutLink(b, cc) // so that the copy cannot end before it is cancelled
	if ctl(t, d, "sync_queue", "deep", "--no-wait"); waits() {
		t.Error("the mirror still waits after sync_queue")
	}
	if ctl(t, d, "cancel_sync_queue", "deep"); !waits() {
		t.Error("the mirror does not wait after cancel_sync_queue")
	}
	c.Heal()
	c.WaitHealthy()
	ctl(t, d, "sync_queue", "deep")
	if got := placeOf(t, d, "deep"); !got.isOn(a, b, cc) {
		t.Fatalf("after sync_queue: %+v", got)
	}

	t.Log("a migration by policy")
	afar := startTraffic(t, c, ledger.Options{URLs: []string{urlOf(b.IPv4)}, Queue: "orders.afar", Rate: 1000})
	mirrorOn(t, d, "orders", cc, d)
	waitOn("orders", cc, d)
	waitOn("orders.afar", cc, d)
	orders.flows()
	afar.flows()

	t.Log("moves")
	wantComplaint(t, d, "does not list "+d.Name, "move_queue", "deep", d.Name)
	ctl(t, d, "move_queue", "deep", "rabbit@"+cc.Name)
	wantOutput(t, cc, "", "list_queues", "-s", "--offline")
	if row := fmt.Sprintf("deep\t%d\t<rabbit@%s.0.0.0>\n", backlog, cc.Name); !strings.Contains(ctl(t, cc, "list_queues", "--local", "name", "messages", "pid"), row) {
		t.Errorf("%s does not list %q", cc.Name, row)
	}
	for _, next := range []*lab.Node{cc, d} {
		ctl(t, a, "move_queue", "orders", next.Name)
		orders.flows()
	}
	masters := ctlJSON[admin.ModeState](t, b, "rebalance").Masters
	if counts := slices.Sorted(maps.Values(masters)); !slices.Equal(counts, []int{1, 2, 2, 2}) {
		t.Errorf("after rebalance the masters are %v", masters)
	}
	if said := ctl(t, d, "cluster_status"); !strings.Contains(said, "Serving Nodes\n\nn1\nn2\nn3\nn4\n") || !strings.HasSuffix(said, "Network Partitions\n\n(none)\n") {
		t.Errorf("cluster_status said %s", said)
	}
	afar.flows()
	afar.settleConnected()

	t.Log("back to active-passive")
	if said := ctl(t, d, "mode", "active-passive"); !strings.Contains(said, "are disconnected") || !strings.HasSuffix(said, "mode: active-passive\n") {
		t.Errorf("it said %s", said)
	}
	for _, node := range others {
		activeCluster{c, t}.waitAccepts(node, false)
	}
	waitOn("orders", c.Nodes...)
	orders.flows()
	orders.settleConnected()
	deep.drain(backlog, new(atomic.Int64))
}
