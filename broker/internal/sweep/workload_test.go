package sweep_test

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

const pieceBytes = 200

// clients is what an active has that the store has not.
type clients struct {
	// ahead has every entry that was appended, committed or not.
	ahead   *model
	uploads []*upload
	// held are with consumers, sending have yet to be read for them, and letters to be forwarded.
	held, sending, letters []delivery
}

type upload struct {
	content
	chunks *store.Chunks
	rest   []byte
}

type delivery struct {
	queue store.QueueID
	store.Item
	// content is zero if the oracle cannot tell.
	content content
}

// drawMix gives each run its own habits, so that some have old backlogs and some have none.
func drawMix(random *rand.Rand) []func(*active) {
	mix := []func(*active){(*active).publish, (*active).publish, (*active).consume, (*active).define, (*active).forward, (*active).send}
	for _, work := range []func(*active){
		(*active).publish, (*active).publish, (*active).consume, (*active).consume, (*active).upload, (*active).upload,
		(*active).deliver, (*active).deliver, (*active).settle, (*active).settle, (*active).transact, (*active).burst,
	} {
		mix = append(mix, slices.Repeat([]func(*active){work}, random.IntN(4))...)
	}
	return mix
}

func (e *active) newContent(maxBytes int) content {
	e.lastContent++
	return content{e.lastContent, e.random.IntN(maxBytes)}
}

func (e *active) someQueues() (queues []*queue) {
	if len(e.ahead.queues) == 0 {
		e.declare("/")
	}
	first := pick(e.random, e.ahead.queues)
	for _, q := range e.ahead.queues {
		if q == first || e.oneIn(4) {
			queues = append(queues, q)
		}
	}
	return queues
}

func (e *active) somePriority() uint8 { return uint8(max(0, e.random.IntN(2*priorities)-priorities)) }

// enqueue takes the chunks of a body that is not to be inline.
func (e *active) enqueue(queues []*queue, priority uint8, c content, chunks store.Chunks) {
	m := store.Message{RoutingKey: binary.BigEndian.AppendUint32(nil, c.id), BodyBytes: uint64(c.bytes), Chunks: chunks}
	if len(chunks.Blocks) == 0 {
		m.Body = c.appendBody(nil)
	}
	var targets []store.Target
	for _, q := range queues {
		deadline := store.Deadline(max(0, e.random.Int64N(2000)-1000))
		targets = append(targets, store.Target{Queue: q.ID, Seq: q.lanes[priority].end, Deadline: deadline, Marked: e.oneIn(8)})
	}
	var number uint64
	number = e.write(store.AppendEnqueue(nil, targets, &m), m.Body, func(m *model) {
		for _, t := range targets {
			l := m.lane(t.Queue, t.Seq)
			if l.put(message{content: c, seq: t.Seq, deadline: t.Deadline, block: number}); t.Marked {
				l.marked = max(l.marked, t.Seq+1)
			}
		}
	})
	if len(chunks.Blocks) > 0 {
		e.unapplied = append(e.unapplied, replicate.Range{From: chunks.Oldest(), Through: number})
	}
	e.published += int64(len(m.Body))
	e.tally.messages++
}

func (e *active) publish() {
	if e.published <= e.allowed {
		e.enqueue(e.someQueues(), e.somePriority(), e.newContent(200), store.Chunks{})
	}
}

// burst fills pages of the index.
func (e *active) burst() {
	if e.bursts > 0 {
		e.bursts--
		queues, priority := e.someQueues()[:1], e.somePriority()
		for range 400 + e.random.IntN(700) {
			e.enqueue(queues, priority, e.newContent(3), store.Chunks{})
		}
	}
}

// upload adds a piece to the newest body, as a rule, so that the others stall.
func (e *active) upload() {
	if len(e.uploads) == 0 || len(e.uploads) < 3 && e.oneIn(6) {
		c := e.newContent(pick(e.random, []int{600, 600, 600, 600, 9000}))
		e.uploads = append(e.uploads, &upload{c, e.newChunks(), c.appendBody(nil)})
	}
	i := len(e.uploads) - 1
	if e.oneIn(8) {
		i = e.random.IntN(len(e.uploads))
	}
	u := e.uploads[i]
	if len(u.rest) > 0 || len(u.chunks.Blocks) == 0 {
		piece := u.rest[:min(len(u.rest), pieceBytes)]
		_, number := e.put(store.AppendChunk(nil, u.chunks.Upload, len(u.chunks.Blocks), len(piece)), piece)
		u.chunks.Blocks, u.rest = append(u.chunks.Blocks, number), u.rest[len(piece):]
		return
	}
	if e.uploads = slices.Delete(e.uploads, i, i+1); !e.oneIn(8) {
		e.enqueue(e.someQueues(), e.somePriority(), u.content, *u.chunks)
	}
}

func (e *active) transact() {
	e.atomically(func() {
		for range 1 + e.random.IntN(4) {
			pick(e.random, []func(){e.publish, e.publish, e.consume})()
		}
	})
}

