package control

import "github.com/warrenmq/warren/broker/admin"

// VerifyRoute answers a POST with a Verification, once every node has read its
// copy. Meanwhile each NodeStatus shows how far that has come.
const VerifyRoute = "/api/warren/verify"

// Verification is what the nodes found in their copies of the volumes.
type Verification struct {
	// Sound is set if every node's copy is whole by now, and is the same as the others.
	Sound bool `json:"sound"`
	// Reference is the node that the copies were compared with: the active, if there is one.
	Reference string      `json:"reference"`
	Copies    []CopyCheck `json:"copies"`
	// Damage is nil while there is no active.
	Damage *admin.Damage `json:"damage"`
}

// CopyCheck is one node's part of a Verification.
type CopyCheck struct {
	Node string `json:"node"`
	// Problem says why the copy could not be read or compared, or how it differs.
	Problem string `json:"problem"`
	// The node read these blocks from its disk. Bytes is the size of the good ones.
	FirstBlock uint64 `json:"first_block"`
	LastBlock  uint64 `json:"last_block"`
	Bytes      int64  `json:"bytes"`
	// Of the bad blocks, some were repaired from a peer, some wait for a node that is away, and some are bad everywhere.
	RepairedBlocks uint64 `json:"repaired_blocks"`
	DamagedBlocks  uint64 `json:"damaged_blocks"`
	LostBlocks     uint64 `json:"lost_blocks"`
	// Mirrors is of the node's copies of mirrored queues. All else is of the home volume.
	Mirrors admin.MirrorsCheck `json:"mirrors"`
}

// Progress is how far a long read has come.
type Progress struct {
	DoneBytes  int64 `json:"done_bytes"`
	TotalBytes int64 `json:"total_bytes"`
}
