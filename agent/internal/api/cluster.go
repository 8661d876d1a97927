package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/listing"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// Cluster is what one node knows with no active.
type Cluster interface {
	Status() control.Status
	// Facts has those of each node that answers.
	Facts(context.Context) map[string]Facts
	// Listeners are this node's that are open, and CheckStop is about it too.
	Listeners() []Listener
	CheckStop(context.Context) (control.StopCheck, error)
}

// Facts are a node's process and machine.
type Facts struct {
	PID           string `json:"os_pid"`
	UptimeMS      int64  `json:"uptime"`
	Processors    int    `json:"processors"`
	MemoryUsed    uint64 `json:"mem_used"`
	MemoryLimit   uint64 `json:"mem_limit"`
	DiskFree      uint64 `json:"disk_free"`
	DiskFreeLimit uint64 `json:"disk_free_limit"`
	FilesUsed     int    `json:"fd_used"`
	FilesLimit    uint64 `json:"fd_total"`
}

// Listener is an open port.
type Listener struct {
	Node     string `json:"node"`
	Protocol string `json:"protocol"`
	Address  string `json:"ip_address"`
	Port     int    `json:"port"`
}

// shownNode has no Facts if it has not answered. Its last three fields are Warren's own.
type shownNode struct {
	Name        string   `json:"name"`
	Type        string   `json:"type"`
	Running     bool     `json:"running"`
	Drained     bool     `json:"being_drained"`
	Partitions  []string `json:"partitions"`
	MemoryAlarm bool     `json:"mem_alarm"`
	DiskAlarm   bool     `json:"disk_free_alarm"`
	*Facts
	Role    control.Role `json:"role"`
	InSync  bool         `json:"in_sync"`
	Version string       `json:"product_version"`
}

// AddClusterRoutes adds RabbitMQ's routes about the cluster as a whole, its nodes and their health.
func AddClusterRoutes(t gate.Table, cluster Cluster, active func() (Service, error)) {
	addHealthRoutes(t, cluster)
	routes{table: t.OnActive(), active: active, changed: func() {}}.read("/api/overview", gate.Management, func(r request) (any, error) { return overview(r, cluster) })

	read := func(path string, access gate.Access, serve func(*http.Request) (any, error)) {
		t.Read(path, access, func(w http.ResponseWriter, r *http.Request) {
			answer, err := serve(r)
			if err == nil {
				answer, err = listing.Shape(r.URL.Query(), answer)
			}
			gate.Answer(w, answer, err)
		})
	}
	read("/api/nodes", gate.Monitoring, func(r *http.Request) (any, error) {
		status, facts, nodes := cluster.Status(), cluster.Facts(r.Context()), []shownNode{}
		for _, node := range status.Nodes {
			nodes = append(nodes, showNode(status, node, facts))
		}
		return nodes, nil
	})
	read("/api/nodes/{name}", gate.Monitoring, func(r *http.Request) (any, error) {
		status := cluster.Status()
		node, err := findNode(status, gate.Name(r, "name"))
		if err != nil {
			return nil, err
		}
		return showNode(status, node, cluster.Facts(r.Context())), nil
	})
	// Warren has no plugins, and no feature that must be switched on or is on its way out.
	for _, path := range []string{"/api/extensions", "/api/feature-flags", "/api/deprecated-features", "/api/deprecated-features/used"} {
		read(path, gate.Management, func(*http.Request) (any, error) { return []any{}, nil })
	}
}

func findNode(status control.Status, name string) (control.NodeStatus, error) {
	i := slices.IndexFunc(status.Nodes, func(node control.NodeStatus) bool { return node.Name == control.NodeName(name) })
	if i < 0 {
		return control.NodeStatus{}, admin.ErrNotFound.Errorf("the cluster has no node named %.100q", name)
	}
	return status.Nodes[i], nil
}

func showNode(status control.Status, node control.NodeStatus, facts map[string]Facts) shownNode {
	shown := shownNode{
		Name: node.Name, Type: "disc", Running: node.Role != control.RoleUnreachable, Drained: node.Standby, Partitions: []string{},
		MemoryAlarm: slices.Contains(node.Alarms, "memory"), DiskAlarm: slices.Contains(node.Alarms, "disk"),
		Role: node.Role, InSync: node.InSync, Version: node.Version,
	}
	if own, answered := facts[node.Name]; answered {
		shown.Facts = &own
	}
	for _, partition := range status.Partitions {
		if partition.Node == node.Name {
			shown.Partitions = partition.Unheard
		}
	}
	return shown
}

type exchangeType struct {
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
}

type shownOverview struct {
	admin.Overview
	ClusterName       string         `json:"cluster_name"`
	Node              string         `json:"node"`
	Product           string         `json:"product_name"`
	ProductVersion    string         `json:"product_version"`
	RabbitMQVersion   string         `json:"rabbitmq_version"`
	ManagementVersion string         `json:"management_version"`
	RatesMode         string         `json:"rates_mode"`
	ExchangeTypes     []exchangeType `json:"exchange_types"`
	Listeners         []Listener     `json:"listeners"`
}

// overview adds up only the virtual hosts that the caller sees, and has the rest for monitoring.
func overview(r request, cluster Cluster) (shownOverview, error) {
	totals, err := r.broker.Overview(r.ctx)
	status := cluster.Status()
	self, _ := findNode(status, status.Node)
	shown := shownOverview{
		Overview: totals, ClusterName: r.clusterName(), Node: status.Node,
		Product: "Warren", ProductVersion: self.Version, RabbitMQVersion: broker.RabbitMQVersion(), ManagementVersion: broker.RabbitMQVersion(), RatesMode: "basic",
		ExchangeTypes: []exchangeType{{"direct", true}, {"fanout", true}, {"headers", true}, {"topic", true}}, Listeners: cluster.Listeners(),
	}
	if !r.caller.Is(gate.Monitoring) {
		shown.Overview, shown.Listeners = admin.Overview{}, []Listener{}
		for vhost, part := range totals.Vhosts {
			if r.caller.Sees(vhost) {
				shown.Add(part)
			}
		}
	}
	return shown, err
}
