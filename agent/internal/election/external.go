package election

import "github.com/warrenmq/warren/agent/internal/gossip"

// The embedded etcd answers only a side that has a majority. An external one may
// answer any node, so this file says when its word is enough.

// breaksTie reports whether this node's side is one half of the cluster, and has the external etcd.
func (o Observation) breaksTie() bool {
	return o.Self.Charter.External() && o.EtcdAnswers && 2*o.InTouch() == o.Nodes() && !tooFewToServe(o.View)
}

// tooFewToServe reports whether a takeover through the external etcd could confirm
// nothing. It might still depose an active that has lost only its way to etcd.
func tooFewToServe(view gossip.View) bool {
	return view.Self.Charter.External() && !view.HasQuorum() && view.InTouch() < view.Self.Record.MinCopies
}
