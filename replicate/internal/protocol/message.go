package protocol

import "github.com/warrenmq/warren/replicate/internal/block"

// Kind says what a Message means, and which of its fields count.
type Kind uint8

const (
	// Claim asks a copy to follow the sender in Epoch. It is sent once a link.
	Claim Kind = iota + 1
	// Promise answers a Claim once the epoch is on stable storage, with the
	// copy's History and Commit.
	Promise
	// Append carries the Blocks that follow block Position, which both logs
	// share, and the primary's Commit and Round. With no blocks it is a heartbeat.
	Append
	// Ack says that the copy has synced the primary's log through Position, and
	// had promised no later epoch when Round arrived.
	Ack
	// Fetch asks for the blocks after Position.
	Fetch
	// Fetched answers a Fetch with some Blocks after Position.
	Fetched
	// Refuse tells a deposed primary of the later Epoch.
	Refuse
)

// Message travels on a link, which keeps order and loses nothing until it breaks.
type Message struct {
	Kind     Kind
	Epoch    uint64
	Position uint64
	Commit   uint64
	Round    uint64
	History  block.History
	Blocks   []block.Block
}
