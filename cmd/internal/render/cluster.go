package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/agent/control"
)

// Cluster is a status under the JSON names of rabbitmqctl cluster_status, where that has one.
type Cluster struct {
	Mode         string   `json:"mode"`
	Active       string   `json:"active"`
	Quorum       bool     `json:"quorum"`
	Maintenance  bool     `json:"maintenance"`
	DiskNodes    []string `json:"disk_nodes"`
	Witnesses    []string `json:"witnesses"`
	RunningNodes []string `json:"running_nodes"`
	// ServingNodes accept clients.
	ServingNodes []string `json:"serving_nodes"`
	// Masters counts each node's mirrored queues. It is empty while no active is heard that has any.
	Masters map[string]int `json:"masters"`
	Alarms  []Alarm        `json:"alarms"`
	// Partitions has the nodes that each node in touch does not hear.
	Partitions map[string][]string `json:"partitions"`
}

// Alarm is a resource that a node is low on.
type Alarm struct {
	Node     string `json:"node"`
	Resource string `json:"resource"`
}

// ClusterOf has no nil list or map.
func ClusterOf(status control.Status) Cluster {
	c := Cluster{
		Mode: status.Mode, Active: status.Active, Quorum: status.Quorum, Maintenance: status.Maintenance,
		DiskNodes: []string{}, Witnesses: []string{}, RunningNodes: []string{}, ServingNodes: []string{},
		Masters: map[string]int{}, Alarms: []Alarm{}, Partitions: map[string][]string{},
	}
	for _, node := range status.Nodes {
		if node.Witness {
			c.Witnesses = append(c.Witnesses, node.Name)
		} else if c.DiskNodes = append(c.DiskNodes, node.Name); status.Mirroring != nil {
			c.Masters[node.Name] = status.Mirroring.Masters[node.Name]
		}
		if node.Role != control.RoleUnreachable {
			c.RunningNodes = append(c.RunningNodes, node.Name)
		}
		if node.AcceptsClients {
			c.ServingNodes = append(c.ServingNodes, node.Name)
		}
		for _, resource := range node.Alarms {
			c.Alarms = append(c.Alarms, Alarm{node.Name, resource})
		}
	}
	for _, side := range status.Partitions {
		c.Partitions[side.Node] = side.Unheard
	}
	return c
}

// Text has rabbitmqctl's headings and its "(none)", which scripts look for.
func (c Cluster) Text() string {
	var sections []string
	section := func(title string, lines ...string) {
		text := title + "\n\n"
		for _, line := range lines {
			text += Escape(line) + "\n"
		}
		if len(lines) == 0 {
			text += "(none)\n"
		}
		sections = append(sections, text)
	}
	section("Basics", "Mode: "+c.Mode, "Active: "+cmp.Or(c.Active, "none"), "Quorum: "+yesOrNo(c.Quorum), "Maintenance: "+yesOrNo(c.Maintenance))
	section("Disk Nodes", c.DiskNodes...)
	if len(c.Witnesses) > 0 {
		section("Witnesses", c.Witnesses...)
	}
	section("Running Nodes", c.RunningNodes...)
	section("Serving Nodes", c.ServingNodes...)
	if len(c.Masters) > 0 {
		section("Queue Masters", Masters(c.Masters))
	}

	var alarms, partitions []string
	for _, alarm := range c.Alarms {
		alarms = append(alarms, fmt.Sprintf("Node %s is low on %s", alarm.Node, alarm.Resource))
	}
	for _, node := range slices.Sorted(maps.Keys(c.Partitions)) {
		partitions = append(partitions, fmt.Sprintf("Node %s cannot communicate with %s", node, strings.Join(c.Partitions[node], ", ")))
	}
	section("Alarms", alarms...)
	section("Network Partitions", partitions...)
	return strings.Join(sections, "\n")
}
