package doctor

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/warrenmq/warren/agent/internal/config"
)

// dialTimeout leaves time for a lost SYN to be sent again.
const dialTimeout = 1500 * time.Millisecond

// Port is one that a node of the cluster listens on.
type Port struct {
	// Key is the setting that names it, and Address has a host and a port.
	Node, Key, Address string
}

// ClientPorts lists the listeners that should be open at a node's host while it is active.
// One that is bound to another address is left out, unless the node is asking about itself.
func ClientPorts(cfg *config.Config, node, host string) []Port {
	return portsAt(cfg, node, host, map[string][]string{"listeners.tcp": cfg.Listeners.TCP, "listeners.ssl": cfg.Listeners.SSL})
}

// DedupPorts is the same for the deduplication store, which only the active serves in either mode.
func DedupPorts(cfg *config.Config, node, host string) []Port {
	return portsAt(cfg, node, host, map[string][]string{"dedup.port": cfg.Dedup.Listeners()})
}

// HTTPPorts is the same for those that are open whenever the node runs.
func HTTPPorts(cfg *config.Config, node, host string) []Port {
	return portsAt(cfg, node, host, map[string][]string{"listeners.http": cfg.Listeners.HTTP, "listeners.https": cfg.Listeners.HTTPS, "listeners.metrics": cfg.Listeners.Metrics})
}

func portsAt(cfg *config.Config, node, host string, byKey map[string][]string) (ports []Port) {
	for key, listeners := range byKey {
		for _, listener := range listeners {
			bound, port, _ := net.SplitHostPort(listener)
			if ip := net.ParseIP(bound); bound == "" || ip.IsUnspecified() || bound == host {
				ports = append(ports, Port{node, key, net.JoinHostPort(host, port)})
			} else if node == cfg.Node && ip.IsLoopback() {
				ports = append(ports, Port{node, key, listener})
			}
		}
	}
	return ports
}

// CheckOpen connects from one node to each of the ports.
func CheckOpen(ctx context.Context, from string, ports []Port) (findings Findings) {
	silent := map[string]bool{}
	for i, err := range dialAll(ctx, ports) {
		switch port := ports[i]; {
		case err == nil || silent[port.Node]:
		case errors.Is(err, syscall.ECONNREFUSED):
			findings = append(findings, Ports.Fail(whoListens(port), "%s refuses connections to %s (%s): nothing listens there, or a firewall rejects them", port.Node, port.Address, port.Key)...)
		default:
			findings = append(findings, Ports.Fail(Run(port.Node, "nft list ruleset"), "%s gets no answer from %s at %s (%s): %v", from, port.Node, port.Address, port.Key, plain(err))...)
		}
		if err != nil && ports[i].Key == "ports.peer" { // the node's other ports would add nothing
			silent[ports[i].Node] = true
		}
	}
	if findings == nil && len(ports) > 0 {
		return Ports.Pass("%s reaches the others", from)
	}
	return findings
}

// CheckFree finds what listens on ports that the node will need. It connects to
// them, since to bind one could get in the way of a takeover.
func CheckFree(ctx context.Context, ports []Port) (findings Findings) {
	for i, err := range dialAll(ctx, ports) {
		if port := ports[i]; err == nil {
			findings = append(findings, Ports.Fail(whoListens(port), "another program listens on %s (%s), which %s needs", port.Address, port.Key, port.Node)...)
		}
	}
	return findings
}

func whoListens(port Port) Step {
	_, number, _ := net.SplitHostPort(port.Address)
	return Run(port.Node, "ss -ltnp sport =", ":"+number)
}

func dialAll(ctx context.Context, ports []Port) []error {
	return Each(ports, func(port Port) error {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", port.Address)
		if err == nil {
			_ = conn.Close()
		}
		return err
	})
}

func plain(err error) error {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err
	}
	return err
}

// Each calls work for all items at once, and returns the results in their order.
func Each[Item, Result any](items []Item, work func(Item) Result) []Result {
	results := make([]Result, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { results[i] = work(item) })
	}
	running.Wait()
	return results
}

// All runs checks side by side, so that the slowest sets the time.
func All(checks ...func() Findings) Findings {
	return slices.Concat(Each(checks, func(check func() Findings) Findings { return check() })...)
}
