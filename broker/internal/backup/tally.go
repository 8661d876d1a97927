package backup

import (
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
)

// maxLosses is how many runs of missing messages are named.
const maxLosses = 1000

// tally is the count that both the writer and the reader of a file keep.
type tally struct {
	manifest         *store.Manifest
	blocks, messages uint64
}

func (t *tally) count(targets []store.Target) {
	for _, target := range targets {
		if t.manifest.MarkFound(target) && !target.Seq.IsKey() {
			t.messages++
		}
	}
}

// listed counts the snapshot's messages.
func (t *tally) listed() (messages uint64) {
	for _, q := range t.manifest.Queues {
		for priority := range q.Index.Lanes() {
			messages += uint64(q.Index.Lane(uint8(priority)).Len())
		}
	}
	return messages
}

// Empty reports whether the snapshot has neither a message nor a key.
func (t *tally) Empty() bool {
	for _, q := range t.manifest.Queues {
		for lane := range q.Index.AllLanes {
			if lane.Len() > 0 {
				return false
			}
		}
	}
	return true
}

func (t *tally) trailer() trailer {
	return trailer{Blocks: t.blocks, Messages: t.messages, Missing: t.listed() - t.messages}
}

func (t *tally) summary(h Header, fileBytes int64) admin.Backup {
	m := t.manifest
	b := admin.Backup{
		Taken: h.Taken, Node: h.Node, Release: h.Release, Block: h.Block, Bytes: fileBytes,
		Vhosts: len(m.Vhosts), Users: len(m.Users), Policies: len(m.Policies),
		Exchanges: len(m.Exchanges), Bindings: len(m.ExchangeBindings), Messages: t.messages,
		TransientQueues: h.TransientQueues, TransientMessages: h.TransientMessages,
	}
	for _, q := range m.Queues {
		if b.Bindings += len(q.Bindings); !q.Hidden() {
			b.Queues++
		}
	}
	for _, id := range h.Skipped {
		if q := m.Queues[id]; q != nil {
			b.Skipped = append(b.Skipped, admin.SkippedQueue{Vhost: q.Vhost, Queue: q.Name})
		}
	}
	for q, spans := range m.Missing() {
		NoteMissing(&b.Missing, h.Taken, q.QueueDefinition, spans)
	}
	return b
}

// NameOf also has a name for a transit queue: that of the queue which its messages are for, if that is settled.
func NameOf(q store.QueueDefinition) string {
	switch {
	case !q.InTransit() || q.Name != "":
		return q.Name
	case q.Transit.Spooled:
		return "warren.spooled"
	}
	return "warren.dead-letters"
}

// NoteMissing counts and names messages of a queue.
func NoteMissing(missing *admin.Missing, found time.Time, q store.QueueDefinition, spans []store.Span) {
	for _, span := range spans {
		if span.From.IsKey() {
			continue
		}
		missing.MissingMessages += uint64(span.To - span.From)
		loss := admin.Loss{
			Found: found, Vhost: q.Vhost, Queue: NameOf(q),
			Priority: span.From.Priority(), First: span.From.Number(), Last: (span.To - 1).Number(),
		}
		if n := len(missing.Losses); n > 0 && follows(missing.Losses[n-1], loss) {
			missing.Losses[n-1].Last = loss.Last
		} else if n < maxLosses {
			missing.Losses = append(missing.Losses, loss)
		}
	}
}

func follows(a, b admin.Loss) bool {
	return a.Vhost == b.Vhost && a.Queue == b.Queue && a.Priority == b.Priority && a.Last+1 == b.First
}
