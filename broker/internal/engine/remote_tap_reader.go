package engine

import (
	"context"
	"errors"
	"net"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// tapReader gathers deliveries without the lock, and takes that before each read of the stream.
type tapReader struct {
	*tap
	life     context.Context
	conn     net.Conn
	frames   *wire.Reader
	gathered []tapDelivery
}

var errUnexpectedFrame = errors.New("unexpected frame")

func (r *tapReader) run() {
	var decoder wire.Decoder
	for r.frames = wire.NewReader(r, peer.MaxFrameBytes); ; {
		frame, err := r.next(wire.FrameMethod)
		if err != nil {
			return
		}
		method, malformed := decoder.Method(frame)
		var a tapDelivery
		switch m := method.(type) {
		case *wire.BasicDeliver:
			if a, err = r.readMessage(m.DeliveryTag, m.Redelivered, m.Exchange, m.RoutingKey); err == nil {
				r.gathered = append(r.gathered, a)
				continue
			}
		case *wire.BasicGetOk:
			a, err = r.readMessage(m.DeliveryTag, m.Redelivered, m.Exchange, m.RoutingKey)
		}
		if err != nil || malformed != nil || !r.answered(method, a) {
			return
		}
	}
}

func (r *tapReader) next(kind wire.FrameType) ([]byte, error) {
	frame, err := r.frames.Next()
	if err == nil && frame.Type != kind {
		err = errUnexpectedFrame
	}
	return frame.Payload, err
}

func (r *tapReader) readMessage(tag uint64, redelivered bool, exchange, key []byte) (tapDelivery, error) {
	var names [2 * validate.MaxNameBytes]byte // the next read may overwrite the frame that they are in
	keyAt := copy(names[:], exchange)
	propertiesAt := keyAt + copy(names[keyAt:], key)
	payload, err := r.next(wire.FrameHeader)
	if err != nil {
		return tapDelivery{}, err
	}
	header, malformed := wire.DecodeContentHeader(payload)
	if malformed != nil {
		return tapDelivery{}, malformed
	}
	bodyAt := propertiesAt + len(header.Properties)
	all := append(append(make([]byte, 0, bodyAt+int(header.BodySize)), names[:propertiesAt]...), header.Properties...)
	for len(all) < cap(all) {
		if payload, err = r.next(wire.FrameBody); err != nil {
			return tapDelivery{}, err
		}
		all = append(all, payload[:min(len(payload), cap(all)-len(all))]...)
	}
	return tapDelivery{r.tap, tag, redelivered, &store.Message{
		Exchange: all[:keyAt], RoutingKey: all[keyAt:propertiesAt], Properties: all[propertiesAt:bodyAt], Body: all[bodyAt:], BodyBytes: header.BodySize,
	}}, nil
}

// answered takes a method other than a delivery, and reports whether the tap goes on.
func (r *tapReader) answered(method wire.Method, fetched tapDelivery) bool {
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	r.handOver()
	defer r.changed.notify()
	switch m := method.(type) {
	case *wire.BasicCancel:
		r.dismissed = true
		return false
	case *wire.ChannelClose:
		r.refusal = m.Exception()
		return false
	case *wire.ConnectionClose:
		return false
	case *wire.ChannelFlow:
		r.grant.wanted = true
		r.engine.touch(r.standIn)
		return true
	case *wire.BasicConsumeOk:
		if !r.closed {
			r.subscription.accept()
		}
	}
	r.reply, r.fetched, r.replies = method, fetched, r.replies+1
	r.endGrant()
	_, over := method.(*wire.ChannelCloseOk)
	return !over
}

func (r *tapReader) handOver() {
	if len(r.gathered) > 0 && !r.closed {
		r.subscription.arrive(r.gathered)
	}
	r.gathered = emptied(r.gathered)
}

// Read waits while a consumer has much to take, unless somebody waits for what lies behind.
func (r *tapReader) Read(p []byte) (int, error) {
	if s := r.subscription; s != nil {
		e := r.engine
		e.mu.Lock()
		r.handOver()
		e.flush()
		_ = e.awaitOn(r.life, &r.changed, func() bool { return s.bytes < maxDeliveryBytes || r.replies < r.requests || r.superseded })
		e.mu.Unlock()
	}
	return r.conn.Read(p)
}
