package config

import (
	"net/netip"
	"slices"
)

// A cluster has at most so many nodes and floating addresses.
const (
	MaxNodes = 9
	MaxVIPs  = 64
)

func (c *Config) checkWitnesses() error {
	for _, name := range c.Witnesses {
		if _, listed := c.Nodes[name]; !listed {
			return c.Problem("witnesses", "%q is not in [nodes]; add it there, or remove it here", name)
		}
	}
	if len(c.Witnesses) > 0 && c.dataNodes() < 2 {
		return c.Problem("witnesses", "leaves fewer than two nodes to hold messages, so none could take over; add a node to [nodes], or remove this key")
	}
	return nil
}

func (c *Config) dataNodes() (count int) {
	for name := range c.Nodes {
		if !slices.Contains(c.Witnesses, name) {
			count++
		}
	}
	return count
}

// ListsSelf reports whether the file gives this node an address.
func (c *Config) ListsSelf() bool { return c.sets(nodePrefix + c.Node) }

// MinCopiesOf is min_copies for a cluster in which so many nodes hold a copy.
// Unless it is set, it is half of them, rounded up.
func (c *Config) MinCopiesOf(copies int) int {
	if !c.sets("min_copies") {
		return (copies + 1) / 2
	}
	return min(c.Storage.MinCopies, copies)
}

// ParseNodeAddress checks what [nodes] would take, and returns its one spelling.
func ParseNodeAddress(text string) (string, error) { return readNodeAddress(text) }

// ParseVIP checks what vip.addresses would take.
func ParseVIP(text string) (netip.Prefix, error) { return readVIP(text) }
