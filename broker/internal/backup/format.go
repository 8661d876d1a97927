package backup

import (
	"time"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

const (
	magic   = "WARRENBK"
	version = 1

	headBytes       = 5
	maxPayloadBytes = replicate.MaxEntryBytes
	// pieceBytes is the size of a snapshot's pieces, and where a block counts as full.
	pieceBytes = 127 << 10
)

type kind byte

const (
	kindHeader   kind = 'H'
	kindSnapshot kind = 'S'
	kindBlock    kind = 'B'
	kindTrailer  kind = 'T'
	kindAbort    kind = 'X'
)

// Header is what a backup says of itself.
type Header struct {
	Taken             time.Time `json:"taken"`
	Node              string    `json:"node"`
	Release           string    `json:"release"`
	Block             uint64    `json:"block"`
	SnapshotBytes     int       `json:"snapshot_bytes"`
	TransientQueues   int       `json:"transient_queues"`
	TransientMessages uint64    `json:"transient_messages"`
	// Skipped are mirrored queues that had no master. The snapshot lists them as empty.
	Skipped []store.QueueID `json:"skipped,omitempty"`
}

type trailer struct {
	Blocks   uint64 `json:"blocks"`
	Messages uint64 `json:"messages"`
	Missing  uint64 `json:"missing"`
}
