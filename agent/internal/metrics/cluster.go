package metrics

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker/admin"
)

// This file is Warren's own series. What a node cannot know, it leaves out.

var roles = []control.Role{
	control.RoleActive, control.RolePassive, control.RolePromoting, control.RoleJoining, control.RoleWitness, control.RoleHalted, control.RoleStopping,
}

func (c Cluster) collect(out sink) {
	c.collectNode(out)
	c.collectView(out)
	c.collectCopies(out)
	c.collectFencing(out)
	if c.Status.Active == c.Status.Node {
		c.collectEachCopy(out)
		c.collectMirroring(out)
	}
}

func (c Cluster) collectNode(out sink) {
	self := c.View.Self
	role := out.gauges("warren_role", "1 for what this node is doing.", "role")
	for _, r := range roles {
		role(flag(self.Role == r), string(r))
	}
	out.flag("warren_accepts_clients", "Whether this node's AMQP ports are open.", self.Accepts)
	out.flag("warren_standby", "Whether this node is on standby.", c.View.OnStandby(c.Status.Node))
	out.flag("warren_disk_working", "Whether this node's disk takes writes in time.", self.DiskTrouble == "")
	alarm := out.gauges("warren_alarm", "Whether this node is so low on a resource that publishers must wait.", "resource")
	for _, resource := range []string{"disk", "memory"} {
		alarm(flag(slices.Contains(self.LowOn, resource)), resource)
	}
	var failures control.Failures
	if self.Failures != nil {
		failures = *self.Failures
	}
	out.count("warren_monitor_failures", "This node's fail count, which expires or is cleaned up.", failures.Count)
	out.count("warren_spooled_messages", "Messages that this node confirmed in a minority, and that are on no other disk.", self.Spooled)
	if self.Certificate != nil {
		out.time("warren_certificate_expiry_timestamp_seconds", "The earliest end in the chain that this node shows to TLS clients.", self.Certificate.Expires)
	}
}

func (c Cluster) collectView(out sink) {
	s := c.Status
	out.gauge("warren_epoch", "The latest epoch that this node knows of. Each takeover raises it.", float64(s.Epoch))
	out.gauge("warren_generation", "The cluster's generation. Each revival raises it.", float64(s.Generation))
	out.flag("warren_has_active", "Whether this node knows of an active that serves.", s.Active != "")
	out.flag("warren_has_quorum", "Whether this node is in touch with a quorum.", s.Quorum)
	out.flag("warren_has_etcd", "Whether this node knows etcd to work, which a takeover needs.", s.EtcdLeader != "" && s.Quorum || s.ExternalEtcd != nil && s.ExternalEtcd.Answers)
	out.flag("warren_maintenance", "Whether the cluster is in maintenance, so that nothing takes over unasked.", s.Maintenance)
	out.count("warren_warnings", "Warnings that agentctl status shows on this node.", len(s.Warnings))
	heard := out.gauges("warren_peer_heard", "Whether this node hears another's heartbeats.", "peer")
	for _, peer := range c.View.Peers {
		heard(flag(peer.Contact == gossip.Heard), peer.Name)
	}
	if _, told := c.View.Find(func(r gossip.Report) bool { return r.Mode != nil }); told {
		mode := out.gauges("warren_mode", "1 for the cluster's mode.", "mode")
		for _, m := range []admin.Mode{admin.ActivePassive, admin.ActiveActive} {
			mode(flag(s.Mode == string(m)), string(m))
		}
	}
	for _, takeover := range slices.Backward(c.Takeovers) {
		if takeover.Failure == "" {
			out.time("warren_last_takeover_timestamp_seconds", "When the latest active began to serve.", takeover.At)
			out.gauge("warren_last_takeover_outage_seconds", "How long it had seen no node serve by then.", takeover.Seconds)
			break
		}
	}
}

// counts is stricter than the in-sync set, which keeps a dead member rather than shrink below min_copies.
func (c Cluster) counts(row control.NodeStatus) bool {
	_, works := c.View.Find(func(r gossip.Report) bool { return r.Member.Node == row.Name && r.DiskTrouble == "" })
	return row.InSync && works
}

func (c Cluster) collectCopies(out sink) {
	var copies, inSync int
	for _, row := range c.Status.Nodes {
		if !row.Witness {
			copies++
		}
		if c.counts(row) {
			inSync++
		}
	}
	out.count("warren_copies", "Nodes that should hold a copy: all but the witnesses.", copies)
	if c.Status.InSyncKnown {
		out.count("warren_copies_in_sync", "Copies with every confirmed message, on nodes that this one hears and whose disks work.", inSync)
		out.count("warren_min_copies", "The fewest copies that a confirm needs at present.", c.Status.MinCopies)
	}
	out.count("warren_min_copies_setting", "What min_copies is meant to be.", cmp.Or(c.Status.MinCopiesSetting, c.Status.MinCopies))
	out.flag("warren_short_of_copies", "Whether this node leads the cluster, and confirms nothing for want of min_copies.", c.View.Self.Short != "")
}

func (c Cluster) collectEachCopy(out sink) {
	inSync := out.gauges("warren_copy_in_sync", "Whether a node's copy counts in warren_copies_in_sync.", "copy")
	lag := out.gauges("warren_copy_lag_blocks", "Committed blocks, of up to 1 MiB, that a copy in touch lacks.", "copy")
	size := out.gauges("warren_copy_resync_size_bytes", "Size of the log that a copy is catching up on, or 0.", "copy")
	left := out.gauges("warren_copy_resync_remaining_bytes", "How much of that log it still lacks.", "copy")
	for _, row := range c.Status.Nodes {
		if !row.Witness {
			inSync(flag(c.counts(row)), row.Name)
		}
		if row.LagBlocks != nil {
			resync := cmp.Or(row.Resync, &control.Resync{})
			lag(float64(*row.LagBlocks), row.Name)
			size(float64(resync.TotalBytes), row.Name)
			left(float64(max(resync.TotalBytes-resync.DoneBytes, 0)), row.Name)
		}
	}
}

func (c Cluster) collectMirroring(out sink) {
	var state admin.ModeState
	if c.Status.Mirroring != nil {
		state = *c.Status.Mirroring
	}
	out.count("warren_mirrored_queues", "Queues that have volumes of their own.", state.Mirrored)
	out.count("warren_mirrored_queues_down", "Mirrored queues that have no master.", state.Down)
	out.count("warren_mirrored_queues_unsynchronised", "Mirrored queues with a mirror that is not in sync.", state.Unsynchronised)
	out.count("warren_mirrored_queues_moving", "Queues that have yet to reach their volume or their master.", state.Moving)
}

func (c Cluster) collectFencing(out sink) {
	custody := c.View.Self.Custody
	out.count("warren_unfenced_nodes", "Nodes that this one must know to be off before it starts the managed resources.", len(custody.Unfenced))
	out.count("warren_fence_devices_failing", "Fence devices, the watchdog among them, that failed this node's last check.", len(custody.Troubles))
	out.flag("warren_resource_stuck", "Whether a managed resource has failed to stop on this node.", custody.Stuck != "")
}
