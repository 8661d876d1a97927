package election

import (
	"fmt"
	"maps"
	"strings"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// Founding is what a blank node should do. With neither field set, it waits.
type Founding struct {
	// Join is the report of a peer whose cluster the node should join.
	Join *gossip.Report
	// Founders is set if the node should found a cluster of these disks.
	Founders replicate.Set
	Reason   string
}

// Found applies rule 7: a cluster is founded only when every node says that it
// is blank, since a silent one may hold a cluster's data. The node whose name
// sorts first founds it, and the rest join.
func Found(view gossip.View) Founding {
	if member, found := view.Find(func(r gossip.Report) bool { return r.Charter != nil }); found {
		rival, split := view.Find(func(r gossip.Report) bool { return r.Charter != nil && r.Charter.Cluster != member.Charter.Cluster })
		if split {
			return Founding{Reason: fmt.Sprintf("waiting: %s and %s belong to different clusters", member.Member.Node, rival.Member.Node)}
		}
		return join(view, member)
	}

	if roster := view.Self.Roster; roster != nil && roster.Serial > 0 {
		return Founding{Reason: "waiting for a member of the cluster that has given this node a seat"}
	}

	founders := replicate.Set{view.Self.Member}
	var missing []string
	for _, peer := range view.Peers {
		switch {
		case peer.Contact != gossip.Heard:
			missing = append(missing, peer.Name)
		case !maps.Equal(peer.Report.Settings, view.Self.Settings) || !peer.Report.Roster.Equal(view.Self.Roster):
			return Founding{Reason: fmt.Sprintf("waiting: the settings of %s differ from this node's", peer.Name)}
		}
		founders = append(founders, peer.Report.Member)
	}
	switch {
	case len(missing) > 0:
		return Founding{Reason: fmt.Sprintf("waiting for %s: a new cluster needs every node to say that it is blank", strings.Join(missing, ", "))}
	case len(view.Peers) > 0 && view.Peers[0].Name < view.Self.Member.Node:
		return Founding{Reason: fmt.Sprintf("waiting for %s to found the cluster", view.Peers[0].Name)}
	}
	return Founding{Founders: founders, Reason: "founding a cluster: every node is blank"}
}

// join looks for the latest charter, since some nodes may be of an old generation.
func join(view gossip.View, member gossip.Report) Founding {
	// Just after a reset, the only nodes heard are those of the generation that was left.
	for _, peer := range view.Peers {
		if peer.Contact == gossip.Unknown || peer.Foreign != nil {
			return Founding{Reason: "listening for " + peer.Name}
		}
	}
	for report := range view.Current {
		if report.Charter != nil && report.Charter.Follows(member.Charter) || report.Charter.Etcd() == member.Charter.Etcd() && report.Roster.Follows(member.Roster) {
			member = report
		}
	}
	if rival, split := view.Find(func(r gossip.Report) bool {
		return r.Charter != nil && r.Charter.Generation != member.Charter.Generation && r.Charter.Generation.Number == member.Charter.Generation.Number
	}); split {
		return Founding{Reason: fmt.Sprintf("waiting: %s and %s belong to different revivals, so reset one of them", member.Member.Node, rival.Member.Node)}
	}
	if later := member.Superseded; later != nil {
		return Founding{Reason: fmt.Sprintf("waiting for a node of generation %d, which was revived on %s", later.Number, later.By)}
	}
	name := view.Self.Member.Node
	switch own, seat := view.Self.Roster.Seat(name), member.Roster.Seat(name); {
	case member.Forgotten || own.Since > 0 && own.Since > member.Roster.Serial:
		return Founding{Reason: fmt.Sprintf("waiting for a node that knows more of its cluster than %s does", member.Member.Node)}
	case seat.Address != own.Address || seat.Leaving:
		return Founding{Reason: fmt.Sprintf("waiting: the cluster of %s has no seat for %s; run agentctl join_cluster %s here", member.Member.Node, own, member.Roster.Seat(member.Member.Node).Address)}
	}
	return Founding{Join: &member, Reason: "joining the cluster of " + member.Member.Node}
}
