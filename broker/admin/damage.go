package admin

import (
	"fmt"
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