// someLane leaves the oldest queue alone for the most part, so that it has to be copied forward.
func (e *active) someLane() (store.QueueID, *lane) {
	q := pick(e.random, e.someQueues())
	if q == e.ahead.queues[0] && !e.oneIn(4) {
		q = pick(e.random, e.ahead.queues)
	}
	return q.ID, &q.lanes[e.somePriority()]
}

func (e *active) remove(id store.QueueID, spans ...store.Span) {
	e.write(store.AppendRemove(nil, id, spans), nil, func(m *model) {
		for _, span := range spans {
			m.lane(id, span.From).remove(span)
		}
	})
}

// consume removes runs of messages: from the head, from anywhere, or all of them.
func (e *active) consume() {
	id, l := e.someLane()
	var spans []store.Span
	for rest := l.messages; len(rest) > 0 && (spans == nil || e.oneIn(3)); {
		if e.oneIn(3) {
			rest = rest[e.random.IntN(len(rest)):]
		}
		n := 1 + e.random.IntN(len(rest))
		spans, rest = append(spans, store.Span{From: rest[0].seq, To: rest[n-1].seq + 1}), rest[n:]
	}
	e.remove(id, spans...)
}

func (e *active) drain() {
	e.clients, e.quiet, e.idle = clients{ahead: e.ahead}, false, false
	for _, q := range e.ahead.queues {
		for priority, l := range q.lanes {
			e.remove(q.ID, store.Span{From: store.FirstSeq(uint8(priority)), To: l.end})
		}
	}
}

func (e *active) deliver() {
	id, l := e.someLane()
	stored := e.store.Queues[id]
	if len(l.messages) == 0 || stored == nil {
		return
	}
	d, seq := delivery{queue: id}, pick(e.random, l.messages).seq
	if !stored.Index.Lane(seq.Priority()).First(seq, &d.Item) || d.Seq != seq {
		return
	}
	if e.exact() {
		d.content = e.expected().lane(id, seq).find(seq).content
	}
	e.write(store.AppendMark(nil, id, seq+1), nil, func(m *model) { m.lane(id, seq).marked = max(m.lane(id, seq).marked, seq+1) })
	e.held = append(e.held, d)
	if d, found := e.locate(d); found && len(e.sending) < 4 {
		e.sending = append(e.sending, d)
	}
}

// locate keeps a Ref for as long as the engine would.
func (e *active) locate(d delivery) (_ delivery, found bool) {
	if found = e.ahead.lane(d.queue, d.Seq).find(d.Seq) != nil; found && d.Ref.Oldest() < e.forsaken {
		d.Ref, found = e.store.Find(d.queue, d.Seq)
	}
	if found && d.Ref.Oldest() < e.store.Base.First && !e.lossy {
		e.fail("would read message %d of queue %d from %+v, below its base", d.Seq, d.queue, d.Ref)
	}
	return d, found
}

func (e *active) takeOne(from *[]delivery) (d delivery, found bool) {
	if found = len(*from) > 0; found {
		i := e.random.IntN(len(*from))
		d = (*from)[i]
		*from = slices.Delete(*from, i, i+1)
	}
	return d, found
}

// settle acknowledges a delivery, gives it back, or rejects it.
func (e *active) settle() {
	d, _ := e.takeOne(&e.held)
	d, found := e.locate(d)
	switch choice := e.random.IntN(3); {
	case !found:
	case choice == 0:
		e.remove(d.queue, store.Span{From: d.Seq, To: d.Seq + 1})
	case choice == 1:
		d.Returns++
		e.write(store.AppendReturns(nil, d.queue, []store.Item{d.Item}), nil, func(m *model) {
			if returned := m.lane(d.queue, d.Seq).find(d.Seq); returned != nil {
				returned.returns = d.Returns
			}
		})
	default:
		e.letters = append(e.letters, d)
	}
}

func (e *active) send() {
	if d, found := e.takeOne(&e.sending); found {
		got, err := e.readMessage(new(store.Reader), e.node, d.Ref)
		if err == nil && d.content.id != 0 && got != d.content || err != nil && !errors.Is(err, replicate.ErrDamaged) && !e.lossy {
			e.fail("delivers message %d of queue %d from %+v as %v, not %v: %v", d.Seq, d.queue, d.Ref, got, d.content, err)
		}
	}
}

// forward makes a dead letter, which shares the chunks of the message that it was.
func (e *active) forward() {
	d, found := e.takeOne(&e.letters)
	if !found {
		return
	}
	if m, err := new(store.Reader).Message(e.node, d.Ref); err == nil && !m.Lost {
		queues := e.someQueues()
		e.atomically(func() {
			e.enqueue(queues, e.somePriority(), contentOf(m), m.Chunks)
			e.remove(d.queue, store.Span{From: d.Seq, To: d.Seq + 1})
		})
	}
}
