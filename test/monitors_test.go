package test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

const (
	// refuseMonitor leaves real clients alone, who come over the network.
	refuseMonitor = "iif lo tcp dport {5671, 5672} reject with tcp reset"
	dropPings     = "icmp type echo-reply drop"
)

func runOn(t *testing.T, n *lab.Node, program string, args ...string) {
	t.Helper()
	if output, err := n.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q on %s: %v: %s", program, args, n.Name, err, output)
	}
}

// filterInput replaces a node's rules.
func filterInput(t *testing.T, n *lab.Node, rules ...string) {
	t.Helper()
	runOn(t, n, "nft", "flush ruleset; table inet test { chain input { type filter hook input priority 0; "+strings.Join(append(rules, ""), "; ")+"}; }")
}

func failCount(asked, about *lab.Node) int {
	if failures := rowOf(asked, about).Failures; failures != nil {
		return failures.Count
	}
	return 0
}

func TestMonitorsRestartAndThenMoveTheService(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithPlainDisks(), lab.WithoutStarting())
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	for i, n := range c.Nodes {
		runOn(t, n, "sh", "-ec", fmt.Sprintf(
			"ip link add front up type veth peer name cable; ip link set cable up; ip address add 10.88.0.%d/24 dev front", i+1))
		n.Configure(func(config lab.Config) {
			config.Set("vip.addresses", []string{lab.VIP4.String(), "10.88.0.100/24"})
			config.Set("service.priority", -i)
			config.Set("service.monitor_interval", "200ms")
			config.Set("service.migration_threshold", 2)
			config.Set("service.ping_targets", []string{"10.77.0.99", c.Client.IPv4.String()})
		})
	}
	startAll(c.Nodes...)
	if c.WaitHealthy() != n1 {
		ctl(t, n1, "failover", "n1")
	}
	live := startTraffic(t, c, ledger.Options{Rate: 1000})

	t.Log("in maintenance a failure is only shown")
	ctl(t, n1, "maintenance", "on")
	before := statusOf(t, n1).Epoch
	for _, n := range c.Nodes {
		filterInput(t, n, refuseMonitor)
	}
	if status := waitWarning(c, n2, "a monitor fails on n1, and maintenance is on"); status.Epoch != before || answeredRow(t, n1, n1).Failures != nil {
		t.Errorf("something was done: %+v", status)
	}

	t.Log("a fault that follows the service takes it to each node once, and it serves on from the last")
	ctl(t, n1, "maintenance", "off")
	c.WaitFor("n3 to go on failing", func() bool { return failCount(n1, n3) > 6 })
	live.flows()
	wantTakeovers(t, n2,
		"n1 n1 n1 restarted the service: the broker failed its monitor", "n1 n2 .*its fail count has reached 2",
		"n2 n2 n2 restarted the service", "n2 n3 .*its fail count has reached 2", "n3 n3 n3 restarted the service")
	if table := ctl(t, n1, "status"); !strings.Contains(table, "fail count of n2: 2") || !strings.Contains(table, "agentctl cleanup n2") {
		t.Errorf("the status is:\n%s", table)
	}

	t.Log("cleanup")
	ctl(t, n1, "maintenance", "on") // lest a try that is under way count afterwards
	for _, n := range c.Nodes {
		filterInput(t, n)
	}
	wantOutput(t, n3, "Cleared the fail count of n2.\n", "cleanup", "n2")
	if answeredRow(t, n2, n2).Failures != nil || failCount(n1, n1) != 2 {
		t.Errorf("the status is:\n%s", ctl(t, n1, "status"))
	}
	live.flows()
	wantOutput(t, n3, "Cleared the fail count of n1, n2, n3.\n", "cleanup")
	ctl(t, n1, "maintenance", "off")

	t.Log("the service leaves a node that reaches no ping target, for one that does")
	c.WaitHealthy()
	filterInput(t, n1, dropPings)
	filterInput(t, n3, dropPings)
	waitActiveOn(c, n2)
	live.flows()

	t.Log("and a node whose link has no carrier, even for one that does not")
	runOn(t, n2, "ip", "link", "set", "cable", "down")
	waitActiveOn(c, n1)
	live.flows()
	wantTakeovers(t, n1, "n3 n3 ", "n3 n2 .*n3 reaches none of its ping targets, and n2 does", "n2 n1 .*front has no carrier")

	t.Log("an address that is removed comes back")
	runOn(t, n1, "ip", "address", "del", lab.VIP4.Addr().String()+"/32", "dev", lab.Interface)
	waitActiveOn(c, n1)
	live.flows()

	t.Log("a node that cannot start is barred at once")
	squatter, err := n3.Listen("tcp", ":5672")
	must(t, err)
	defer squatter.Close()
	wantComplaint(t, n2, "n3 did not take over", "failover", "n3")
	waitWarning(c, n1, "n3 has reached migration_threshold")
	live.flows()
	live.settle()
}

