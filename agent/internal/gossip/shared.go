package gossip

// SharedDisk is the part of a Report about a shared disk.
type SharedDisk struct {
	// Unusable says why the node could not use it.
	Unusable string `json:"unusable,omitempty"`
	// Block was committed in Epoch, the last time that the node served from it.
	Epoch uint64 `json:"epoch,omitempty"`
	Block uint64 `json:"block,omitempty"`
	// Follows is set while the node's DRBD disk is up to date and connected to a primary, which knows it as PeerID.
	Follows bool   `json:"follows,omitempty"`
	PeerID  string `json:"peer_id,omitempty"`
	// Detached is set while the node is DRBD's primary, and has lost its own disk.
	Detached bool `json:"detached,omitempty"`
}
