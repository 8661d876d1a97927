package engine

import (
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
	"github.com/warrenmq/warren/replicate"
)

// Kind says which of an Output's fields count.
type Kind uint8

// The kinds of output.
const (
	// Reply is Method alone.
	Reply Kind = iota
	// Farewell is a Reply after which the socket is to be closed.
	Farewell
	// Confirm is a basic.ack of Tag and Multiple.
	Confirm
	// Delivery is a basic.deliver of the message at Ref in From, with
	// ConsumerTag, Tag and Redelivered.
	Delivery
	// Fetched is a basic.get-ok of the message at Ref in From, with Tag,
	// Redelivered and Remaining.
	Fetched
	// Returned is a basic.return of Message, whose chunks, if any, are in From.
	Returned
)

// Output is something to send. It refers to a stored message rather than
// holding it, so that it is small and the reading is done with no lock held. Only
// a message that has come through a tap is in Message instead.
type Output struct {
	Kind        Kind
	Multiple    bool
	Redelivered bool
	// A message without acks is held only until it is sent, and only for a guest or on a volume that may be damaged.
	noAck, held bool
	Channel     uint16
	Returns     uint32 // of a Delivery or a Fetched: its x-delivery-count
	Remaining   uint32
	Tag         uint64
	ConsumerTag string
	Method      wire.Method
	From        store.Blocks
	Ref         store.Ref
	Message     *store.Message
	queue       *liveQueue
	seq         store.Seq
}

// Load reads the message of a Delivery or a Fetched. Hold no lock.
func (o *Output) Load(reader *store.Reader) (store.Message, error) {
	if o.Message != nil {
		return *o.Message, nil
	}
	m, err := reader.Message(o.From, o.Ref)
	if m.Lost {
		err = errLost
	}
	if err != nil || o.Returns == 0 {
		return m, err
	}
	p, bad := wire.DecodeProperties(m.Properties)
	if bad != nil {
		return m, bad
	}
	p.Headers = wire.With(p.Headers, wire.NewField("x-delivery-count", int64(o.Returns)))
	m.Properties = encodeProperties(&p)
	return m, nil
}

// cost is roughly the memory that the output takes, or will take to send.
func (o *Output) cost() int {
	const overheadBytes = 256
	cost := overheadBytes + int(max(o.Ref.Length, o.Ref.BodyBytes))
	if o.Message != nil {
		cost += len(o.Message.Properties) + int(o.Message.BodyBytes)
	}
	return cost
}

// ticket is the progress that an output waits for. The zero ticket waits for nothing.
type ticket struct {
	home, scratch replicate.Mark
	// needsBarrier stands for a barrier on home, which the next flush asks for.
	needsBarrier bool
	// remote has gone to other engines, and must have been stored there.
	remote *remotePublish
}

// afterBarrier holds a reply until all that it saw or wrote is committed, and
// this node has shown that it was still the primary.
var afterBarrier = ticket{needsBarrier: true}

// afterWrites holds a reply that reveals no state, if any entry is uncommitted.
func (e *Engine) afterWrites() ticket {
	e.flush()
	return ticket{needsBarrier: !e.home.reached.Covers(e.home.appended)}
}

func (e *Engine) hasReached(t ticket) bool {
	return !t.needsBarrier && e.home.reached.Covers(t.home) && e.scratch.reached.Covers(t.scratch) &&
		(t.remote == nil || t.remote.unanswered == 0 && e.home.reached.Covers(t.remote.waived))
}
