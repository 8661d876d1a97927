package protocol

import "github.com/warrenmq/warren/replicate/internal/block"

// Kind says what a Message means, and which of its fields count.
type Kind uint8

const (
	// Claim asks a copy to follow the sender in Epoch, under a record that was last
	// forced in the epoch that Position gives. It is sent once a link.
	Claim Kind = iota + 1
	// Promise answers a Claim once the epoch is on stable storage, with the
	// copy's Log and Commit.
	Promise
	// Append carries a piece of the primary's log, and its Commit and Round. With
	// an empty piece it is a heartbeat.
	Append
	// Ack says that the copy has synced the primary's log through Position, and
	// had promised no later epoch when Round arrived.
	Ack
	// Fetch asks for the blocks after Position, or with Afresh for all there are.
	Fetch
	// Fetched answers a Fetch with a piece of the log. An empty one means: ask again.
	Fetched
	// Refuse tells a deposed primary of the later Epoch.
	Refuse
	// Ask comes from any copy, whose Bad blocks after Position are damaged. They
	// were all written in Epoch. Round numbers the question.
	Ask
	// Answer repeats an Ask's Round. It has some of the first Blocks, or says how
	// many of the first are Bad or absent here too, or has the Log that they were
	// trimmed from. With none of these it means: ask later.
	Answer
)

// Message travels on a link, which keeps order and loses nothing until it breaks.
//
// A piece of a log follows block Position, which both logs share. It is a hole of
// so many Bad blocks, the last of which had the given CRC, and then Blocks. With
// Afresh, the receiver first drops its log and takes the sender's base. Log is
// set if there is a hole or a fresh start.
type Message struct {
	Kind     Kind
	Afresh   bool
	CRC      uint32
	Epoch    uint64
	Position uint64
	Commit   uint64
	Round    uint64
	Bad      uint64
	Log      Outline
	Blocks   []block.Block
}

// end is the last block of the piece.
func (m Message) end() uint64 { return m.Position + m.Bad + uint64(len(m.Blocks)) }

func (m Message) empty() bool { return m.end() == m.Position }

// pieceAfter returns an empty piece at the place where a peer is to go on.
func (l *localLog) pieceAfter(position uint64, afresh bool) Message {
	if afresh || position+1 < l.Base.First {
		return Message{Position: l.Base.First - 1, Afresh: true}
	}
	return Message{Position: position}
}

// fill puts an extent in a piece. lastCRC is that of the last block that was asked for.
func (l *localLog) fill(piece Message, extent Extent, lastCRC uint32) Message {
	piece.Bad, piece.Blocks = extent.Bad, extent.Blocks
	if piece.empty() {
		return Message{}
	}
	if piece.Bad > 0 {
		if piece.CRC = lastCRC; len(piece.Blocks) > 0 {
			piece.CRC = piece.Blocks[0].Previous()
		}
	}
	if piece.Bad > 0 || piece.Afresh {
		piece.Log = l.clone()
	}
	return piece
}
