// Package gossip is what nodes tell each other in their heartbeats.
package gossip

import (
	"slices"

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

// Contact is how well a peer is heard.
type Contact int

const (
	// Unknown is a peer that this node has not listened to for long enough.
	Unknown Contact = iota
	Heard
	Silent
	// Refusing is a peer whose host is up and whose port is closed.
	Refusing
)

// Peer is another node as this one sees it.
type Peer struct {
	Name    string
	Contact Contact
	// Report is the last that came, and is current only if the peer is Heard.
	Report Report
	// Foreign is the generation of a peer that answers, but is not heard because
	// this node is of another.
	Foreign *Generation
	// OtherCookie is set for a peer that answers, but is not heard because it has another cookie.
	OtherCookie bool
}

// View is the cluster as one node sees it.
type View struct {
	Self Report
	// Peers are all the other nodes, by name.
	Peers []Peer
}

// Peer returns the zero Peer for this node, and for a name that is not in the cluster.
func (v View) Peer(name string) Peer {
	for _, peer := range v.Peers {
		if peer.Name == name {
			return peer
		}
	}
	return Peer{}
}

// Current yields this node's report, and those of the peers that it hears.
func (v View) Current(yield func(Report) bool) {
	if !yield(v.Self) {
		return
	}
	for _, peer := range v.Peers {
		if peer.Contact == Heard && !yield(peer.Report) {
			return
		}
	}
}

// Find returns the first current report that matches.
func (v View) Find(matches func(Report) bool) (Report, bool) {
	for report := range v.Current {
		if matches(report) {
			return report, true
		}
	}
	return Report{}, false
}

// Active returns the current report of the node that serves the newest epoch.
func (v View) Active() (Report, bool) {
	return v.Find(func(r Report) bool { return r.Role == control.RoleActive && r.Claims >= v.Self.Record.Epoch })
}

// Nodes counts the cluster's nodes, and Majority is how many of them make one.
func (v View) Nodes() int    { return len(v.Peers) + 1 }
func (v View) Majority() int { return v.Nodes()/2 + 1 }

// InTouch counts this node and those that it hears.
func (v View) InTouch() int {
	count := 0
	for range v.Current {
		count++
	}
	return count
}

// Settled reports whether this node has listened for long enough to judge every peer.
func (v View) Settled() bool {
	return !slices.ContainsFunc(v.Peers, func(peer Peer) bool { return peer.Contact == Unknown })
}

// HasQuorum reports whether this node is in touch with a majority.
func (v View) HasQuorum() bool { return v.InTouch() >= v.Majority() }
