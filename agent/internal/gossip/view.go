package gossip

import (
	"slices"

	"github.com/warrenmq/warren/agent/control"
)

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

// InMinority reports whether this node is sure that it hears neither a majority nor an active.
func (v View) InMinority() bool {
	_, served := v.Active()
	return v.Settled() && !v.HasQuorum() && !served
}

// Silent names the peers that this node does not hear, though nothing says that they have stopped or refuse it.
func (v View) Silent() (names []string) {
	for _, peer := range v.Peers {
		if peer.Contact == Silent && peer.Foreign == nil && !peer.OtherCookie {
			names = append(names, peer.Name)
		}
	}
	return names
}
