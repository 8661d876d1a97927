package test

import (
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

var withAutoheal = lab.WithConfig(func(_ *lab.Node, c lab.Config) { c.Set("cluster_partition_handling", "autoheal") })

func (c activeCluster) waitLogged(node *lab.Node, text string) {
	c.t.Helper()
	c.WaitFor(node.Name+" to log "+text, func() bool { return strings.Contains(node.Log(), text) })
}

// passes lists the health routes on which a node answers 200.
func (c activeCluster) passes(node *lab.Node) (routes []string) {
	c.t.Helper()
	client := http.Client{Timeout: patience, Transport: &http.Transport{DialContext: c.Client.DialContext, DisableKeepAlives: true}}
	for _, route := range []string{control.LiveRoute, control.ClientsRoute, control.ActiveRoute} {
		response, err := client.Get("http://" + netip.AddrPortFrom(node.IPv4, 15672).String() + route)
		must(c.t, err)
		if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
			routes = append(routes, filepath.Base(route))
		}
	}
	return routes
}

func (c activeCluster) wantPasses(node *lab.Node, routes ...string) {
	c.t.Helper()
	if got := c.passes(node); !slices.Equal(got, routes) {
		c.t.Errorf("%s passes the checks %v, want %v", node.Name, got, routes)
	}
}

// startHAProxy runs the sample as it is, on the clients' host.
func (c activeCluster) startHAProxy() netip.Addr {
	haproxy := c.Client.Command("haproxy", "-db", "-f", "../packaging/haproxy.cfg")
	haproxy.Stderr = c.t.Output()
	must(c.t, haproxy.Start())
	c.t.Cleanup(func() { _, _ = haproxy.Process.Kill(), haproxy.Wait() })
	return c.Client.IPv4
}

func TestAMinorityPausesAndHAProxyFollows(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("haproxy"); err != nil {
		t.Skip("this test needs haproxy")
	}
	c := activeCluster{lab.New(t, lab.WithPlainDisks()), t}
	first, _ := waitSettled(c.Cluster)
	c.wantPasses(first, "live", "clients", "active")
	c.wantPasses(c.Others(first)[0], "live")
	balanced := c.trafficAt("ha.balanced", c.startHAProxy())
	c.run(first, "failover")
	balanced.flows()

	c.goActiveActive()
	active := c.WaitHealthy()
	lonely, other := c.Others(active)[0], c.Others(active)[1]
	c.wantPasses(lonely, "live", "clients")
	direct := c.trafficAt("ha.direct", lonely.IPv4)
	c.place("ha.direct", lonely)

	c.cutOff(lonely)
	c.waitAccepts(lonely, false)
	c.wantPasses(lonely, "live")
	balanced.flows()
	c.WaitFor("both sides to list the partition", func() bool {
		majority, minority := statusOf(t, other).Partitions, statusOf(t, lonely).Partitions
		return len(majority) == 2 && slices.Equal(majority[0].Unheard, []string{lonely.Name}) &&
			reflect.DeepEqual(minority, []control.Partition{{Node: lonely.Name, Unheard: []string{c.Others(lonely)[0].Name, c.Others(lonely)[1].Name}}})
	})
	c.waitLogged(other, "a partition has begun: "+active.Name+" does not hear "+lonely.Name)
	c.Heal()
	direct.flows()
	c.waitLogged(other, "a partition has ended: "+active.Name)

	// With a quorum, but with no way to the active.
	c.WaitHealthy()
	c.CutLink(lonely, active)
	c.waitLogged(lonely, "this node cannot keep up with an active")
	c.Heal()
	direct.flows()
	balanced.flows()
	if report := direct.settle(); report.Reconnects < 4 {
		t.Errorf("the clients were not closed both times: %+v", report)
	}
	balanced.settle()
}

// spoolOn cuts a node off, and returns a publisher whose messages it confirms meanwhile.
func (c activeCluster) spoolOn(node *lab.Node, queue string, fallback netip.Addr) traffic {
	c.t.Helper()
	c.trafficAt(queue, lab.VIP4.Addr()).settle() // a minority declares nothing new
	c.cutOff(node)
	c.WaitActive(node)
	c.waitLogged(node, "by autoheal")
	c.waitAccepts(node, true)
	tr := startTraffic(c.t, c.Cluster, ledger.Options{Queue: queue, Rate: gentleRate, HoldConsumer: true, URLs: []string{urlOf(node.IPv4), urlOf(fallback)}})
	waitWarning(c.Cluster, node, "at risk: "+node.Name+" has a spool")
	c.WaitFor("the spool to be counted", func() bool { return rowOf(node, node).Spooled > 0 })
	if node.HoldsVIP() {
		c.t.Errorf("%s holds the VIP in a minority", node.Name)
	}
	return tr
}

