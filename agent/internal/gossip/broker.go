package gossip

import "github.com/warrenmq/warren/broker/admin"

// Broker is the part of a Report about the broker that the node's clients reach.
type Broker struct {
	// Attends is set while the node runs a broker without being active.
	Attends bool `json:"attends,omitempty"`
	// Accepts is set while its client listeners are open.
	Accepts bool `json:"accepts,omitempty"`
	// Mode is nil while it runs no broker. Only the active's has more than the mode.
	Mode *admin.ModeState `json:"mode,omitempty"`
	// ClusterName is for the nodes that run no broker. Only the active's counts.
	ClusterName string `json:"cluster_name,omitempty"`
	// Yielding are the nodes that it knew to be on standby when it took Mode.
	Yielding []string `json:"yielding,omitempty"`
	// Short is why the active makes publishers wait for copies, if it does.
	Short string `json:"short,omitempty"`
	// HasSpool is set while its disk may hold confirmed messages that no other has. Spooled counts them, if the spool is open.
	HasSpool bool `json:"has_spool,omitempty"`
	Spooled  int  `json:"spooled,omitempty"`
}
