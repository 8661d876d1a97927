package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/warrenmq/warren/broker/internal/client"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	// A batch starts small and doubles, while its bodies stay under maxBatchBytes.
	firstBatch    = 16
	maxBatch      = 1000
	maxBatchBytes = 16 << 20
	// quorumBatch never varies. A quorum queue puts a message back behind those that were put back before,
	// so the order lasts only if each batch takes all that the last one left, in this run or another.
	quorumBatch = 250
	// deliveryTimeout ends a batch that is short of the messages which were counted, since they have expired or another has taken them.
	deliveryTimeout = 5 * time.Second
	// lingerTime is how long a quorum queue may go on counting the last batch's consumer.
	lingerTime = 10 * time.Second
	lingerPoll = 5 * time.Millisecond
)

var (
	errRefused   = errors.New("it is refused by Warren's queue, which is full or down; raise its length limit or start its consumers")
	errConsumers = errors.New("it has consumers")
)

// transfer moves one queue's messages, a batch at a time: it fetches them, passes each frame on as it comes,
// waits for the confirms, and acknowledges just those. Between batches it holds nothing, so it can stop with no message put back.
//
// Both channels are new, so a message's delivery tag is also its number among the publishes.
type transfer struct {
	from, to *client.Conn
	queue    queue
	// onMoved is told of each batch, and onBlocked of Warren's alarms.
	onMoved   func(messages int64)
	onBlocked func(reason string)

	// fetched counts whole messages. settled are confirmed and acknowledged.
	fetched, settled uint64
	batchBytes       uint64
	// halfway is set from a message's method to its end, of which missingBytes are to come.
	halfway      bool
	missingBytes uint64
	// awaitsDeliveries is set while no answer is owed, so that silence is no fault.
	awaitsDeliveries bool
	publish          wire.BasicPublish
}

func passiveDeclare(c *client.Conn, queue string, arguments wire.Table) (*wire.QueueDeclareOk, error) {
	c.Out.Method(client.Channel, &wire.QueueDeclare{Queue: queue, Passive: true, Arguments: arguments})
	return client.Await[*wire.QueueDeclareOk](c)
}

// run moves batches until so many messages have gone. Once ctx ends, it starts no further batch.
func (t *transfer) run(ctx context.Context, goal uint64) error {
	if err := client.Call[*wire.ConfirmSelectOk](t.to, &wire.ConfirmSelect{}); err != nil {
		return atWarren(err)
	}
	if _, err := passiveDeclare(t.to, t.queue.Name, wire.Table{wire.InjectArgument: true}); err != nil {
		return atWarren(err)
	}
	t.from.BeforeRead = t.beforeRead
	for size := uint64(firstBatch); t.settled < goal && ctx.Err() == nil; {
		ready, err := t.ready()
		if err != nil || ready == 0 {
			return err
		}
		if t.queue.settings.Quorum {
			size = quorumBatch
		}
		before := t.settled
		if err := t.moveBatch(min(size, ready)); err != nil || t.settled == before {
			return err
		}
		meanBytes := t.batchBytes/(t.settled-before) + 1
		size = max(1, min(2*size, maxBatch, maxBatchBytes/meanBytes))
	}
	return nil
}

// beforeRead starts the source's time only once Warren has taken what there is.
func (t *transfer) beforeRead() error {
	if err := t.flush(); err != nil {
		return err
	} else if t.awaitsDeliveries && !t.halfway {
		return t.from.Socket.SetReadDeadline(time.Now().Add(deliveryTimeout))
	}
	return t.from.Extend()
}

func (t *transfer) flush() error {
	if t.to.Out.Len() == 0 {
		return nil
	}
	return atWarren(cmp.Or(t.to.Extend(), t.to.Flush()))
}

// ready fails if an application consumes from the queue.
func (t *transfer) ready() (uint64, error) {
	for start := time.Now(); ; time.Sleep(lingerPoll) {
		counts, err := ask[*wire.QueueDeclareOk](t, &wire.QueueDeclare{Queue: t.queue.Name, Passive: true})
		switch {
		case err != nil:
			return 0, err
		case counts.ConsumerCount == 0:
			return uint64(counts.MessageCount), nil
		case !t.queue.settings.Quorum || t.fetched == 0 || time.Since(start) > lingerTime:
			return 0, errConsumers
		}
	}
}

func (t *transfer) moveBatch(size uint64) error {
	t.batchBytes = 0
	fetch := t.consume
	if t.queue.AutoDelete { // which would go, with all that is in it, when the consumer did
		fetch = t.get
	}
	err := fetch(size)
	if failure, _ := errors.AsType[brokerError](err); failure.warren && !errors.Is(err, os.ErrDeadlineExceeded) {
		// Warren may have said why it hung up, after confirming some.
		if closed := t.settle(); isClosed(closed) {
			return closed
		}
	}
	if err != nil {
		return err
	}
	return t.settle()
}

