package bench

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/warrenmq/warren/broker/internal/client"
	"github.com/warrenmq/warren/broker/internal/wire"
)

type consumer struct {
	*run
	*client.Conn
	meter
	sources []string

	// Since the last read of the socket, these were sent at, or untimed.
	arrived []time.Duration
	// lastTag is that of the last whole message, and unacked how many it ends.
	lastTag   uint64
	unacked   int
	ackMethod wire.BasicAck
}

const untimed = time.Duration(-1)

func (r *run) newConsumer(ctx context.Context, number int) (*consumer, error) {
	c, sources, err := r.attach(ctx, number)
	if err != nil {
		return nil, err
	}
	return &consumer{run: r, Conn: c, sources: sources}, client.Call[*wire.BasicQosOk](c, &wire.BasicQos{PrefetchCount: uint16(r.Prefetch)})
}

// consume returns once a read fails.
func (c *consumer) consume() error {
	for _, queue := range c.sources {
		c.Out.Method(client.Channel, &wire.BasicConsume{Queue: queue, ConsumerTag: queue, NoAck: c.AckEvery == 0})
	}
	c.BeforeRead = c.endBatch
	var (
		tag, missing uint64
		sentAt       time.Duration
		atStart      bool
	)
	for {
		frame, method, err := c.Next()
		if err != nil {
			return err
		}
		switch frame.Type {
		case wire.FrameMethod:
			if deliver, ok := method.(*wire.BasicDeliver); ok {
				tag, sentAt, atStart = deliver.DeliveryTag, untimed, true
			}
			continue
		case wire.FrameHeader:
			header, malformed := wire.DecodeContentHeader(frame.Payload)
			if malformed != nil {
				return malformed
			}
			missing = header.BodySize
		case wire.FrameBody:
			if body := frame.Payload; atStart && len(body) >= stampBytes && binary.LittleEndian.Uint64(body) == c.id {
				sentAt = time.Duration(binary.LittleEndian.Uint64(body[8:]))
			}
			missing, atStart = missing-uint64(len(frame.Payload)), false
		default:
			continue
		}
		if missing == 0 {
			c.received(tag, sentAt)
		}
	}
}

func (c *consumer) received(tag uint64, sentAt time.Duration) {
	c.arrived, c.lastTag = append(c.arrived, sentAt), tag
	if c.unacked++; c.unacked == c.AckEvery {
		c.ack()
	}
}

func (c *consumer) ack() {
	c.ackMethod = wire.BasicAck{DeliveryTag: c.lastTag, Multiple: c.unacked > 1}
	c.Out.Method(client.Channel, &c.ackMethod)
	c.unacked = 0
}

func (c *consumer) endBatch() error {
	now := c.now()
	c.tallying.Lock()
	for _, sentAt := range c.arrived {
		if sentAt == untimed {
			c.count++
		} else {
			c.record(now - sentAt)
		}
	}
	c.tallying.Unlock()
	err := c.Flush()
	c.settled(&c.unreceived, len(c.arrived))
	c.arrived = c.arrived[:0]
	return err
}

// finish acknowledges the rest, after consume has returned.
func (c *consumer) finish() error {
	if c.AckEvery > 0 && c.unacked > 0 {
		c.ack()
	}
	return c.Close()
}
