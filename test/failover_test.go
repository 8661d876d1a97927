package test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

func TestNoFaultLosesAMessage(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	live, backlog := startBothKindsOfTraffic(t, c)
	for _, f := range everyFault {
		t.Log(f.name)
		f.endure(t, c, live, backlog.flows)
	}
	live.flows()
	live.settle()
	backlog.settle()
}

func TestPlannedFailoverRepeatsNoPublish(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	planned.endure(t, c, backlog, nil)
	terminated.endure(t, c, backlog, nil)
	if report := backlog.settle(); report.Duplicates != 0 {
		t.Errorf("%d messages were stored twice", report.Duplicates)
	}
}

func TestIPv6Nodes(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithIPv6())
	live := startTraffic(t, c, ledger.Options{URLs: []string{urlOf(lab.VIP6.Addr())}})
	poweredOff.endure(t, c, live, nil)
	live.settle()
}

func TestFiveNodesSurviveTwoLosses(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithNodes(5))
	live := startTraffic(t, c, ledger.Options{})
	first := c.WaitHealthy()
	first.PowerOff()
	c.WaitActive().Kill()
	c.WaitActive()
	live.flows()
	live.settle()
}

func TestDeposedActiveConfirmsNothing(t *testing.T) {
	t.Parallel()
	for _, f := range []fault{isolated, frozen} {
		t.Run(f.name, func(t *testing.T) {
			c := lab.New(t)
			old, etcdLeader := waitSettled(c)
			// Its own address stays reachable, and no successor resets connections to it.
			_, channel, err := connect(t.Context(), c, old.IPv4)
			must(t, err)
			declare(t, channel, "orders")
			publish := func(key string) *amqp.DeferredConfirmation {
				pending, err := channel.PublishWithDeferredConfirm("", key, false, false, amqp.Publishing{Body: []byte("x")})
				must(t, err)
				return pending
			}
			for _, key := range []string{"orders", "unroutable"} {
				sendConfirmed(t, channel, key, amqp.Publishing{Body: []byte("x")})
			}

			f.strike(t, c, old, etcdLeader)
			pending := []*amqp.DeferredConfirmation{publish("unroutable"), publish("orders")}
			c.WaitActive(old)
			if f.name == frozen.name {
				old.Thaw()
			}
			// The library settles them when the old active closes the connection.
			for i, p := range pending {
				if confirmed, err := p.WaitContext(bounded(t)); confirmed || err != nil {
					t.Errorf("publish %d: confirmed %t, error %v", i, confirmed, err)
				}
			}
			c.WaitFor("the old active to drop its addresses", func() bool { return !old.HoldsVIP() })
		})
	}
}

func TestOneCopyConfirmsNothing(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	active := c.WaitHealthy()
	live := startTraffic(t, c, ledger.Options{})
	_, channel, err := connect(t.Context(), c, active.IPv4)
	must(t, err)
	declare(t, channel, "orders")

	passives := c.Others(active)
	lab.KillAll(passives...)
	pending, err := channel.PublishWithDeferredConfirm("", "orders", false, false, amqp.Publishing{})
	must(t, err)
	if confirmed, err := pending.WaitContext(bounded(t)); confirmed || err != nil {
		t.Errorf("with one copy: confirmed %t, error %v", confirmed, err)
	}
	waitReason(c, active, "in touch with 1 of 3 nodes")
	table := ctl(t, active, "status")
	if status := statusOf(t, active); status.Quorum || status.Active != "" || !strings.Contains(table, string(control.RoleUnreachable)) {
		t.Errorf("without a quorum the status is %+v\n%s", status, table)
	}

	passives[0].Start()
	live.flows()
	live.settle()
}

