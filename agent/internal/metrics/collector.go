package metrics

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker/admin"
)

// patience is how long a scrape waits for the node's parts, all together.
const patience = 2 * time.Second

// Node is where the values come from.
type Node struct {
	Name, Version string
	// These two never wait. The cluster's id is empty while the node is blank.
	ClusterID func() string
	Limits    func() (memoryBytes, diskFreeBytes uint64)

	// The rest may hang with the disk.
	Cluster  func() Cluster
	DiskFree func() (bytes uint64, err error)
	Broker   func(withQueues bool) admin.Readings
}

// Cluster is what the node knows of it.
type Cluster struct {
	Status    control.Status
	View      gossip.View
	Takeovers []control.Takeover
}

// collector is one page's, so it makes one collection at a time.
type collector struct {
	node      Node
	perObject bool
	started   time.Time
	cluster   part[Cluster]
	broker    part[admin.Readings]
	diskFree  part[uint64]
	// clusterName is the last that an active gave, since dashboards find a node by it.
	clusterName string
}

func newCollector(node Node, perObject bool) *collector {
	return &collector{node: node, perObject: perObject, started: time.Now()}
}

// Describe sends nothing, since the series depend on the node's role.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	awaitCluster := c.cluster.ask(ctx, func() (Cluster, bool) { return c.node.Cluster(), true })
	awaitBroker := c.broker.ask(ctx, func() (admin.Readings, bool) { return c.node.Broker(c.perObject), true })
	awaitDisk := c.diskFree.ask(ctx, func() (uint64, bool) {
		bytes, err := c.node.DiskFree()
		return bytes, err == nil
	})
	cluster, hasCluster := awaitCluster()
	readings, hasBroker := awaitBroker()
	diskFree, hasDisk := awaitDisk()

	out := sink(metrics)
	complete := out.gauges("warren_scrape_complete", "Whether a part of the node answered this scrape in time. If not, its series are missing.", "part")
	complete(flag(hasCluster), "cluster")
	complete(flag(hasBroker), "broker")
	complete(flag(hasDisk), "disk")

	if active, served := cluster.View.Active(); served {
		c.clusterName = active.ClusterName
	}
	c.identity(out)
	c.resources(out)
	if hasDisk {
		out.gauge("rabbitmq_disk_space_available_bytes", "Free space in the file system of data_dir.", float64(diskFree))
	}
	if hasCluster {
		cluster.collect(out)
	}
	if hasBroker {
		collectClients(out, readings)
		collectDamage(out, readings)
		// The majority gives this node's queues to others, and cannot tell it so.
		if hasCluster && cluster.View.InMinority() {
			readings = admin.Readings{}
		}
		collectQueues(out, readings, c.perObject)
		collectDedup(out, readings.Dedup)
		collectLinks(out, readings.Links, c.perObject)
	}
}

func (c *collector) identity(out sink) {
	endpoint, id := "aggregated", c.node.ClusterID()
	if c.perObject {
		endpoint = "per-object"
	}
	out.gauges("rabbitmq_identity_info", "The names of the node and its cluster.", "rabbitmq_node", "rabbitmq_cluster", "rabbitmq_cluster_permanent_id", "rabbitmq_endpoint")(
		1, c.node.Name, cmp.Or(c.clusterName, id), id, endpoint)
	out.gauges("rabbitmq_build_info", "Warren's version, by which dashboards also count the nodes.", "rabbitmq_version")(1, c.node.Version)
	out.gauges("warren_build_info", "Warren's version.", "version")(1, c.node.Version)
	out.gauge("rabbitmq_erlang_uptime_seconds", "Time since warrend started.", time.Since(c.started).Seconds())
}

// part is something that may hang. It then holds one goroutine, and is not waited for again.
type part[T any] struct{ busy atomic.Bool }

func (p *part[T]) ask(ctx context.Context, read func() (T, bool)) (await func() (T, bool)) {
	var value, nothing T
	var ok bool
	if p.busy.Swap(true) {
		return func() (T, bool) { return nothing, false }
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer p.busy.Store(false)
		value, ok = read()
	}()
	return func() (T, bool) {
		select {
		case <-done:
		case <-ctx.Done():
		}
		select {
		case <-done: // even if another part has used up the time
			return value, ok
		default:
			return nothing, false
		}
	}
}
