package server

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// flushBytes is how much is gathered before it is written, even if more is to come.
const flushBytes = 256 << 10

// encoders are shared, so that an idle connection has no write buffer.
var encoders = sync.Pool{New: func() any { return new(wire.Encoder) }}

// writer turns a session's outputs into frames.
type writer struct {
	*connection
	out      *wire.Encoder
	messages store.Reader

	// The methods that go once a message are reused.
	deliver wire.BasicDeliver
	confirm wire.BasicAck
}

func (w *writer) run() error {
	var beats <-chan time.Time
	if w.heartbeat > 0 {
		ticker := time.NewTicker(w.heartbeat / 2)
		defer ticker.Stop()
		beats = ticker.C
	}
	outbox := &w.session.Outbox
	var batch []engine.Output
	for {
		select {
		case <-outbox.Ready():
			for batch = outbox.Take(batch); len(batch) > 0; batch = outbox.Take(batch) {
				if err := w.write(batch); err != nil {
					return err
				}
			}
			w.messages = store.Reader{} // an idle connection pins no block
		case <-beats:
			if err := w.beat(); err != nil {
				return err
			}
		case <-w.probe:
			if err := w.beat(); err != nil {
				return err
			}
		case <-w.life.Done():
			return context.Cause(w.life)
		}
	}
}

func (w *writer) beat() error {
	var frames wire.Encoder
	if w.server.engine.Serving() {
		frames.Heartbeat()
	}
	return frames.Flush(w.connection)
}

func (w *writer) write(batch []engine.Output) error {
	w.out = encoders.Get().(*wire.Encoder)
	for i := range batch {
		if err := w.encode(&batch[i]); err != nil {
			return err // the encoder may hold frames, so it is not put back
		}
	}
	err := w.out.Flush(w.connection)
	encoders.Put(w.out)
	w.out = nil
	return err
}

func (w *writer) encode(o *engine.Output) error {
	switch o.Kind {
	case engine.Reply:
		w.out.Method(o.Channel, o.Method)
	case engine.Farewell:
		w.out.Method(o.Channel, o.Method)
		_ = w.out.Flush(w.connection)
		return errClosedByClient
	case engine.Confirm:
		w.confirm = wire.BasicAck{DeliveryTag: o.Tag, Multiple: o.Multiple}
		w.out.Method(o.Channel, &w.confirm)
	case engine.Returned:
		m := o.Message
		return w.content(o, &wire.BasicReturn{ReplyCode: wire.NoRoute, ReplyText: wire.NoRoute.String(), Exchange: m.Exchange, RoutingKey: m.RoutingKey}, m)
	case engine.Delivery, engine.Fetched:
		m, err := o.Load(&w.messages)
		if err != nil {
			return w.unreadable(o, err)
		}
		if o.Kind == engine.Fetched {
			return w.content(o, &wire.BasicGetOk{DeliveryTag: o.Tag, Redelivered: o.Redelivered, Exchange: m.Exchange, RoutingKey: m.RoutingKey, MessageCount: o.Remaining}, &m)
		}
		w.deliver = wire.BasicDeliver{ConsumerTag: o.ConsumerTag, DeliveryTag: o.Tag, Redelivered: o.Redelivered, Exchange: m.Exchange, RoutingKey: m.RoutingKey}
		err = w.content(o, &w.deliver, &m)
		w.deliver = wire.BasicDeliver{}
		return err
	}
	return nil
}

func (w *writer) content(o *engine.Output, method wire.Method, m *store.Message) error {
	w.out.Method(o.Channel, method)
	w.out.Header(o.Channel, wire.ContentHeader{BodySize: m.BodyBytes, Properties: m.Properties})
	if len(m.Chunks.Blocks) == 0 {
		return w.body(o.Channel, m.Body)
	}
	for piece, err := range w.messages.Pieces(o.From, m.Chunks, m.BodyBytes) {
		if err != nil { // a message that has been begun cannot be taken back
			return cmp.Or(w.unreadable(o, err), fmt.Errorf("send a message's body: %w", err))
		}
		if err := w.body(o.Channel, piece); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) body(channel uint16, piece []byte) error {
	if w.out.Body(channel, piece, w.frameMax); w.out.Len() < flushBytes {
		return nil
	}
	return w.out.Flush(w.connection)
}

// unreadable passes over a damaged message. Any other failure ends the service,
// and the socket stays open until that is closed, like all the others.
func (w *writer) unreadable(o *engine.Output, err error) error {
	if w.session.Withdraw(o, err) {
		return nil
	}
	w.server.engine.Fail(err)
	<-w.life.Done()
	return err
}
