package beetle

import (
	"context"
	"slices"
	"sync"
	"time"
)

// uncommittedAcks is how many acks a server is taken to lose at most when it dies, besides those still on their way to it.
const uncommittedAcks = 1024

// recentAcks are the last that were sent on one connection. AMQP does not confirm an ack,
// so if it or its channel breaks, their copies may come again, whenever the server does.
type recentAcks struct {
	most int

	mu   sync.Mutex
	acks []sentAck
}

type sentAck struct {
	record
	expires time.Time
}

func (r *recentAcks) add(of record, expires time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acks = append(r.acks[max(len(r.acks)+1-r.most, 0):], sentAck{of, expires})
}

// assumeLost has the store remember their messages until they expire. It waits for the store until ctx ends.
func (r *recentAcks) assumeLost(ctx context.Context) {
	r.mu.Lock()
	acks := slices.Clone(r.acks)
	r.mu.Unlock()
	for batch := range slices.Chunk(acks, 64) { // few enough to be answered within the time-out
		var commands []command
		for _, ack := range batch {
			commands = append(commands, ack.uncount(lifeLeft(ack.expires))...)
		}
		for batch[0].write(commands...) != nil {
			if !sleep(ctx, maxPause) {
				return
			}
		}
	}
}
