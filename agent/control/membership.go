package control

// MembershipRoute takes a POST of a MembershipChange, and answers with a MembershipOutcome.
const MembershipRoute = "/api/warren/membership"

// MembershipAction is what a MembershipChange does.
type MembershipAction string

const (
	// JoinCluster makes the node that is asked a member of the cluster of Host.
	// Its Address may be left out.
	JoinCluster MembershipAction = "join_cluster"
	// ForgetNode takes Node out of the cluster.
	ForgetNode MembershipAction = "forget_cluster_node"
	// MoveNode gives Node another Address.
	MoveNode MembershipAction = "change_node_address"
	// AddVIP and RemoveVIP take the floating address in Address.
	AddVIP    MembershipAction = "add_vip"
	RemoveVIP MembershipAction = "remove_vip"
	// Renumber makes the node that is asked take every address from its configuration file.
	Renumber MembershipAction = "renumber"
)

// MembershipChange asks for one change to who belongs to the cluster, or to its addresses.
type MembershipChange struct {
	Action  MembershipAction `json:"action"`
	Node    string           `json:"node,omitempty"`
	Address string           `json:"address,omitempty"`
	Host    string           `json:"host,omitempty"`
	Witness bool             `json:"witness,omitempty"`
	// Accepted repeats the Risk of an earlier outcome, to go ahead in spite of it.
	Accepted string `json:"accepted,omitempty"`
}

// MembershipOutcome has either a Risk, and then nothing was done, or a Summary.
type MembershipOutcome struct {
	// Risk is a clause such as "lowers min_copies from 2 to 1".
	Risk string `json:"risk,omitempty"`
	// Summary says in whole sentences what was done, and what is left to do.
	Summary string `json:"summary,omitempty"`
}
