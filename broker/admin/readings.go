package admin

import "slices"

// Readings are what one node can say of its own broker, with no commit and no other node.
// Its counters go on from one service to the next.
type Readings struct {
	NodeTotals
	// MaxConnections is zero while the node runs no service.
	MaxConnections int
	// ShortOfCopies counts the mirrored queues of which it is master, and that wait for min_copies.
	ShortOfCopies int
	// AllQueues is the sum of the queues that it serves. Queues lists them, if that was asked for.
	AllQueues QueueReading
	Queues    []QueueReading
	Damage    Damage
	// Dedup is nil unless the node serves the deduplication store.
	Dedup *DedupReading
	// Links are those that it runs, so none unless it is active.
	Links LinkStatus
}

// DedupReading is the deduplication store. Its counters start again with each service.
type DedupReading struct {
	Keys, Bytes, MaxBytes, Connections int64
	Commands, Collected                uint64
}

// QueueReading is a queue as the node that serves it has it.
type QueueReading struct {
	Vhost, Name                                           string
	Messages, Ready, Unacked, ReadyBytes, Consumers, Keys int64
}

// Add takes in another's counts.
func (q *QueueReading) Add(more QueueReading) {
	q.Messages += more.Messages
	q.Ready += more.Ready
	q.Unacked += more.Unacked
	q.ReadyBytes += more.ReadyBytes
	q.Consumers += more.Consumers
	q.Keys += more.Keys
}

var sizeBounds = [...]uint64{100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 50_000_000, 100_000_000}

// SizeBounds returns RabbitMQ's classes of message size, each by the most bytes of body that it takes.
func SizeBounds() []uint64 { return slices.Clone(sizeBounds[:]) }

// Sizes count the bodies that clients have published.
type Sizes struct {
	// Messages has a count for each of the SizeBounds, and one for what is larger.
	Messages [len(sizeBounds) + 1]uint64
	Bytes    uint64
}

// Note counts one.
func (s *Sizes) Note(bodyBytes uint64) {
	class := 0
	for class < len(sizeBounds) && bodyBytes > sizeBounds[class] {
		class++
	}
	s.Messages[class]++
	s.Bytes += bodyBytes
}

// AddEnded takes in the counters of a service that has ended, and with it all that was open.
func (t *NodeTotals) AddEnded(ended NodeTotals) {
	ended.Churn.ConnectionsClosed, ended.Churn.ChannelsClosed = ended.Churn.ConnectionsOpened, ended.Churn.ChannelsOpened
	for _, statistic := range ended.MessageStats.all() {
		*statistic.rate = Rate{}
	}
	t.MessageStats.Add(ended.MessageStats)
	t.Churn.Add(ended.Churn)
	t.PublishedForConfirm += ended.PublishedForConfirm
	t.Routed += ended.Routed
	t.Duplicates += ended.Duplicates
	t.Sizes.Bytes += ended.Sizes.Bytes
	for class, count := range ended.Sizes.Messages {
		t.Sizes.Messages[class] += count
	}
}
