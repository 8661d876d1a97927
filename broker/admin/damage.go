package admin

import (
	"fmt"
	"slices"
	"time"
)

// Damage is what bad blocks have done to the queues.
type Damage struct {
	// LostMessages counts those of all time, and Losses are the latest thousand.
	LostMessages uint64 `json:"lost_messages"`
	Losses       []Loss `json:"losses"`
	// UnreadableMessages are set aside, since a node that is away may have a good copy.
	UnreadableMessages int `json:"unreadable_messages"`
}

// Loss is a run of messages of which no node has a good copy. A queue numbers
// the messages of each priority as they arrive, from 1.
//
// If Queue is empty, First and Last are blocks that were lost before they had
// been replayed, with any messages, acks and definitions in them.
type Loss struct {
	Found    time.Time `json:"found"`
	Vhost    string    `json:"vhost"`
	Queue    string    `json:"queue"`
	Priority uint8     `json:"priority"`
	First    uint64    `json:"first"`
	Last     uint64    `json:"last"`
}

func (l Loss) String() string {
	if l.Queue == "" {
		return fmt.Sprintf("lost blocks %d to %d, with any messages, acks and definitions in them", l.First, l.Last)
	}
	which := fmt.Sprintf("messages %d to %d", l.First, l.Last)
	if l.First == l.Last {
		which = fmt.Sprintf("message %d", l.First)
	}
	if l.Priority > 0 {
		which += fmt.Sprintf(" of priority %d", l.Priority)
	}
	return fmt.Sprintf("lost %s of queue %q in vhost %q", which, l.Queue, l.Vhost)
}

// Add takes in what another node has found.
func (d *Damage) Add(more Damage) {
	d.LostMessages, d.UnreadableMessages = d.LostMessages+more.LostMessages, d.UnreadableMessages+more.UnreadableMessages
	d.Losses = append(d.Losses, more.Losses...)
	slices.SortStableFunc(d.Losses, func(a, b Loss) int { return a.Found.Compare(b.Found) })
	d.Losses = d.Losses[max(0, len(d.Losses)-maxLosses):]
}

const maxLosses = 1000

// MirrorsCheck is what one node has found in its copies of mirrored queues.
type MirrorsCheck struct {
	Copies int   `json:"copies"`
	Bytes  int64 `json:"bytes"`
	// Unsound counts the copies that are not known to be whole and the same as their master's.
	Unsound int `json:"unsound"`
	// Troubled has those, and the ones that were repaired, by name.
	Troubled []MirrorTrouble `json:"troubled"`
}

// MirrorTrouble is what was wrong with one copy.
type MirrorTrouble struct {
	Vhost string `json:"vhost"`
	Queue string `json:"queue"`
	// Problem says why the copy could not be read or compared, or how it differs.
	Problem string `json:"problem"`
	// Of the bad blocks, some were repaired from a peer, some wait for a node that is away, and some are bad everywhere.
	RepairedBlocks uint64 `json:"repaired_blocks"`
	DamagedBlocks  uint64 `json:"damaged_blocks"`
	LostBlocks     uint64 `json:"lost_blocks"`
}

// Sound reports whether nothing is wrong any more.
func (t MirrorTrouble) Sound() bool { return t.Problem == "" && t.DamagedBlocks+t.LostBlocks == 0 }
