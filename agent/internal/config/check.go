package config

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxSocketPathBytes is Linux's sun_path, less the NUL.
	maxSocketPathBytes = 107
	// etcd refuses to start with a longer election time-out.
	maxEtcdElection = 50 * time.Second
)

// check finds the mistakes that involve more than one key, or a default.
func (c *Config) check() error {
	return cmp.Or(
		c.checkNode(),
		c.checkFounders(),
		c.checkStorage(),
		c.checkLocator(),
		c.checkPaths(),
		c.checkDefinitions(),
		c.checkVIPs(),
		c.checkClients(),
		c.checkDedup(),
		c.checkEtcd(),
		c.checkPorts(),
		c.checkTimeouts(),
		c.checkService(),
		c.checkFencing(),
		c.checkSharedDisk(),
	)
}

func (c *Config) checkNode() error {
	if _, err := readNodeName(c.Node); err != nil {
		return c.Problem("node", `is not set, and the host name %q cannot stand in for it; add node = "n1"`, c.Node)
	}
	if _, listed := c.Nodes[c.Node]; listed {
		return nil
	}
	names := c.founders()
	choices := strings.Join(names[:min(len(names), MaxNodes)], ", ")
	if !c.sets("node") {
		return c.Problem("node", "is not set, and the host name %q is not in [nodes]; set node to one of %s", c.Node, choices)
	}
	return c.Problem("node", "%q is not in [nodes]; add it there, or set node to one of %s", c.Node, choices)
}

// founders lists the nodes in the file's order.
func (c *Config) founders() []string {
	return slices.SortedFunc(maps.Keys(c.Nodes), func(a, b string) int {
		return cmp.Or(cmp.Compare(c.lines[nodePrefix+a], c.lines[nodePrefix+b]), cmp.Compare(a, b))
	})
}

func (c *Config) checkFounders() error {
	names := c.founders()
	if len(names) > MaxNodes {
		return c.Problem("nodes", "lists %d nodes; keep at most %d", len(names), MaxNodes)
	}
	for i, name := range names {
		address := c.Nodes[name]
		for _, earlier := range names[:i] {
			switch other := c.Nodes[earlier]; {
			case address == other:
				return c.Problem(nodePrefix+name, "%s is also the address of %s; give each node its own", address, earlier)
			case IsLoopback(address) != IsLoopback(other):
				return c.Problem(nodePrefix+name, "cannot be in a cluster with %s, since only one of them has a loopback address; "+
					"give every node an address that the others can reach", earlier)
			}
		}
	}
	return nil
}

func (c *Config) checkPaths() error {
	if c.DataDir == "" {
		return c.Problem("data_dir", "is not set, and this user has no home directory; set data_dir or XDG_STATE_HOME")
	}
	if excess := len(c.ControlSocket()) - maxSocketPathBytes; excess > 0 {
		return c.Problem("data_dir", "%.200q is too long to hold a Unix socket; choose a path of at most %d bytes",
			c.DataDir, len(c.DataDir)-excess)
	}
	if c.CookieFile == "" && len(c.Nodes) > 1 {
		const usual = "/etc/warren/cookie"
		return c.Problem("cookie_file", "is required with more than one node; add cookie_file = %q above the first [table], %s",
			usual, howToMakeCookie(usual))
	}
	return nil
}

func (c *Config) checkVIPs() error {
	if c.VIP.Interface != "" && len(c.VIP.Addresses) == 0 {
		return c.Problem("vip.interface", "has no address to hold; add %s, or remove it", settings["vip.addresses"].example("addresses"))
	}
	taken := map[string]string{}
	for name, address := range c.Nodes {
		taken[address] = "the address of node " + name
	}
	for _, vip := range c.VIP.Addresses {
		address := vip.Addr().String()
		if use, ok := taken[address]; ok {
			return c.Problem("vip.addresses", "%s is %s; choose an address that nothing else uses", address, use)
		}
		taken[address] = "listed twice"
	}
	return nil
}

func (c *Config) checkPorts() error {
	type socket struct{ key, host, port string }
	sockets := []socket{
		{key: "ports.peer", port: strconv.Itoa(int(c.Ports.Peer))},
		{key: "ports.etcd_client", port: strconv.Itoa(int(c.Ports.EtcdClient))},
		{key: "ports.etcd_peer", port: strconv.Itoa(int(c.Ports.EtcdPeer))},
	}
	add := func(key string, listeners []string) {
		for _, listener := range listeners {
			host, port, _ := net.SplitHostPort(listener)
			sockets = append(sockets, socket{key, host, port})
		}
	}
	add("listeners.tcp", c.Listeners.TCP)
	add("listeners.ssl", c.Listeners.SSL)
	add("listeners.http", c.Listeners.HTTP)
	add("listeners.metrics", c.Listeners.Metrics)
	add("listeners.https", c.Listeners.HTTPS)
	add("dedup.port", c.Dedup.Listeners())
	for i, a := range sockets {
		for _, b := range sockets[:i] {
			if a.port != b.port || (a.host != b.host && !isWildcard(a.host) && !isWildcard(b.host)) {
				continue
			}
			if a.key == b.key {
				return c.Problem(a.key, `two listeners overlap on port %s; keep one (":%[1]s" covers all of IPv4 and IPv6)`, a.port)
			}
			return c.Problem(c.later(a.key, b.key), "%s and %s both use port %s; give each its own", b.key, a.key, a.port)
		}
	}
	return nil
}

func (c *Config) checkTimeouts() error {
	switch t := c.Timeouts; {
	case t.Silence < 3*t.Heartbeat:
		return c.Problem(c.later("timeouts.silence", "timeouts.heartbeat"),
			"silence (%s) must last at least 3 heartbeats; raise silence to %s, or lower heartbeat", t.Silence, 3*t.Heartbeat)
	case t.Lease%time.Second != 0:
		return c.Problem("timeouts.lease", "must be whole seconds; write it as lease = %q", nextSecond(t.Lease))
	case t.Lease <= t.Silence:
		return c.Problem(c.later("timeouts.lease", "timeouts.silence"),
			"lease (%s) must be longer than silence; raise lease to %s, or lower silence", t.Lease, nextSecond(t.Silence))
	case t.EtcdElection < 5*t.EtcdHeartbeat:
		return c.Problem(c.later("timeouts.etcd_election", "timeouts.etcd_heartbeat"),
			"etcd_election (%s) must last at least 5 etcd heartbeats; raise etcd_election to %s, or lower etcd_heartbeat",
			t.EtcdElection, 5*t.EtcdHeartbeat)
	case t.EtcdElection > maxEtcdElection:
		return c.Problem("timeouts.etcd_election", "is longer than etcd allows; lower it to %s or less", maxEtcdElection)
	}
	return nil
}

func nextSecond(d time.Duration) time.Duration {
	return d.Truncate(time.Second) + time.Second
}

// later picks the one of two conflicting keys that the file sets last, so that a
// message does not blame a default.
func (c *Config) later(a, b string) string {
	if c.lines[b] > c.lines[a] {
		return b
	}
	return a
}