func TestEtcdOutageCausesNoTakeover(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	live := startTraffic(t, c, ledger.Options{})
	active, _ := waitSettled(c)
	epoch := statusOf(t, active).Epoch

	signalEtcd := func(signal syscall.Signal) {
		for _, node := range c.Nodes {
			node.SignalEtcd(signal)
		}
	}
	signalEtcd(syscall.SIGSTOP)
	if _, err := active.Ctl("failover"); err == nil || !strings.Contains(err.Error(), "etcd") {
		t.Errorf("a failover without etcd gave %v", err)
	}
	must(t, live.Await(bounded(t), 6000)) // at the traffic's rate, more than a lease
	signalEtcd(syscall.SIGKILL)

	c.WaitFor("etcd to come back", func() bool { return statusOf(t, active).EtcdLeader != "" })
	live.flows()
	if report := live.settle(); report.Reconnects != 0 || statusOf(t, active).Epoch != epoch {
		t.Errorf("clients reconnected %d times, and the epoch went from %d to %d", report.Reconnects, epoch, statusOf(t, active).Epoch)
	}
	crashed.endure(t, c, startTraffic(t, c, ledger.Options{}), nil)
}

func TestIdleConsumerIsReset(t *testing.T) {
	t.Parallel()
	for _, f := range []fault{poweredOff, isolated} {
		t.Run(f.name, func(t *testing.T) {
			c := lab.New(t)
			active, etcdLeader := waitSettled(c)
			idle := startIdleConsumer(t, c)
			f.strike(t, c, active, etcdLeader)
			idle.receivesAgain()
		})
	}
}

func TestWholeClusterComesBackInAnyOrder(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	live, backlog := startBothKindsOfTraffic(t, c)
	stops := []func(){
		func() { lab.KillAll(c.Nodes...) },
		func() {
			for _, node := range c.Nodes {
				node.PowerOff()
			}
		},
		func() {
			for _, node := range c.Nodes {
				if code := node.Stop(); code != 0 {
					t.Errorf("%s exited with status %d", node.Name, code)
				}
			}
		},
	}
	for round, stop := range slices.Concat(stops, stops) {
		c.WaitHealthy()
		stop()
		// Six rounds go through the six orders.
		order := slices.Concat(c.Nodes[round%3:], c.Nodes[:round%3])
		if round >= 3 {
			slices.Reverse(order)
		}
		for _, node := range order {
			node.Start()
			c.WaitFor(node.Name+" to listen to its peers", func() bool {
				row := rowOf(node, node)
				return row.Role != "" && row.Role != control.RoleJoining
			})
		}
		live.flows()
	}
	live.settle()
	backlog.settle()
}

func TestTwoOfThreeComeBackWithoutTheOldActive(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	old := c.WaitHealthy()
	lab.KillAll(c.Nodes...)
	for _, node := range c.Others(old) {
		node.Start()
	}
	backlog.flows()
	backlog.settle()
}

func TestNodeThatMissedMessagesDoesNotTakeOver(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("timeouts.restart_wait", "3s") }))
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	active := c.WaitHealthy()
	stale, current := c.Others(active)[0], c.Others(active)[1]
	stale.Kill()
	backlog.flows()
	if _, err := current.Ctl("failover", "--to", stale.Name); err == nil || !strings.Contains(err.Error(), stale.Name+" is not in sync") {
		t.Errorf("a failover to a node that is down gave %v", err)
	}

	lab.KillAll(active, current)
	stale.Start()
	current.Start()
	if next := c.WaitActive(); next != current {
		t.Errorf("%s took over", next.Name)
	}
	backlog.flows()
	backlog.settle()
}

func TestLastActiveSaysGoodbye(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithNodes(1))
	node := c.WaitHealthy()
	conn, _, err := connect(t.Context(), c, lab.VIP4.Addr())
	must(t, err)
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	node.Stop()
	if why := nextFrom(t, closed, "the goodbye"); why == nil || why.Code != amqp.ConnectionForced {
		t.Errorf("the client was told %v", why)
	}
}

// To such an active its partner is silent. Were it to drop that one, nobody could take over.
func TestAnActiveThatHearsNobodyIsReplaced(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("witnesses", []string{"n1"}) }))
	live := startTraffic(t, c, ledger.Options{})
	deafened.endure(t, c, live, nil)
	deafened.endure(t, c, live, nil)
	live.settle()
}
