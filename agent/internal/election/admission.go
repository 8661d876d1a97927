package election

import "github.com/warrenmq/warren/agent/internal/gossip"

// Follower is what decides whether a node that is not active takes clients.
type Follower struct {
	gossip.View
	// Clustered is set in active-active, and until the last mirrored queue has left it.
	Clustered bool
	// Minority is set once the node has been in one for long enough to act on it.
	Minority, Autoheal bool
	// Current is set if the active has lately confirmed that the node has every definition.
	Current bool
}

// Isolated reports whether the node is to confirm publishes into its spool.
func (f Follower) Isolated() bool {
	log := f.Self.Log
	return f.Minority && f.Autoheal && f.Self.DiskTrouble == "" && log != nil && log.Committed > 0 && !log.Partial
}

// Refusal says why the node takes no clients, or is empty if it takes them.
func (f Follower) Refusal() string {
	switch {
	case f.OnStandby(f.Self.Member.Node):
		return "this node is on standby"
	case f.Isolated():
		return ""
	case f.Minority:
		return "this node is in a minority"
	// A client that went to the active now would overtake what it has spooled.
	case !f.Clustered && (!f.Self.Accepts || !f.Self.HasSpool):
		return "this node is passive"
	case f.Current:
		return ""
	case f.Self.DiskTrouble != "":
		return "the disk of this node is not working"
	}
	return "this node cannot keep up with an active"
}
