package beetle

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// The store is asked again after a pause that doubles from the first of these to the second.
	minPause, maxPause = 2 * time.Millisecond, time.Second
	// maxHold is how long a copy waits here before it is requeued, well within a broker's consumer time-out.
	maxHold = time.Minute
)

// delivery is one copy of a message, in a subscriber's hands. Whatever ends its
// handling early leaves it unacknowledged, and so with its server.
type delivery struct {
	*subscription
	raw     amqp.Delivery
	channel *amqp.Channel
	acks    *recentAcks
	// reading ends when the copy's server is no longer read from.
	reading context.Context
	message Message
	claim   claim
}

// handle is called with a slot, and gives it back.
func (d *delivery) handle() {
	var malformed error
	d.message, malformed = decode(d.raw)
	simple := !d.message.Redundant && d.options.Attempts == 1
	switch {
	case malformed != nil:
		d.discard(malformed)
	case expired(d.message.Expires, time.Now()) && (simple || d.store == nil || d.message.ID == ""):
		d.discard(ErrExpired)
	case simple:
		d.runOnce()
	case d.message.ID == "":
		d.discard(fmt.Errorf("%w: it has no message_id to tell it from others", ErrMalformed))
	case d.store == nil:
		d.stop(fmt.Errorf("queue %q holds a redundant message: set Config.Store", d.queue.Name))
	default:
		d.handleWithStore()
		return
	}
	<-d.slots
}

// runOnce acknowledges first, so that a handler which kills its process is not run again.
func (d *delivery) runOnce() {
	if d.raw.Ack(false) != nil {
		return
	}
	err := d.run()
	if err != nil {
		d.report(fmt.Errorf("%w after attempt 1: %w", ErrGaveUp, err))
	}
	d.reply(err)
}

// handleWithStore holds the copy until its message is settled, and has no slot while it waits.
func (d *delivery) handleWithStore() {
	d.claim = claim{record: d.store.record(d.queue.Name, d.message.ID), options: d.options, expires: d.message.Expires, leases: make(map[int64]lease)}
	since := time.Now()
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		settled := d.advance()
		<-d.slots
		if settled {
			return
		}
		if time.Since(since) > maxHold {
			_ = d.raw.Reject(true)
			return
		}
		if !sleep(d.reading, pause) || !d.takeSlot(d.reading) {
			return
		}
	}
}

// advance reports whether there is no more to do for the copy.
func (d *delivery) advance() bool {
	var v verdict
	if !d.retry(func() (err error) { v, err = d.claim.try(); return err }) {
		return true
	}
	switch v {
	case verdictRun:
		return d.attempt()
	case verdictGiveUp:
		d.report(d.options.exhausted(d.claim.seen.attempts, d.claim.seen.exceptions))
		if d.retry(d.claim.complete) {
			d.acknowledge(true)
		}
	case verdictExpired:
		d.expire()
	case verdictDone:
		d.acknowledge(false)
	default:
		return false
	}
	return true
}

// expire does not report the late copy of a message that was handled.
func (d *delivery) expire() {
	if !d.claim.seen.completed {
		d.report(ErrExpired)
	}
	_ = d.raw.Ack(false)
	d.retry(func() error { return d.claim.retire(clockMargin) })
}

// attempt reports whether it was the last.
func (d *delivery) attempt() bool {
	err := d.run()
	if err != nil {
		reason := d.options.exhausted(d.claim.attempt, d.claim.seen.exceptions+1)
		if reason == nil && d.options.Retry != nil && !d.options.Retry(err) {
			reason = ErrGaveUp
		}
		if reason == nil {
			d.log.Warn("a handler failed, and will be run again", "id", d.message.ID, "attempt", d.claim.attempt, "error", err)
			d.retry(d.claim.release)
			clear(d.claim.leases)
			return false
		}
		d.report(fmt.Errorf("%w: %w", reason, err))
	}
	if d.retry(d.claim.complete) {
		d.acknowledge(false)
		d.reply(err)
	}
	return true
}

// acknowledge follows the record of completion, and comes before the record is cut down.
func (d *delivery) acknowledge(keepLease bool) {
	clear(d.claim.leases) // the rest is not worth delaying a shutdown for
	_ = d.raw.Ack(false)
	d.acks.add(d.claim.record, d.message.Expires)
	keep, kind := lifeLeft(d.message.Expires), d.raw.Headers[headerCopy]
	if kind == copySpare {
		d.retry(func() error { return d.claim.write(d.claim.prune(keep, keepLease)...) })
		return
	}
	// A copy that is counted twice passes for the other, which may be hours behind.
	last, certain := !d.message.Redundant || kind == copySole, !d.raw.Redelivered
	if !last && !d.retry(func() error {
		acks, err := d.claim.countAck(keep, keepLease)
		last, certain = acks >= 2, certain && err == nil
		return err
	}) {
		return
	}
	if certain {
		keep = min(keep, d.options.Remember)
	}
	if last {
		d.retry(func() error { return d.claim.retire(keep) })
	}
}

// retry repeats a step until the store has answered, and reports whether it has. It outlasts the
// copy's server, since the other copy may be waiting for the step. It outlasts the subscription
// only while leaving could lose an attempt, or the news of its outcome.
func (d *delivery) retry(step func() error) bool {
	for pause := minPause; step() != nil; pause = min(2*pause, maxPause) {
		if sleep(d.life, pause) {
			continue
		}
		if !d.claim.committed() {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func (d *delivery) run() (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(d.life), d.options.Timeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			d.log.Error("a handler panicked", "id", d.message.ID, "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("the handler panicked: %v", cause)
		}
	}()
	return d.handler(ctx, d.message.clone())
}

func (d *delivery) report(reason error) {
	d.log.Warn("a message is dropped", "id", d.message.ID, "error", reason)
	if d.options.Dropped != nil {
		d.options.Dropped(d.message, reason)
	}
}

func (d *delivery) discard(reason error) {
	d.report(reason)
	_ = d.raw.Ack(false)
}

func (d *delivery) reply(outcome error) {
	if d.message.ReplyTo == "" {
		return
	}
	status := "OK"
	if outcome != nil {
		status = "FAILED"
	}
	reply := amqp.Publishing{CorrelationId: cmp.Or(d.raw.CorrelationId, d.message.ID), Headers: amqp.Table{"status": status}}
	if err := d.channel.Publish("", d.message.ReplyTo, false, false, reply); err != nil {
		d.log.Warn("a reply is lost", "id", d.message.ID, "error", err)
	}
}
