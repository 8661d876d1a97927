package soak

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/test/internal/lab"
)

// mirroring is the command that places the queues whose names start with "mirrored.".
func mirroring(keys string) []string {
	return []string{"set_policy", "mirrored", `^mirrored\.`, `{"ha-sync-mode": "automatic", ` + keys + "}"}
}

func (c *campaign) pickChange() []string {
	data := c.dataNodes()
	c.dice.Shuffle(len(data), func(i, j int) { data[i], data[j] = data[j], data[i] })
	changes := [][]string{
		{"failover"},
		mirroring(`"ha-mode": "all"`),
		mirroring(`"ha-mode": "exactly", "ha-params": 2`),
	}
	if c.mode == admin.ActiveActive {
		changes = append(changes,
			mirroring(fmt.Sprintf(`"ha-mode": "nodes", "ha-params": [%q, %q]`, data[0].Name, data[1].Name)),
			[]string{"clear_policy", "mirrored"},
			[]string{"rebalance"},
			[]string{"move_queue", "mirrored.ordered", data[0].Name},
			[]string{"mode", string(admin.ActivePassive), "--yes"},
		)
	}
	return pick(c.dice, changes)
}

// beginChange runs a command while faults strike, so it may be refused or cut short.
func (c *campaign) beginChange(on *lab.Node) (finish func()) {
	command, outcome := c.pickChange(), make(chan error, 1)
	c.changes++
	c.t.Logf("change %d on %s: %s", c.changes, on.Name, strings.Join(command, " "))
	go func() { outcome <- c.ctl(on, command...) }()
	return func() {
		if err := <-outcome; err != nil {
			c.t.Log(err)
		}
		if command[0] == "mode" {
			c.order(c.rest(), "mode", string(c.mode), "--yes")
		}
	}
}

// replaceMember takes a node out of the cluster and joins it afresh, while another is killed.
func (c *campaign) replaceMember() {
	active := c.rest()
	leaver, join := pick(c.dice, c.Others(active, c.elder)), []string{"join_cluster", active.IPv4.String()}
	if c.shape.witness {
		leaver, join = c.Nodes[0], append(join, "--witness")
	}
	c.changes++
	c.t.Logf("change %d: forget %s, and join it again", c.changes, leaver.Name)
	c.order(active, "forget_cluster_node", leaver.Name, "--yes")
	if bystanders := c.Others(leaver, c.elder); c.dice.IntN(2) == 0 {
		bystander := pick(c.dice, bystanders)
		c.faults++
		c.t.Logf("fault %d: kill %s", c.faults, bystander.Name)
		bystander.Kill()
		bystander.Start()
	}
	c.waitRole(leaver, control.RoleHalted)
	c.must(c.ctl(leaver, "reset", "--yes"))
	c.waitRole(leaver, control.RoleJoining)
	c.must(os.RemoveAll(filepath.Join(leaver.DataDir, "set-aside")))
	c.order(leaver, join...)
	c.rest()
}

func (c *campaign) waitRole(n *lab.Node, role control.Role) {
	c.eventually(fmt.Sprint(n.Name, " to be ", role), func() error {
		status, err := n.Status()
		if err == nil && !slices.ContainsFunc(status.Nodes, func(row control.NodeStatus) bool { return row.Name == n.Name && row.Role == role }) {
			err = errors.New("it is not")
		}
		return err
	})
}
