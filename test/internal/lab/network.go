// Package lab runs real processes in network namespaces and injects faults.
//
// A [Network] is hosts on a bridge:
//
//	n1, n2, ...  10.77.0.N/24    fd77::N/64
//	client       10.77.0.200/24  fd77::200/64
//	floating     10.77.0.100     fd77::100
//
// A [Cluster] puts a warrend on each node. Namespaces and mounts have no names
// and are held by descriptor, so labs can run side by side, the machine's own
// network is untouched, and the kernel clears up after a test that is killed.
//
// A method that returns no error fails the test instead, so it must be called
// from the test's goroutine.
package lab

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
)

// The floating addresses, which no host has to begin with.
var (
	VIP4 = netip.MustParsePrefix("10.77.0.100/24")
	VIP6 = netip.MustParsePrefix("fd77::100/64")
)

const (
	maxNodes     = 99
	clientNumber = 200

	// patience bounds every wait. It is far above any time that is expected,
	// since a loaded machine must not fail a test.
	patience  = 90 * time.Second
	pollEvery = 10 * time.Millisecond
)

// Network is a bridge, in a namespace of its own, and the hosts on it.
type Network struct {
	// Hosts are n1, n2 and so on.
	Hosts  []*Host
	Client *Host

	t           testing.TB
	hub         *namespace
	bridgeIndex int

	mu     sync.Mutex
	cuts   map[path]bool
	events []logLine
}

// path is one direction between two hosts.
type path struct{ from, to *Host }

// NewNetwork makes a client and the given number of hosts, which last as long
// as the test. It skips the test without root or nft.
func NewNetwork(t testing.TB, hosts int) *Network {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("the lab needs root")
	}
	needProgram(t, "nft", "nftables")
	if hosts < 1 || hosts > maxNodes {
		t.Fatalf("a lab has from 1 to %d nodes, not %d", maxNodes, hosts)
	}
	hub, err := newNamespace()
	if errors.Is(err, os.ErrPermission) {
		t.Skipf("the lab needs CAP_SYS_ADMIN: %v", err)
	}
	must(t, "make the bridge's namespace", err)
	t.Cleanup(hub.close)

	n := &Network{t: t, hub: hub, cuts: make(map[path]bool)}
	must(t, "make the bridge", hub.do(n.makeBridge))
	for number := 1; number <= hosts; number++ {
		n.Hosts = append(n.Hosts, n.newHost(fmt.Sprint("n", number), number))
	}
	n.Client = n.newHost("client", clientNumber)
	return n
}

func (n *Network) makeBridge() error {
	if err := setSysctl("net/ipv6/conf/default/disable_ipv6", "1"); err != nil {
		return err
	}
	// Without snooping the bridge floods multicast, as a plain switch does.
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs(), MulticastSnooping: new(false)}
	bridge.Name = "bridge"
	if err := netlink.LinkAdd(bridge); err != nil {
		return err
	}
	n.bridgeIndex = bridge.Index
	return netlink.LinkSetUp(bridge)
}

// CutLink silently drops every frame between a and b, ARP and NDP too.
func (n *Network) CutLink(a, b *Host) {
	n.t.Helper()
	n.cut(a, b)
	n.note("cut the link between %s and %s", a.Name, b.Name)
}

// CutOneWay silently drops the frames from one host to another, and lets those back pass.
func (n *Network) CutOneWay(from, to *Host) {
	n.t.Helper()
	n.mu.Lock()
	n.cuts[path{from, to}] = true
	n.mu.Unlock()
	n.applyCuts()
	n.note("cut the way from %s to %s", from.Name, to.Name)
}

// Isolate cuts the host's links to the other nodes. The client still reaches it.
func (h *Host) Isolate() {
	h.network.t.Helper()
	h.network.cut(h, h.network.Hosts...)
	h.network.note("isolated %s", h.Name)
}

// Heal undoes every cut.
func (n *Network) Heal() {
	n.t.Helper()
	n.mu.Lock()
	clear(n.cuts)
	n.mu.Unlock()
	n.applyCuts()
	n.note("healed the network")
}

func (n *Network) cut(host *Host, others ...*Host) {
	n.t.Helper()
	n.mu.Lock()
	for _, other := range others {
		n.cuts[path{host, other}], n.cuts[path{other, host}] = true, true
	}
	n.mu.Unlock()
	n.applyCuts()
}

// applyCuts replaces the rules in one transaction. They match ports by name,
// so they outlast a power cycle.
func (n *Network) applyCuts() {
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	var rules strings.Builder
	rules.WriteString("add table bridge lab\nflush table bridge lab\n")
	rules.WriteString("add chain bridge lab cuts { type filter hook forward priority 0; }\n")
	for cut := range n.cuts {
		fmt.Fprintf(&rules, "add rule bridge lab cuts iifname %q oifname %q drop\n", cut.from.Name, cut.to.Name)
	}
	nft := n.hub.command("nft", "-f", "-")
	nft.Stdin = strings.NewReader(rules.String())
	if output, err := nft.CombinedOutput(); err != nil {
		n.t.Fatalf("nft: %v\n%s", err, output)
	}
}

// isolated reports whether the host has peers and reaches none of them.
func (n *Network) isolated(h *Host) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	reaches := func(peer *Host) bool { return peer != h && !n.cuts[path{h, peer}] }
	return len(n.Hosts) > 1 && !slices.ContainsFunc(n.Hosts, reaches)
}

// WaitFor polls until the condition holds, and fails the test after 90 s.
func (n *Network) WaitFor(what string, condition func() bool) {
	n.t.Helper()
	must(n.t, "wait for "+what, retry(func() error {
		if !condition() {
			return errors.New("it did not happen")
		}
		return nil
	}))
}

// retry returns nil once try does, or else its last error.
func retry(try func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", patience, err)
		}
		time.Sleep(pollEvery)
	}
}

func must(t testing.TB, doing string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}

func needProgram(t testing.TB, name, from string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("the lab needs %s, from %s", name, from)
	}
}
