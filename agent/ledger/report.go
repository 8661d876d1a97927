package ledger

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Report is the outcome of a run.
type Report struct {
	// Confirmed and Received count each message once.
	Confirmed uint64 `json:"confirmed"`
	Received  uint64 `json:"received"`
	// Drained says that the queue was read to its end. If it was not, what counts
	// as Lost may still be in the queue.
	Drained bool `json:"drained"`

	// Lost counts the messages that were confirmed and never received.
	Lost uint64 `json:"lost"`
	// FirstLost has the numbers of up to ten of them.
	FirstLost []uint64 `json:"first_lost,omitempty"`
	// Corrupted counts deliveries that were damaged, or that this run never published.
	Corrupted uint64 `json:"corrupted"`
	// OutOfOrder counts messages that first arrived after a later one, without
	// having been nacked.
	OutOfOrder uint64 `json:"out_of_order"`
	// Duplicates counts deliveries after a message's first, which AMQP allows.
	Duplicates uint64 `json:"duplicates"`
	// UnflaggedRepeats counts the duplicates that the broker made, by delivering one
	// publish again, and did not mark as redelivered.
	UnflaggedRepeats uint64 `json:"unflagged_repeats"`

	// Nacks counts the publishes that the broker refused. Each was sent again.
	Nacks uint64 `json:"nacks"`
	// Reconnects counts the publisher's and the consumer's connections after their first.
	Reconnects uint64 `json:"reconnects"`
	// LongestGap is the longest time between two confirms.
	LongestGap time.Duration `json:"longest_gap_ns"`
}

// Err is nil only if the run shows that the broker kept its promises.
func (r Report) Err() error {
	var faults []string
	if r.Confirmed == 0 {
		faults = append(faults, "no message was confirmed")
	}
	if !r.Drained {
		faults = append(faults, fmt.Sprintf("the queue was not read to its end (confirmed and not yet received: %d)", r.Lost))
	} else if r.Lost > 0 {
		faults = append(faults, fmt.Sprintf("confirmed messages lost: %d, starting with %v", r.Lost, r.FirstLost))
	}
	if r.Corrupted > 0 {
		faults = append(faults, fmt.Sprintf("deliveries corrupted or invented: %d", r.Corrupted))
	}
	if r.OutOfOrder > 0 {
		faults = append(faults, fmt.Sprintf("first deliveries out of order: %d", r.OutOfOrder))
	}
	if r.UnflaggedRepeats > 0 {
		faults = append(faults, fmt.Sprintf("repeats not marked as redelivered: %d", r.UnflaggedRepeats))
	}
	if len(faults) == 0 {
		return nil
	}
	return errors.New(strings.Join(faults, "; "))
}

// Connection is one of the publisher's connections.
type Connection struct {
	// Local and Remote are its two ends, as host:port.
	Local, Remote string
	Opened        time.Time
	// LastConfirm is zero if nothing was confirmed on it.
	LastConfirm time.Time
}
