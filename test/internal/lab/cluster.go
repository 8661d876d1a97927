package lab

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/warrenmq/warren/agent/control"
)

// Cluster is a Network with a warrend on each node.
type Cluster struct {
	*Network
	// Nodes are n1, n2 and so on.
	Nodes []*Node
}

// An Option changes what New makes.
type Option func(*options)

type options struct {
	nodes                     int
	ipv6, plainDisks, stopped bool
	edits                     []func(*Node, Config)
}

// WithNodes sets the number of nodes, which is otherwise three.
func WithNodes(count int) Option { return func(o *options) { o.nodes = count } }

// WithIPv6 makes the nodes know each other by their IPv6 addresses.
func WithIPv6() Option { return func(o *options) { o.ipv6 = true } }

// WithPlainDisks puts the data in ordinary directories, where a power-off loses nothing.
func WithPlainDisks() Option { return func(o *options) { o.plainDisks = true } }

// WithoutStarting leaves it to the test to start the nodes.
func WithoutStarting() Option { return func(o *options) { o.stopped = true } }

// WithConfig edits each node's configuration before its first start.
func WithConfig(edit func(*Node, Config)) Option {
	return func(o *options) { o.edits = append(o.edits, edit) }
}

// New starts a blank cluster that floats VIP4 and VIP6, and does not wait for
// it. It skips the test without root, a loop device or a program that it needs.
//
// When the test ends the daemons are killed. It fails if one had exited unasked
// or logged a panic or a data race, and on any failure the logs are printed.
func New(t testing.TB, with ...Option) *Cluster {
	t.Helper()
	o := options{nodes: 3}
	for _, option := range with {
		option(&o)
	}
	c := &Cluster{Network: NewNetwork(t, o.nodes)}
	if !o.plainDisks {
		needProgram(t, "mkfs.ext4", "e2fsprogs")
		if _, err := os.Stat(loopControl); err != nil {
			t.Skipf("the lab needs loop devices: %v", err)
		}
	}
	dir, err := os.MkdirTemp("", "lab") //nolint:usetesting // t.TempDir can be too long for a Unix socket's path
	must(t, "make the lab's directory", err)
	t.Cleanup(func() {
		for _, node := range c.Nodes {
			node.dismantle()
		}
		c.reviewLogs()
		must(t, "remove the lab's directory", os.RemoveAll(dir))
	})

	cookie := rand.Text() + rand.Text()
	for _, host := range c.Hosts {
		node := newNode(host, dir)
		c.Nodes = append(c.Nodes, node)
		node.install(cookie, o)
	}
	if !o.stopped {
		for _, node := range c.Nodes {
			node.Start()
		}
	}
	return c
}

// Node returns the node of that name.
func (c *Cluster) Node(name string) *Node {
	c.t.Helper()
	i := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name })
	if i < 0 {
		c.t.Fatalf("the lab has no node %q", name)
	}
	return c.Nodes[i]
}

// Others returns every node but those given.
func (c *Cluster) Others(than ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(than, n) })
}

// CutLink silently drops every frame between a and b, ARP and NDP too.
func (c *Cluster) CutLink(a, b *Node) {
	c.t.Helper()
	c.Network.CutLink(a.Host, b.Host)
}

// WaitActive waits until a node says that it is active and holds its floating
// addresses. It passes over nodes that are frozen, isolated or listed.
func (c *Cluster) WaitActive(except ...*Node) *Node {
	c.t.Helper()
	return c.waitForNode("an active node", func() (*Node, error) {
		failures := errors.New("none is")
		for _, node := range c.Others(except...) {
			if !node.Running() || c.isolated(node.Host) {
				continue
			}
			err := node.serving()
			if err == nil {
				return node, nil
			}
			failures = errors.Join(failures, err)
		}
		return nil, failures
	})
}

// WaitHealthy waits until the running nodes agree on the active and its epoch,
// each sees them all in sync, and the active alone of them holds the floating
// addresses. It returns the active.
func (c *Cluster) WaitHealthy() *Node {
	c.t.Helper()
	return c.waitForNode("a healthy cluster", c.healthy)
}

func (c *Cluster) healthy() (*Node, error) {
	running := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Running() })
	if len(running) == 0 {
		return nil, errors.New("no node is running")
	}
	first, err := running[0].Status()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(running, func(n *Node) bool { return n.Name == first.Active })
	if i < 0 {
		return nil, fmt.Errorf("%s knows of no running active: %s", first.Node, row(first, first.Node).Reason)
	}
	active := running[i]
	for _, node := range running {
		if err := node.agrees(active, first.Epoch, running); err != nil {
			return nil, err
		}
		if node != active && node.HoldsVIP() {
			return nil, fmt.Errorf("%s is not active, yet holds a floating address", node.Name)
		}
	}
	return active, active.serving()
}

func (n *Node) agrees(active *Node, epoch uint64, running []*Node) error {
	status, err := n.Status()
	if err != nil {
		return err
	}
	if status.Active != active.Name || status.Epoch != epoch {
		return fmt.Errorf("%s sees %q active in epoch %d, not %s in %d", n.Name, status.Active, status.Epoch, active.Name, epoch)
	}
	for _, peer := range running {
		role := control.RolePassive
		if peer == active {
			role = control.RoleActive
		}
		seen := row(status, peer.Name)
		if seen.Witness {
			role = control.RoleWitness
		}
		if seen.Role != role || seen.InSync == seen.Witness {
			return fmt.Errorf("%s sees %s as %s, in sync %t: %s", n.Name, peer.Name, seen.Role, seen.InSync, seen.Reason)
		}
	}
	return nil
}

func (n *Node) serving() error {
	status, err := n.Status()
	if err != nil {
		return err
	}
	if self := row(status, n.Name); status.Active != n.Name || self.Role != control.RoleActive {
		return fmt.Errorf("%s is %s: %s", n.Name, self.Role, self.Reason)
	}
	for _, vip := range n.vips {
		if !n.Has(vip.Addr()) {
			return fmt.Errorf("%s is active, but lacks %s", n.Name, vip.Addr())
		}
	}
	return nil
}

func row(status control.Status, name string) control.NodeStatus {
	for _, node := range status.Nodes {
		if node.Name == name {
			return node
		}
	}
	return control.NodeStatus{Name: name, Role: "unlisted"}
}

// waitForNode gives up at once if a daemon has died, rather than take the rest for the whole.
func (c *Cluster) waitForNode(what string, find func() (*Node, error)) (found *Node) {
	c.t.Helper()
	var dead *Node
	must(c.t, "wait for "+what, retry(func() (err error) {
		found, err = find()
		if i := slices.IndexFunc(c.Nodes, (*Node).exitedUnasked); i >= 0 {
			dead = c.Nodes[i]
			return nil
		}
		return err
	}))
	if dead != nil {
		c.t.Fatalf("wait for %s: %s exited with status %d", what, dead.Name, dead.WaitExit())
	}
	return found
}
