package test

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

func serverName(conn *amqp.Connection) string {
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func TestTLSAloneAcrossAFailover(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	c := lab.New(t, ca.onEveryNode(map[string]any{
		"listeners.tcp": []string{}, "auth_mechanisms": []string{"PLAIN", "EXTERNAL"}, "ssl_cert_login_from": "common_name",
		"ssl_options.verify": "verify_peer", "ssl_options.fail_if_no_peer_cert": true,
	}))
	active, _ := waitSettled(c)
	ctl(t, active, "add_user", "sensor", "")
	ctl(t, active, "set_permissions", "sensor", ".*", ".*", ".*")
	sensor := visitor{from: c.Client, tls: ca.client(ca.issue("sensor", year))}
	wantTurnedAway(t, map[string]visitor{
		"no TLS":                 {from: c.Client, login: administrator},
		"no certificate":         {from: c.Client, login: administrator, tls: ca.client()},
		"a stranger's":           {from: c.Client, tls: ca.client(newAuthority(t).issue("sensor", year))},
		"an expired one":         {from: c.Client, tls: ca.client(ca.issue("sensor", -time.Hour))},
		"one that names no user": {from: c.Client, tls: ca.client(ca.issue("nobody", year))},
		"an empty password":      {from: c.Client, login: "sensor:", tls: sensor.tls},
	})

	idle, channel := sensor.enter(t)
	declare(t, channel, "readings")
	publish(t, channel, "readings", "before")
	wantOutput(t, active, "sensor\ttrue\tEXTERNAL\n", "list_connections", "-s", "user", "ssl", "auth_mechanism")
	closed := idle.NotifyClose(make(chan *amqp.Error, 1))
	active.PowerOff()
	select {
	case why := <-closed:
		t.Logf("the idle client saw: %v", why)
	case <-time.After(25 * time.Second): // at 30 s its own heartbeat would tell it
		t.Fatal("the successor did not reset an idle TLS client")
	}

	successor := c.WaitActive(active)
	conn, channel := sensor.enter(t)
	if message, _, err := channel.Get("readings", true); err != nil || string(message.Body) != "before" || serverName(conn) != successor.Name {
		t.Errorf("got %q, %v from %s", message.Body, err, serverName(conn))
	}
	active.PowerOn()
	active.Start()
	waitSettled(c)
	ctl(t, active, "drill")
}

func TestPasswordsCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	c := lab.New(t, lab.WithNodes(1), lab.WithPlainDisks(), ca.onEveryNode(map[string]any{
		"auth_mechanisms": "EXTERNAL", "ssl_options.verify": "verify_peer",
	}))
	node := c.WaitHealthy()
	ctl(t, node, "add_user", "CN=sensor", "unused")
	ctl(t, node, "set_permissions", "CN=sensor", "", "", "")
	certified := ca.client(ca.issue("sensor", year))
	visitor{from: c.Client, tls: certified}.enter(t)
	wantTurnedAway(t, map[string]visitor{
		"a password":                 {from: c.Client, login: administrator},
		"a password and certificate": {from: c.Client, login: administrator, tls: certified},
		"neither":                    {from: c.Client, tls: ca.client()},
	})
}

func TestReload(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	c := lab.New(t, lab.WithPlainDisks(), ca.onEveryNode(nil))
	active, passive := waitSettled(c)
	client := visitor{from: c.Client, login: administrator, tls: ca.client()}
	wantServed := func(name string) {
		t.Helper()
		if conn, _ := client.enter(t); serverName(conn) != name {
			t.Errorf("the certificate is %q, not %q", serverName(conn), name)
		}
	}
	_, lasting := client.enter(t)

	mismatched := ca.issue("mismatched", year)
	mismatched.PrivateKey = ca.root.PrivateKey
	ca.install(active, mismatched)
	wantComplaint(t, active, "ssl_options.keyfile", "reload")
	wantServed(active.Name)
	waitWarning(c, passive, active.Name+" could not reload")

	renewed := ca.issue("renewed", 20*24*time.Hour)
	ca.install(active, renewed)
	active.Configure(func(c lab.Config) { c.Set("heartbeat", 5) })
	day := renewed.Leaf.NotAfter.UTC().Format(time.DateOnly)
	wantOutput(t, active, active.Name+" has loaded its certificate, which expires on "+day+".\nThese changes wait for a restart: heartbeat.\n", "reload")
	wantServed("renewed")
	declare(t, lasting, "still-connected")
	waitWarning(c, passive, "expires on "+day)
	waitNoWarning(c, passive, "could not reload")
	if table := ctl(t, passive, "status"); !strings.Contains(table, active.Name+" "+day) {
		t.Errorf("the status is:\n%s", table)
	}

	// What a reload refuses as expired must not keep the node from starting.
	ca.install(passive, ca.issue("stale", -time.Hour))
	passive.Signal(syscall.SIGHUP)
	c.WaitFor("the passive's refusal", func() bool { return warns(active, passive.Name+" could not reload") && warns(active, "expired on") })
	passive.Stop()
	passive.Start()
	c.WaitHealthy()
	waitWarning(c, active, "may refuse the certificate of "+passive.Name)

	passive.Stop()
	must(t, os.Remove(passive.ConfigFile+".key"))
	wantRefusal(t, passive, "ssl_options.keyfile", "no such file")
}

func TestPROXYOnlyFromListedBalancers(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	c := lab.New(t, lab.WithPlainDisks(), lab.WithoutStarting(), ca.onEveryNode(nil))
	balancer, outsider := c.Nodes[0], c.Client
	for _, node := range c.Nodes {
		node.Configure(func(config lab.Config) { config.Set("proxy_protocol", balancer.IPv4.String()) })
		node.Start()
	}
	if active, _ := waitSettled(c); active == balancer {
		ctl(t, active, "failover")
	}
	active, _ := waitSettled(c)
	ctl(t, active, "add_user", "guest", "guest")
	ctl(t, active, "set_permissions", "guest", "", "", "")

	header := func(version byte, client string) *proxyproto.Header {
		source := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(client))
		return proxyproto.HeaderProxyFromAddrs(version, source, &net.TCPAddr{IP: source.IP, Port: 5672})
	}
	wantTurnedAway(t, map[string]visitor{
		"no header from a balancer":   {from: balancer.Host, login: administrator},
		"a header from elsewhere":     {from: outsider, login: administrator, header: header(1, "192.0.2.1:1")},
		"the same before TLS":         {from: outsider, login: administrator, header: header(2, "192.0.2.1:1"), tls: ca.client()},
		"guest on a remote loopback":  {from: balancer.Host, login: "guest:guest", header: header(2, "127.0.0.1:1")},
		"the same guest with its TLS": {from: balancer.Host, login: "guest:guest", header: header(2, "127.0.0.1:1"), tls: ca.client()},
	})

	visitor{from: outsider, login: administrator}.enter(t)
	visitor{from: balancer.Host, login: administrator, header: header(1, "192.0.2.1:1001")}.enter(t)
	visitor{from: balancer.Host, login: administrator, header: header(2, "[2001:db8::2]:1002"), tls: ca.client()}.enter(t)
	seen := strings.Split(strings.TrimSpace(ctl(t, active, "list_connections", "-s", "peer_host", "ssl")), "\n")
	slices.Sort(seen)
	if want := []string{outsider.IPv4.String() + "\tfalse", "192.0.2.1\tfalse", "2001:db8::2\ttrue"}; !slices.Equal(seen, want) {
		t.Errorf("the clients are %q, not %q", seen, want)
	}
	ctl(t, balancer, "drill", "--to", c.Others(active, balancer)[0].Name)
}