func (t *transfer) get(size uint64) error {
	for range size {
		t.from.Out.Method(client.Channel, &wire.BasicGet{Queue: t.queue.Name})
	}
	// Answers come in order, so this one is the last.
	_, err := ask[*wire.BasicQosOk](t, &wire.BasicQos{})
	return err
}

func (t *transfer) consume(size uint64) error {
	tag, goal := "warren.migrate."+strconv.FormatUint(t.fetched, 10), t.fetched+size
	t.from.Out.Method(client.Channel, &wire.BasicQos{PrefetchCount: uint16(size)})
	if _, err := ask[*wire.BasicConsumeOk](t, &wire.BasicConsume{Queue: t.queue.Name, ConsumerTag: tag}); err != nil {
		return err
	}
	for t.awaitsDeliveries = true; t.fetched < goal; {
		_, err := t.relay()
		if failure, _ := errors.AsType[brokerError](err); !failure.warren && errors.Is(err, os.ErrDeadlineExceeded) {
			break
		} else if err != nil {
			return atSource(err)
		}
	}
	_, err := ask[*wire.BasicCancelOk](t, &wire.BasicCancel{ConsumerTag: tag})
	return err
}

// ask sends a method to the source, and relays the messages that come before its answer.
func ask[M wire.Method](t *transfer, m wire.Method) (answer M, err error) {
	t.awaitsDeliveries = false
	t.from.Out.Method(client.Channel, m)
	err = cmp.Or(t.from.Extend(), t.from.Flush())
	for found := false; err == nil && !found; {
		var method wire.Method
		method, err = t.relay()
		answer, found = method.(M)
	}
	return answer, atSource(err)
}

// relay reads one frame from the source, and passes it on if it is part of a message.
func (t *transfer) relay() (wire.Method, error) {
	frame, method, err := t.from.Next()
	if err != nil {
		return nil, err
	}
	switch m := method.(type) {
	case *wire.BasicDeliver:
		return method, t.begin(m.DeliveryTag, m.Exchange, m.RoutingKey)
	case *wire.BasicGetOk:
		return method, t.begin(m.DeliveryTag, m.Exchange, m.RoutingKey)
	}
	switch size := uint64(len(frame.Payload)); {
	case frame.Type != wire.FrameHeader && frame.Type != wire.FrameBody:
		return method, nil
	case t.halfway && frame.Type == wire.FrameHeader && t.missingBytes == 0:
		header, malformed := wire.DecodeContentHeader(frame.Payload)
		if malformed != nil {
			return nil, malformed
		}
		t.to.Out.Header(client.Channel, header)
		t.missingBytes, t.batchBytes = header.BodySize, t.batchBytes+header.BodySize
	case frame.Type == wire.FrameBody && t.missingBytes > 0 && size <= t.missingBytes:
		t.to.Out.Body(client.Channel, frame.Payload, t.to.FrameMax)
		t.missingBytes -= size
	default:
		return nil, errors.New("a message's frames are out of order")
	}
	if t.missingBytes == 0 {
		t.fetched, t.halfway = t.fetched+1, false
	}
	return nil, nil
}

func (t *transfer) begin(tag uint64, exchange, key []byte) error {
	if t.halfway || tag != t.fetched+1 {
		return fmt.Errorf("delivery %d follows delivery %d", tag, t.fetched)
	}
	t.halfway, t.publish = true, wire.BasicPublish{Exchange: exchange, RoutingKey: key}
	t.to.Out.Method(client.Channel, &t.publish)
	return nil
}

// settle acknowledges the messages up to the first that Warren does not confirm.
func (t *transfer) settle() error {
	confirmed, err := t.awaitConfirms()
	if confirmed == t.settled {
		return err
	}
	t.from.Out.Method(client.Channel, &wire.BasicAck{DeliveryTag: confirmed, Multiple: true})
	t.onMoved(int64(confirmed - t.settled))
	t.settled = confirmed
	return cmp.Or(err, atSource(cmp.Or(t.from.Extend(), t.from.Flush())))
}

// awaitConfirms waits for as long as an alarm lasts, since Warren then sends heartbeats.
func (t *transfer) awaitConfirms() (confirmed uint64, _ error) {
	if err := t.flush(); errors.Is(err, os.ErrDeadlineExceeded) { // after any other failure, there may be answers to read
		return t.settled, err
	}
	for confirmed = t.settled; confirmed < t.fetched || t.halfway; {
		if err := t.to.Extend(); err != nil {
			return confirmed, atWarren(err)
		}
		_, method, err := t.to.Next()
		if err != nil {
			return confirmed, atWarren(err)
		}
		switch m := method.(type) {
		case *wire.BasicAck:
			if m.DeliveryTag <= confirmed || m.DeliveryTag > t.fetched || !m.Multiple && m.DeliveryTag != confirmed+1 {
				return confirmed, atWarren(fmt.Errorf("confirm %d follows confirm %d", m.DeliveryTag, confirmed))
			}
			confirmed = m.DeliveryTag
		case *wire.BasicNack:
			return confirmed, errRefused
		case *wire.ConnectionBlocked:
			t.onBlocked(m.Reason)
		}
	}
	return confirmed, nil
}
