// Package control is how programs talk to a running warrend: the routes on its
// control socket, their JSON, and a client.
//
// Get a [Client] from [NewSocketClient] or [NewHTTPClient]. It has methods for the commonest routes, such as
// [Client.Status]. For any other, the comment on its constant names the types to give to [Client.Call].
package control

import (
	"net/netip"
	"time"

	"github.com/warrenmq/warren/broker/admin"
)

// Status is the cluster as one node sees it.
type Status struct {
	// Node is the node that answered.
	Node string `json:"node"`
	// Active is the node that leads the cluster and holds its VIPs, or empty when none does.
	Active string `json:"active"`
	Epoch  uint64 `json:"epoch"`
	Mode   string `json:"mode"`
	// Mirroring is nil unless an active is heard that is active-active, or still has mirrored queues.
	Mirroring *admin.ModeState `json:"mirroring,omitempty"`
	// Partitions has an entry for each node in touch that does not hear every other.
	Partitions []Partition `json:"partitions"`
	// Quorum says whether the answering node hears a majority, itself included, or
	// hears half of the nodes, the active among them, and an external etcd.
	Quorum bool `json:"quorum"`
	// Maintenance is set while nothing is moved, restarted or fenced unasked.
	Maintenance      bool      `json:"maintenance"`
	MaintenanceSince time.Time `json:"maintenance_since,omitzero"`
	// SharedDisk is "san" or "drbd", or empty if the nodes replicate their own disks.
	SharedDisk string `json:"shared_disk,omitempty"`
	// MinCopies is the fewest disks that a confirmed message is on.
	MinCopies int `json:"min_copies"`
	// MinCopiesSetting is the answering node's setting, or 0 if that is MinCopies.
	MinCopiesSetting int `json:"min_copies_setting,omitempty"`
	// Generation starts at 1, and rises each time that an operator revives the cluster.
	Generation uint64 `json:"generation"`
	// Awaited are the nodes that must compare their records before any may take over.
	Awaited []string `json:"awaited"`
	// InSyncKnown is false while the answering node has not learnt who is in sync,
	// as after a restart with no quorum. Every InSync is then false.
	InSyncKnown bool `json:"in_sync_known"`
	// EtcdLeader is empty when no node that was heard leads etcd.
	EtcdLeader string       `json:"etcd_leader"`
	Nodes      []NodeStatus `json:"nodes"`
	// ExternalEtcd is nil if the nodes run their own.
	ExternalEtcd *ExternalEtcd `json:"external_etcd,omitempty"`
	// VIPs are the addresses that float with the active.
	VIPs []netip.Prefix `json:"vips,omitempty"`
	// Resources are the managed ones, in order. Unfenced are the nodes that may still be running them.
	Resources []ResourceStatus `json:"resources,omitempty"`
	Unfenced  []string         `json:"unfenced,omitempty"`
	// Warnings are whole sentences about what needs an operator.
	Warnings []string `json:"warnings"`
}

// Partition is one node's side of a break in the network. A node that has lost
// its power is unheard too, and one whose warrend has merely stopped is not.
type Partition struct {
	Node    string   `json:"node"`
	Unheard []string `json:"unheard"`
}

// NodeStatus is one row of a Status.
type NodeStatus struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Role    Role   `json:"role"`
	// Version is empty for a node that is not heard.
	Version string `json:"version"`
	// Witness is set for a node that holds no messages, whether it is heard or not.
	Witness bool `json:"witness,omitempty"`
	Placement
	// AcceptsClients is set while its AMQP ports are open.
	AcceptsClients bool `json:"accepts_clients"`
	// Spooled counts the messages that it has confirmed in a minority, and that are on no other disk yet.
	Spooled int `json:"spooled"`
	// InSync says whether the node's disk holds every confirmed message.
	InSync bool `json:"in_sync"`
	// LagBlocks counts the committed blocks that the node lacks. It is nil when
	// there is no active that is in touch with the node.
	LagBlocks *uint64 `json:"lag_blocks"`
	// Resync is nil unless the active is bringing the node's copy up to date.
	Resync *Resync `json:"resync"`
	// Verifying is nil unless the node is reading its copy for a Verification.
	Verifying *Progress `json:"verifying"`
	// VIPs are the floating addresses that the node holds.
	VIPs []string `json:"vips"`
	// Reason explains the node's last decision.
	Reason string `json:"reason"`
	// Alarms names what the node is low on: "disk", "memory" or both.
	Alarms []string `json:"alarms"`
	// Certificate is nil for a node that has no TLS or is not heard.
	Certificate *Certificate `json:"certificate"`
}

// Resync is the progress of a copy that is catching up.
type Resync struct {
	DoneBytes      int64 `json:"done_bytes"`
	TotalBytes     int64 `json:"total_bytes"`
	BytesPerSecond int64 `json:"bytes_per_second"`
	// SecondsLeft is nil while there is no rate to tell it from.
	SecondsLeft *int64 `json:"seconds_left"`
}

// Certificate is what a node shows to TLS clients.
type Certificate struct {
	// Expires is the earliest end in its chain.
	Expires time.Time `json:"expires"`
	// SHA256 is its fingerprint in hexadecimal.
	SHA256 string `json:"sha256"`
}

// Role is what a node is doing.
type Role string

const (
	// RoleJoining is a blank node that is not yet part of a cluster.
	RoleJoining Role = "joining"
	// RolePassive copies and replays the active's disk. In active-active it serves clients too.
	RolePassive Role = "passive"
	// RolePromoting is taking over, and does not serve clients yet.
	RolePromoting Role = "promoting"
	// RoleActive serves clients.
	RoleActive Role = "active"
	// RoleWitness holds no messages, and only votes.
	RoleWitness Role = "witness"
	// RoleHalted takes no part: it waits to compare records, is forgotten, or is of an old generation.
	RoleHalted Role = "halted"
	// RoleStopping is shutting down.
	RoleStopping Role = "stopping"
	// RoleUnreachable is a node that the answering node does not hear.
	RoleUnreachable Role = "unreachable"
)
