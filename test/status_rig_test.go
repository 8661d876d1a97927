package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/test/internal/lab"
)

func statusOf(t testing.TB, node *lab.Node) control.Status {
	t.Helper()
	status, err := node.Status()
	must(t, err)
	return status
}

// rowOf is what one node says of another. It is zero while the first does not answer.
func rowOf(asked, about *lab.Node) control.NodeStatus {
	status, _ := asked.Status()
	for _, row := range status.Nodes {
		if row.Name == about.Name {
			return row
		}
	}
	return control.NodeStatus{}
}

// answeredRow is rowOf for a check that a zero row would pass.
func answeredRow(t testing.TB, asked, about *lab.Node) control.NodeStatus {
	t.Helper()
	row := rowOf(asked, about)
	if row.Name == "" {
		t.Fatalf("%s says nothing of %s", asked.Name, about.Name)
	}
	return row
}

// waitDropped waits until a node answers, and has none of the others in sync.
func waitDropped(c *lab.Cluster, asked *lab.Node, others ...*lab.Node) {
	c.WaitFor(asked.Name+" to have dropped others from the in-sync set", func() bool {
		return !slices.ContainsFunc(others, func(other *lab.Node) bool {
			row := rowOf(asked, other)
			return row.Name == "" || row.InSync
		})
	})
}

// warns is false while the node does not answer.
func warns(asked *lab.Node, phrase string) bool {
	status, _ := asked.Status()
	return slices.ContainsFunc(status.Warnings, func(warning string) bool { return strings.Contains(warning, phrase) })
}

// waitWarning waits until a node's status has a warning with the phrase.
func waitWarning(c *lab.Cluster, node *lab.Node, phrase string) (status control.Status) {
	c.WaitFor(node.Name+" to warn that "+phrase, func() bool {
		status, _ = node.Status()
		return strings.Contains(strings.Join(status.Warnings, "\n"), phrase)
	})
	return status
}

// waitNoWarning waits until a node answers, and has no warning with the phrase.
func waitNoWarning(c *lab.Cluster, node *lab.Node, phrase string) {
	c.WaitFor(node.Name+" to stop warning that "+phrase, func() bool {
		status, err := node.Status()
		return err == nil && !strings.Contains(strings.Join(status.Warnings, "\n"), phrase)
	})
}

func waitReason(c *lab.Cluster, node *lab.Node, phrase string) {
	c.WaitFor(node.Name+" to say that "+phrase, func() bool { return strings.Contains(rowOf(node, node).Reason, phrase) })
}

func waitActiveOn(c *lab.Cluster, node *lab.Node) {
	c.WaitActive(c.Others(node)...)
	c.WaitHealthy()
}

// waitSettled waits for a healthy cluster with no warnings, whose etcd leader has left the active.
func waitSettled(c *lab.Cluster) (active, etcdLeader *lab.Node) {
	active = c.WaitHealthy()
	c.WaitFor("a passive to lead etcd", func() bool {
		status, err := active.Status()
		if err == nil && status.Active != active.Name { // it has stood down since, and may lead etcd for good
			active = c.WaitHealthy()
			return false
		}
		if err != nil || status.EtcdLeader == "" || status.EtcdLeader == active.Name || len(status.Warnings) > 0 {
			return false
		}
		etcdLeader = c.Node(status.EtcdLeader)
		return true
	})
	return active, etcdLeader
}

// waitMembers waits for a settled cluster of just these nodes, each of which has its vote.
func waitMembers(c *lab.Cluster, minCopies int, nodes ...*lab.Node) (active *lab.Node) {
	for _, node := range nodes {
		c.WaitFor(node.Name+" to list the members and no warning", func() bool {
			status, _ := node.Status()
			return status.EtcdLeader != "" && status.MinCopies == minCopies && len(status.Warnings) == 0 &&
				slices.EqualFunc(status.Nodes, nodes, func(row control.NodeStatus, n *lab.Node) bool {
					return row.Name == n.Name && (row.InSync || row.Role == control.RoleWitness)
				})
		})
	}
	return c.WaitActive(c.Others(nodes...)...)
}
