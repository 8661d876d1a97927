// Package gossip is what nodes tell each other in their heartbeats. It has only data: package mesh carries it.
//
// Each node sends a [Report] about itself. A node's own and the last of each peer make its [View], from which
// every decision is made. A [Charter] says which etcd a node goes by, and a [Roster] who belongs to the cluster.
package gossip

import (
	"cmp"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/replicate"
)

// Trust is a node's opinion of the primary that its record names.
type Trust string

const (
	Unsure Trust = ""
	// Trusts means that it hears the primary lead.
	Trusts Trust = "trusts"
	// Doubts means that the primary is silent, or that its port is closed.
	Doubts Trust = "doubts"
)

// Report is all that a node says about itself.
type Report struct {
	Member  replicate.Member `json:"member"`
	Version string           `json:"version,omitempty"`
	// Charter is nil while the node is blank.
	Charter *Charter `json:"charter,omitempty"`
	// Roster is the newest on the node's disk. A blank node has one to find its peers by.
	Roster *Roster `json:"roster"`
	// Forgotten is set once the node knows that a later roster lacks it.
	Forgotten bool `json:"forgotten,omitempty"`
	// Cookies names the node's cookie, and then one that it is retiring.
	Cookies []string `json:"cookies,omitempty"`
	// Settings are those that must be the same on every node, by config key.
	Settings map[string]string `json:"settings"`
	// MinCopies is the node's setting, which differs while it is being changed.
	MinCopies int `json:"min_copies"`

	Role   control.Role `json:"role"`
	Reason string       `json:"reason"`
	// Eligible is set while the node is willing and able to take over.
	Eligible bool `json:"eligible"`
	// Replaying is set while it has so much to replay that a takeover would be slow.
	Replaying bool `json:"replaying,omitempty"`
	// DiskTrouble says what is wrong with its disk, if anything is.
	DiskTrouble string `json:"disk_trouble,omitempty"`
	// Full is set from when its disk has filled up until there is room again.
	Full bool `json:"full,omitempty"`
	Service
	Broker
	EtcdCare

	// Unheard are the peers that are silent to the node.
	Unheard []string `json:"unheard,omitempty"`

	// Record is the newest that the node has seen. Trust and Successor are about its epoch.
	Record replicate.Record `json:"record"`
	Trust  Trust            `json:"trust,omitempty"`
	// Successor is the node that the primary has handed over to.
	Successor string `json:"successor,omitempty"`
	// Claims is the epoch that the node leads or is trying to win, or 0.
	Claims uint64 `json:"claims,omitempty"`
	// Promised is the highest epoch that its disk has met.
	Promised uint64 `json:"promised"`
	// Log is nil until the node has opened its copy.
	Log *Log `json:"log,omitempty"`

	// Doubt says why the node does not trust its charter's etcd.
	Doubt string `json:"doubt,omitempty"`
	// Halted promises that under this charter its Promised and Log are final.
	Halted bool `json:"halted,omitempty"`
	// Superseded is a later generation, which refuses this node until it is reset.
	Superseded *Generation `json:"superseded,omitempty"`

	Etcd      EtcdState                 `json:"etcd"`
	EtcdData  EtcdData                  `json:"etcd_data,omitempty"`
	Resyncs   map[string]control.Resync `json:"resyncs,omitempty"`
	Verifying *control.Progress         `json:"verifying,omitempty"`
	VIPs      []string                  `json:"vips,omitempty"`
	LagBlocks map[string]uint64         `json:"lag_blocks,omitempty"`
	Alarms    []string                  `json:"alarms,omitempty"`

	Custody Custody    `json:"custody,omitzero"`
	Shared  SharedDisk `json:"shared,omitzero"`

	// LowOn names the resources for which the node asks that publishers wait.
	LowOn       []string             `json:"low_on,omitempty"`
	Certificate *control.Certificate `json:"certificate,omitempty"`
	// Warnings are sentences about those two, the store, and what was set aside.
	Warnings []string `json:"warnings,omitempty"`
}

// EtcdState describes a node's etcd member. It is zero unless that member is a
// voter in touch with a leader.
type EtcdState struct {
	ID    uint64 `json:"id,omitempty"`
	Leads bool   `json:"leads,omitempty"`
}

// Log says how far a node's copy of the volume goes.
type Log struct {
	LastEpoch uint64 `json:"last_epoch"`
	First     uint64 `json:"first"`
	End       uint64 `json:"end"`
	// Committed is the last block that the node knows to be committed.
	Committed uint64 `json:"committed"`
	// Partial is a copy that has started afresh, and has too little to be replayed.
	Partial bool `json:"partial,omitempty"`
}

// Compare ranks logs as a takeover does: by the last epoch, and then by length.
// A partial one is worth no more than an empty one.
func (l Log) Compare(other Log) int {
	if l.Partial {
		l = Log{}
	}
	if other.Partial {
		other = Log{}
	}
	return cmp.Or(cmp.Compare(l.LastEpoch, other.LastEpoch), cmp.Compare(l.End, other.End))
}