// waitMonitored waits until the monitor has connected a few more times, as the node's kernel counts them.
func waitMonitored(t *testing.T, c *lab.Cluster, n *lab.Node) {
	accepted := func() int {
		counters, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/snmp", n.PID()))
		must(t, err)
		passiveOpens, err := strconv.Atoi(string(regexp.MustCompile(`Tcp:(?: -?\d+){5} (\d+)`).FindSubmatch(counters)[1]))
		must(t, err)
		return passiveOpens
	}
	before := accepted()
	c.WaitFor("the monitor to connect", func() bool { return accepted() > before+10 })
}

func TestTheMonitorGetsInWhereNoClientCould(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	c := lab.New(t, lab.WithNodes(1), lab.WithPlainDisks(), ca.onEveryNode(map[string]any{
		"listeners.tcp": []string{}, "auth_mechanisms": "EXTERNAL", "ssl_cert_login_from": "common_name",
		"ssl_options.verify": "verify_peer", "ssl_options.fail_if_no_peer_cert": true,
		"proxy_protocol": "127.0.0.0/8", "connection_max": 1,
		"service.monitor_interval": "10ms", "service.monitor_timeout": "1s", "timeouts.stall": "500ms", "service.failure_timeout": "2100ms",
	}))
	node := c.WaitHealthy()
	epoch := statusOf(t, node).Epoch
	sensor := visitor{from: c.Client, tls: ca.client(ca.issue(lab.User, year))}
	sensor.enter(t)
	waitMonitored(t, c, node)
	wantTurnedAway(t, map[string]visitor{"no room": sensor})
	for range 5 {
		wantOutput(t, node, lab.User+"\n", "list_connections", "-s", "user")
		wantOutput(t, node, "", "list_queues", "-s")
	}

	ctl(t, node, "set_vm_memory_high_watermark", "0.000001")
	waitMonitored(t, c, node)
	ctl(t, node, "set_vm_memory_high_watermark", "0.9")
	ctl(t, node, "delete_user", lab.User)
	ctl(t, node, "delete_vhost", "/", "--yes")
	waitMonitored(t, c, node)
	if status := statusOf(t, node); status.Epoch != epoch || strings.Contains(node.Log(), "monitor") {
		t.Fatalf("the monitor failed: %+v", status)
	}

	t.Log("a lone node serves on whatever its count, and the count expires")
	filterInput(t, node, refuseMonitor)
	c.WaitFor("the count to pass the threshold", func() bool { return failCount(node, node) > 3 })
	filterInput(t, node)
	c.WaitFor("the count to expire", func() bool { row := rowOf(node, node); return row.Name != "" && row.Failures == nil })
	wantTakeovers(t, c.WaitHealthy(), " n1 the cluster is new", "n1 n1 n1 restarted", "n1 n1 n1 restarted")
}

func TestWaitingForCopiesIsNotIllHealth(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithPlainDisks(), lab.WithConfig(func(_ *lab.Node, config lab.Config) {
		config.Set("min_copies", 3)
		config.Set("timeouts.stall", "700ms")
		config.Set("service.monitor_interval", "10ms")
		config.Set("service.monitor_timeout", "100ms")
	}))
	active := c.WaitHealthy()
	epoch := statusOf(t, active).Epoch
	live := startTraffic(t, c, ledger.Options{Rate: 1000})
	away := c.Others(active)[0]
	away.Freeze()
	frozenAt := time.Now()
	waitReason(c, active, "confirming nothing")
	time.Sleep(time.Until(frozenAt.Add(3 * time.Second))) // the fault must last longer than two tries of the monitor
	away.Thaw()
	live.flows()
	live.settle()
	if status := statusOf(t, active); status.Epoch != epoch || answeredRow(t, active, active).Failures != nil {
		t.Errorf("the monitor failed: %+v", status)
	}
}
