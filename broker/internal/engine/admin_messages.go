package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/convert"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// A get takes no further message once it has maxGetMessages, or maxGetBytes of bodies and properties, or has lasted maxGetTime.
const (
	maxGetMessages = 10_000
	maxGetBytes    = 32 << 20
	maxGetTime     = 8 * time.Second
)

// A get that removes messages keeps answerTime of its caller's for the answer, and needs removalTime before that.
const answerTime, removalTime = 2 * time.Second, time.Second

func (a actor) Publish(ctx context.Context, vhost string, m admin.Message) (routed bool, err error) {
	header, err := convert.ContentHeader(&m, maxAdminFrameBytes)
	if err != nil {
		return false, err
	}
	err = a.inSession(ctx, vhost, func(r *adminSession) error {
		if alarm := a.Alarm(); alarm != nil {
			return admin.ErrRefused.Errorf("the cluster takes no messages just now (%s); see agentctl status", alarm.Reason)
		}
		if err := r.publish(&m, header); err != nil {
			return err
		}
		out, err := r.receive()
		if routed = err == nil && out.Kind != Returned; err == nil && !routed {
			out, err = r.receive()
		}
		if err == nil && out.Kind != Confirm {
			return admin.ErrRefused.Errorf("a queue that is full or has no master has refused the message; its other queues have it")
		}
		return err
	})
	return routed && err == nil, err
}

func (r *adminSession) publish(m *admin.Message, header []byte) error {
	if err := r.send(&wire.ConfirmSelect{NoWait: true}); err != nil {
		return err
	}
	if err := r.send(&wire.BasicPublish{Exchange: []byte(m.Exchange), RoutingKey: []byte(m.RoutingKey), Mandatory: true}); err != nil {
		return err
	}
	err := r.pauseAfter(r.Content(wire.Frame{Type: wire.FrameHeader, Channel: adminChannel, Payload: header}))
	for piece := range slices.Chunk(m.Body, chunkBytes) {
		if err == nil {
			err = r.pauseAfter(r.Content(wire.Frame{Type: wire.FrameBody, Channel: adminChannel, Payload: piece}))
		}
	}
	return err
}

// Get holds every message until it has read the last, so any failure before that requeues them all.
// Once it may have removed them it returns them, whatever follows: at worst they are still in the queue too.
func (a actor) Get(ctx context.Context, vhost, queue string, options admin.GetOptions) ([]admin.Fetched, error) {
	verdict, known := map[admin.AckMode]wire.Method{
		admin.AckRemove:     &wire.BasicAck{Multiple: true},
		admin.RejectRemove:  &wire.BasicNack{Multiple: true},
		admin.AckRequeue:    &wire.BasicNack{Multiple: true, Requeue: true},
		admin.RejectRequeue: &wire.BasicNack{Multiple: true, Requeue: true},
	}[options.AckMode]
	if !known {
		return nil, admin.ErrInvalid.Errorf("the ack mode cannot be %.40q: use %s, %s, %s or %s", options.AckMode, admin.AckRequeue, admin.AckRemove, admin.RejectRequeue, admin.RejectRemove)
	} else if options.Count < 1 {
		return nil, admin.ErrInvalid.Errorf("the count must be 1 or more")
	}
	removes := options.AckMode == admin.AckRemove || options.AckMode == admin.RejectRemove
	if deadline, has := ctx.Deadline(); has && removes {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-answerTime))
		defer cancel()
	}
	var fetched []admin.Fetched
	err := a.inSession(ctx, vhost, func(r *adminSession) (err error) {
		if fetched, err = r.fetchAll(queue, options); err != nil {
			return err
		} else if err := r.checkAnswerable(); err != nil && removes {
			return err
		}
		if r.send(verdict) == nil {
			_ = r.call(&wire.ChannelClose{}) // which waits for the commit
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return fetched, nil
}

// checkAnswerable fails if the caller might never see an answer.
func (r *adminSession) checkAnswerable() error {
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	switch deadline, has := r.life.Deadline(); {
	case r.life.Err() != nil:
		return context.Cause(r.life)
	case r.engine.quiesced || r.engine.phase != serving:
		return errNotServing
	case has && time.Until(deadline) < removalTime:
		return errors.New("too little time was left to answer, so the messages stay in the queue")
	}
	return nil
}

func (r *adminSession) fetchAll(queue string, options admin.GetOptions) ([]admin.Fetched, error) {
	fetched, began := []admin.Fetched{}, time.Now()
	for bytes := 0; len(fetched) < min(options.Count, maxGetMessages) && bytes < maxGetBytes && time.Since(began) < maxGetTime; {
		if err := r.send(&wire.BasicGet{Queue: queue}); err != nil {
			return nil, err
		}
		out, m, err := r.receiveMessage(options.Truncate)
		if err != nil {
			return nil, err
		} else if out.Kind != Fetched {
			break
		}
		bytes += len(m.Body) + len(m.Properties)
		fetched = append(fetched, admin.Fetched{
			Message:   admin.Message{Exchange: string(m.Exchange), RoutingKey: string(m.RoutingKey), Properties: convert.PlainProperties(m.Properties), Body: m.Body},
			BodyBytes: m.BodyBytes, Redelivered: out.Redelivered, Remaining: int(out.Remaining),
		})
	}
	return fetched, nil
}

// receiveMessage passes over a damaged one, in whose place the get is answered anew.
func (r *adminSession) receiveMessage(bodyBytes *uint64) (out *Output, m store.Message, err error) {
	for {
		if out, err = r.receive(); err != nil || out.Kind != Fetched {
			return out, m, err
		}
		if m, err = loadUpTo(out, &r.messages, bodyBytes); err == nil {
			return out, m, nil
		} else if !r.Withdraw(out, err) {
			r.engine.Fail(err)
			return out, m, fmt.Errorf("read a message: %w", err)
		}
	}
}

// loadUpTo gives the message a copy of so much of its body.
func loadUpTo(out *Output, reader *store.Reader, bodyBytes *uint64) (store.Message, error) {
	m, err := out.Load(reader)
	if err != nil {
		return m, err
	}
	wanted := m.BodyBytes
	if bodyBytes != nil {
		wanted = min(wanted, *bodyBytes)
	}
	body := make([]byte, 0, wanted)
	add := func(piece []byte) { body = append(body, piece[:min(len(piece), cap(body)-len(body))]...) }
	if add(m.Body); len(m.Chunks.Blocks) > 0 {
		m.Body = nil
		m = cloneMessage(&m) // the reader may reuse its memory
		for piece, err := range reader.Pieces(out.From, m.Chunks, m.BodyBytes) {
			if err != nil {
				return m, err
			} else if add(piece); len(body) == cap(body) {
				break
			}
		}
	}
	m.Body = body
	return m, nil
}
