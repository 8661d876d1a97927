package test

import (
	"crypto/rand"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

func TestCookieAndAddressesChangeUnderClients(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	active, _ := waitSettled(c)
	passive, absent := c.Others(active)[0], c.Others(active)[1]
	epoch := statusOf(t, active).Epoch
	setVIPs := func(node *lab.Node, vips ...netip.Prefix) {
		node.Configure(func(config lab.Config) { config.Set("vip.addresses", vips) })
	}

	// The VIP.
	old, _, err := connect(t.Context(), c, lab.VIP4.Addr())
	must(t, err)
	closed, vip := old.NotifyClose(make(chan *amqp.Error, 1)), subnetAddress(0, 101)
	wantCtlRefusal(t, passive, "cannot use 192.0.2.1/24", "add_vip", "192.0.2.1/24")
	operate(t, passive, "add_vip", vip.String())
	backlog := startTraffic(t, c, ledger.Options{URLs: []string{urlOf(vip.Addr())}, HoldConsumer: true, Rate: 1000})
	steady, channel, err := connect(t.Context(), c, vip.Addr())
	must(t, err)
	wantCtlRefusal(t, passive, "disconnects the clients that still use", "remove_vip", lab.VIP4.String())
	if old.IsClosed() {
		t.Fatal("a new address has cost a client its connection")
	}
	operate(t, passive, "remove_vip", lab.VIP4.Addr().String(), "--yes")
	if why := nextFrom(t, closed, "the goodbye"); why == nil || why.Code != amqp.ConnectionForced || active.Has(lab.VIP4.Addr()) {
		t.Errorf("the client of the old address was told %v", why)
	}
	waitWarning(c, active, "correct the file")
	for _, node := range c.Nodes {
		setVIPs(node, vip, lab.VIP6)
		operate(t, node, "reload")
	}

	// The cookie, which one node misses.
	cookie := filepath.Join(t.TempDir(), "cookie")
	must(t, os.WriteFile(cookie, []byte(rand.Text()), 0o600))
	absent.Stop()
	backlog.flows()
	operate(t, active, "rotate_cookie", cookie)
	wantCtlRefusal(t, active, "no cookie in common with "+passive.Name, "rotate_cookie", "--finish")
	waitWarning(c, passive, "run agentctl rotate_cookie on "+passive.Name)
	backlog.flows()
	operate(t, passive, "rotate_cookie", cookie)
	waitWarning(c, active, "--finish")
	for _, node := range []*lab.Node{passive, active} {
		operate(t, node, "rotate_cookie", "--finish")
		backlog.flows()
	}
	// It is moved meanwhile, too.
	moveTo := func(node *lab.Node) netip.Prefix { return subnetAddress(0, 10+node.IPv4.As4()[3]) }
	operate(t, passive, "change_node_address", absent.Name, moveTo(absent).Addr().String())
	absent.AddAddress(moveTo(absent))
	absent.RemoveAddress(netip.PrefixFrom(absent.IPv4, 24))
	absent.Start()
	if code := absent.WaitExit(); code != 1 {
		t.Errorf("with the old cookie, warrend exited with status %d", code)
	}
	rotated, err := os.ReadFile(active.CookieFile)
	must(t, err)
	must(t, os.WriteFile(absent.CookieFile, rotated, 0o600))
	absent.Start()
	waitMembers(c, 2, c.Nodes...)

	// The addresses of nodes that are up.
	for _, node := range []*lab.Node{passive, active} {
		wantCtlRefusal(t, absent, "give the host that address first", "change_node_address", node.Name, moveTo(node).Addr().String())
		node.AddAddress(moveTo(node))
		operate(t, absent, "change_node_address", node.Name, moveTo(node).Addr().String())
		backlog.flows()
		waitMembers(c, 2, c.Nodes...)
		node.RemoveAddress(netip.PrefixFrom(node.IPv4, 24))
	}
	if _, err := channel.QueueDeclare("still here", true, false, false, false, nil); err != nil || statusOf(t, active).Epoch != epoch {
		t.Errorf("a client was disturbed (%v), or the epoch is no longer %d", err, epoch)
	}
	must(t, steady.Close())
	absent.Kill() // so that dropping it needs the votes of both that have moved
	waitDropped(c, active, absent)
	backlog.flows()

	// All move to another subnet while they are off. Only the clients' network stays.
	lab.PowerOffAll(c.Nodes...)
	for _, node := range c.Nodes {
		node.PowerOn()
		node.AddAddress(subnetAddress(1, node.IPv4.As4()[3]))
		node.Configure(func(config lab.Config) {
			for _, peer := range c.Nodes {
				config.Set("nodes."+peer.Name, subnetAddress(1, peer.IPv4.As4()[3]).Addr().String())
			}
		})
		node.Start()
	}
	for _, node := range c.Nodes {
		waitWarning(c, node, "agentctl renumber on each")
		operate(t, node, "renumber")
	}
	waitMembers(c, 2, c.Nodes...).PowerOff()
	backlog.flows()
	backlog.settle()
}
