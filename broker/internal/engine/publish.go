package engine

import (
	"bytes"
	"math"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// maxTargets keeps an enqueue entry within a block.
const maxTargets = 32 << 10

// upload is a body that goes to the volumes in chunks as it arrives. It is
// routed at its start, since the queues decide which volumes those are.
type upload struct {
	queues []*liveQueue
	chunks map[*volume]*store.Chunks
}

// route returns the queues, each once, in memory that the next call reuses.
func (ch *channel) route() ([]*liveQueue, *wire.Exception) {
	e, vhost, in := ch.engine, ch.session.vhost, &ch.incoming
	e.matched = emptied(e.matched)
	if len(in.exchange) == 0 {
		if q := vhost.queues[string(in.key)]; q != nil {
			e.matched = append(e.matched, q)
		}
		return e.matched, nil
	}
	switch x := vhost.exchanges[string(in.exchange)]; {
	case x == nil:
		return nil, vhost.errNo("exchange", string(in.exchange))
	case x.Internal:
		return nil, wire.Errorf(wire.AccessRefused, "cannot publish to internal %v", x)
	case x.router != nil:
		e.routings++
		e.matched = slices.DeleteFunc(x.router.Match(in.key, e.matched), func(q *liveQueue) bool {
			repeat := q.routing == e.routings
			q.routing = e.routings
			return repeat
		})
	}
	if len(e.matched) > maxTargets {
		return nil, wire.Errorf(wire.PreconditionFailed, "the message matches %d queues, and the limit is %d", len(e.matched), maxTargets)
	}
	return e.matched, nil
}

func (ch *channel) beginUpload() *wire.Exception {
	e := ch.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	queues, err := ch.route()
	if err != nil {
		return err
	}
	e.uploads++
	up := &upload{queues: slices.Clone(queues), chunks: map[*volume]*store.Chunks{}}
	for _, q := range queues {
		up.chunks[q.volume] = &store.Chunks{Upload: e.uploads}
	}
	if len(queues) == 0 && ch.incoming.mandatory { // it must be kept to be returned
		up.chunks[e.scratch] = &store.Chunks{Upload: e.uploads}
	}
	ch.incoming.upload = up
	return nil
}

func (ch *channel) storeChunk(piece []byte) {
	e := ch.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase != serving {
		return
	}
	for v, chunks := range ch.incoming.upload.chunks {
		mark := e.append(v, store.AppendChunk(e.entry[:0], chunks.Upload, len(piece)), piece)
		if n := len(chunks.Blocks); n == 0 || chunks.Blocks[n-1] != mark.Block {
			chunks.Blocks = append(chunks.Blocks, mark.Block)
		}
	}
}

// publish takes the incoming message, whose body is given or has been uploaded.
func (ch *channel) publish(body []byte) *wire.Exception {
	e, in := ch.engine, &ch.incoming
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase != serving {
		ch.session.lostPublish = ch.session.lostPublish || !ch.confirming
		return nil
	}
	var queues []*liveQueue
	var err *wire.Exception
	if in.upload != nil {
		queues = slices.DeleteFunc(in.upload.queues, func(q *liveQueue) bool { return q.deleted })
	} else if queues, err = ch.route(); err != nil {
		return err
	}

	m := store.Message{Exchange: in.exchange, RoutingKey: in.key, Properties: in.properties, BodyBytes: in.bodyBytes, Body: body}
	stored := afterBarrier
	if e.enqueue(e.home, queues, &m, in.upload) {
		stored = ticket{home: e.home.appended}
	}
	if e.enqueue(e.scratch, queues, &m, in.upload) {
		stored.scratch = e.scratch.appended
	}
	if len(queues) == 0 && in.mandatory {
		ch.sendBack(body)
	}
	if ch.confirming {
		ch.publishes++
		ch.session.Outbox.push(ch, Output{Kind: Confirm, Tag: ch.publishes}, stored)
	}
	return nil
}

// enqueue writes m once for those of the queues that are on v, if any are.
func (e *Engine) enqueue(v *volume, queues []*liveQueue, m *store.Message, up *upload) bool {
	e.targets = e.targets[:0]
	for _, q := range queues {
		if q.volume != v {
			continue
		}
		lookahead := math.MaxInt // scratch never fails over, so marks cost nothing
		if v != e.scratch {
			lookahead = q.lookahead(e.now)
		}
		seq, marked := q.Enqueue(lookahead)
		e.targets = append(e.targets, store.Target{Queue: q.ID, Seq: seq, Marked: marked})
		q.watch()
	}
	if len(e.targets) == 0 {
		return false
	}
	if up != nil {
		m.Chunks = *up.chunks[v]
	}
	e.append(v, store.AppendEnqueue(e.entry[:0], e.targets, m), m.Body)
	return true
}

func (ch *channel) sendBack(body []byte) {
	in := &ch.incoming
	out, t := Output{Kind: Returned}, afterBarrier
	out.Message = &store.Message{
		Exchange: bytes.Clone(in.exchange), RoutingKey: bytes.Clone(in.key), Properties: bytes.Clone(in.properties),
		BodyBytes: in.bodyBytes, Body: bytes.Clone(body),
	}
	if in.upload != nil {
		for v, chunks := range in.upload.chunks { // any copy will do
			out.From, out.Message.Chunks = v.Blocks, *chunks
			if v == ch.engine.scratch {
				t.scratch.Block = chunks.Blocks[len(chunks.Blocks)-1]
			}
		}
	}
	ch.session.Outbox.push(ch, out, t)
}