func (c activeCluster) waitUnspooled(node *lab.Node) {
	c.t.Helper()
	c.WaitFor("the spool to go", func() bool {
		_, err := os.Stat(filepath.Join(node.DataDir, "spool"))
		return os.IsNotExist(err)
	})
}

func TestAutohealInActivePassive(t *testing.T) {
	t.Parallel()
	c := activeCluster{lab.New(t, withAutoheal), t}
	former, _ := waitSettled(c.Cluster)
	tr := c.spoolOn(former, "orders", lab.VIP4.Addr())
	c.Heal()
	c.waitUnspooled(former)
	c.waitAccepts(former, false)
	tr.flows()
	if report := tr.settle(); report.Duplicates > 0 {
		t.Errorf("messages came twice: %+v", report)
	}
}

// spoolDepth makes the healing last long enough for a crash to fall into it.
const spoolDepth = 10_000

func (c activeCluster) publishNumbers(node *lab.Node, queue string) {
	c.t.Helper()
	_, ch, err := connect(bounded(c.t), c.Cluster, node.IPv4)
	must(c.t, err)
	confirmations := make([]*amqp.DeferredConfirmation, spoolDepth)
	for i := range confirmations {
		confirmations[i], err = ch.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{MessageId: strconv.Itoa(i), Body: make([]byte, 1<<10)})
		must(c.t, err)
	}
	if slices.ContainsFunc(confirmations, func(d *amqp.DeferredConfirmation) bool { return !d.Wait() }) {
		c.t.Fatal("a message was not confirmed")
	}
}

func TestAutohealOutlastsCrashesInAMinorityAndWhileHealing(t *testing.T) {
	t.Parallel()
	c := newActiveCluster(t, withAutoheal)
	active, etcdLeader := waitSettled(c.Cluster)
	lonely := c.Others(active, etcdLeader)[0]
	majority := c.trafficAt("ha.majority", active.IPv4)
	_, ch, err := connect(t.Context(), c.Cluster, active.IPv4)
	must(t, err)
	declare(t, ch, "ha.deep")
	tr := c.spoolOn(lonely, "ha.minority", lonely.IPv4)
	c.publishNumbers(lonely, "ha.deep")
	lonely.PowerOff()
	lonely.Start()
	tr.flows()
	majority.flows()

	c.Heal()
	c.WaitFor("the healing to begin", func() bool { return c.queue(active, "ha.deep").Messages > 0 })
	lonely.Kill() // or its idle clients would wait for their heartbeats
	lonely.PowerOff()
	t.Logf("the crash came after %d of %d messages", c.queue(active, "ha.deep").Messages, spoolDepth)
	lonely.Start()
	c.waitUnspooled(lonely)
	tr.flows()
	tr.settle()
	majority.settleConnected()

	if held := c.queue(active, "ha.deep").Messages; held != spoolDepth {
		t.Fatalf("%d messages have come of %d", held, spoolDepth)
	}
	deliveries, err := ch.Consume("ha.deep", "", true, false, false, false, nil)
	must(t, err)
	for i := range spoolDepth {
		if id := (<-deliveries).MessageId; id != strconv.Itoa(i) {
			t.Fatalf("message %d is %q", i, id)
		}
	}
}

func TestRevivalKeepsMirroredQueuesAndNoSpoolIsReset(t *testing.T) {
	t.Parallel()
	c := newActiveCluster(t, withAutoheal)
	old, _ := waitSettled(c.Cluster)
	survivor, spooler := c.Others(old)[0], c.Others(old)[1]
	backlog := startTraffic(t, c.Cluster, ledger.Options{Queue: "ha.backlog", Rate: gentleRate, HoldConsumer: true})
	c.place("ha.backlog", old)
	must(t, c.spoolOn(spooler, "ha.stranded", spooler.IPv4).Close(bounded(t)))
	old.PowerOff()
	spooler.PowerOff()
	c.Heal()

	waitReason(c.Cluster, survivor, "a quorum needs 2")
	c.run(survivor, "failover", "--force", "--yes")
	backlog.flows()

	startAll(old, spooler)
	waitWarning(c.Cluster, spooler, "revived on "+survivor.Name)
	wantCtlRefusal(t, spooler, "has a spool of confirmed messages", "reset", "--yes")
	waitWarning(c.Cluster, old, "revived on "+survivor.Name)
	c.run(old, "reset", "--yes")
	waitWarning(c.Cluster, survivor, filepath.Join(old.DataDir, "set-aside", "queues-"))
	c.WaitFor("the node that was reset to mirror again", func() bool {
		return slices.Contains(c.queue(survivor, "ha.backlog").SynchronisedMirrors, old.Name)
	})
	backlog.settle()
}
