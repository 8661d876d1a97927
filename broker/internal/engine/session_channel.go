package engine

import (
	"context"
	"sync/atomic"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// channel is an AMQP channel. Its methods are spread over the topics, and handle leads to each.
type channel struct {
	id      uint16
	session *Session
	engine  *Engine

	closing atomic.Bool // the server has sent channel.close; set under the lock

	// Only the session's reading goroutine uses these.
	replies   replies
	incoming  incoming
	lastQueue string // what an empty queue name stands for
	declaring declaration
	injection *injection // nil unless its publishes all go to one queue
	buffered  int        // its part of the session's

	confirming bool
	publishes  uint64       // since confirm.select
	tx         *transaction // nil unless the channel is transactional
	upload     *upload      // the incoming one, for those who hold the lock

	consumers  ring
	byTag      map[string]*consumer
	unacked    unacked
	lastTag    uint64
	ackTimeout reminder
	getter     *tap // of the last get from a queue that is away
	// prefetch is for each consumer started from now on; shared is for all together.
	prefetch       int
	shared         credit
	sharesPrefetch bool // see isPyAMQP

	// The outbox's account of this channel.
	waiting  int // outputs, other than confirms, that deliveries must stay behind
	confirm  openConfirm
	answered uint64 // the last publish whose confirm or nack is on its way out

	tally tally
}

func errNotOpen() *wire.Exception { return wire.Errorf(wire.ChannelError, "expected 'channel.open'") }

func (s *Session) openChannel(ctx context.Context, id uint16, m wire.Method) *wire.Exception {
	switch m.(type) {
	case *wire.ChannelOpen:
	case *wire.ChannelCloseOk: // both sides closed at once
		return nil
	default:
		return errNotOpen()
	}
	if id > s.client.ChannelMax {
		return wire.Errorf(wire.NotAllowed, "channel number %d is above the negotiated channel_max (%d)", id, s.client.ChannelMax)
	}
	ch := s.addChannel(id)
	if s.isClient() {
		s.engine.churn.ChannelsOpened++
	}
	if refusal := s.checkChannels(ctx); refusal != nil {
		return refusal
	}
	ch.reply(&wire.ChannelOpenOk{}, ticket{})
	return nil
}

func (s *Session) addChannel(id uint16) *channel {
	ch := &channel{id: id, session: s, engine: s.engine, byTag: map[string]*consumer{}}
	ch.ackTimeout.work = ch.checkAcks
	s.channels[id] = ch
	return ch
}

func (ch *channel) reply(m wire.Method, t ticket) { ch.session.Outbox.push(ch, Output{Method: m}, t) }

// answer replies to a method that read or changed definitions.
func (ch *channel) answer(noWait bool, m wire.Method) {
	if !noWait && !ch.closing.Load() {
		ch.reply(m, afterBarrier)
	}
}

// settles reports whether a method is a verdict on deliveries.
func settles(m wire.Method) bool {
	switch m.(type) {
	case *wire.BasicAck, *wire.BasicNack, *wire.BasicReject:
		return true
	}
	return false
}

// defines reports whether a method may append a definition.
func defines(method wire.Method) bool {
	switch m := method.(type) {
	case *wire.QueueDeclare:
		return !m.Passive
	case *wire.ExchangeDeclare:
		return !m.Passive
	case *wire.BasicConsume:
		return m.Queue == replyPseudoQueue
	case *wire.QueueBind, *wire.ExchangeBind:
		return true
	}
	return false
}

// handle carries out a method under the lock, once it has been authorized.
func (ch *channel) handle(ctx context.Context, method wire.Method) *wire.Exception {
	if !settles(method) {
		ch.engine.flush() // so that it sees the effect of all before it
	}
	switch m := method.(type) {
	case *wire.BasicAck:
		return ch.settle(m.DeliveryTag, m.Multiple, acked)
	case *wire.BasicNack:
		return ch.settle(m.DeliveryTag, m.Multiple, refusal(m.Requeue))
	case *wire.BasicReject:
		return ch.settle(m.DeliveryTag, false, refusal(m.Requeue))
	case *wire.BasicRecover:
		return ch.recover(m.Requeue, false)
	case *wire.BasicRecoverAsync:
		return ch.recover(m.Requeue, true)
	case *wire.BasicPublish: // any other is begun without the lock
		return wire.Errorf(wire.NotImplemented, "immediate=true")
	case *wire.BasicQos:
		return ch.qos(m)
	case *wire.BasicConsume:
		return ch.consume(ctx, m)
	case *wire.BasicCancel:
		ch.cancel(ctx, m)
	case *wire.BasicCancelOk: // some clients answer a cancel notice
	case *wire.BasicGet:
		return ch.get(ctx, m)
	case *wire.QueueDeclare:
		return ch.declareQueue(ctx, m)
	case *wire.QueueDelete:
		return ch.deleteQueue(ctx, m)
	case *wire.QueuePurge:
		return ch.purgeQueue(ctx, m)
	case *wire.QueueBind:
		return ch.bindQueue(m)
	case *wire.QueueUnbind:
		return ch.unbindQueue(m)
	case *wire.ExchangeDeclare:
		return ch.declareExchange(m)
	case *wire.ExchangeDelete:
		return ch.deleteExchange(m)
	case *wire.ExchangeBind:
		return ch.bindExchange(m)
	case *wire.ExchangeUnbind:
		return ch.unbindExchange(m)
	case *wire.TxSelect:
		return ch.selectTransactions()
	case *wire.TxCommit:
		return ch.commit(ctx)
	case *wire.TxRollback:
		return ch.rollback()
	case *wire.ConfirmSelect:
		return ch.selectConfirms(m)
	case *wire.AccessRequest:
		ch.reply(&wire.AccessRequestOk{Ticket: 1}, ticket{})
	case *wire.ChannelFlow:
		return ch.flow(m)
	case *wire.ChannelOpen:
		return wire.Errorf(wire.ChannelError, "second 'channel.open' seen")
	case *wire.ChannelClose:
		ch.releaseAll()
		ch.session.behind = true
		ch.session.awaitTaps(ctx)
		ch.handleWhileClosing(m)
	default:
		return wire.Errorf(wire.CommandInvalid, "unexpected method '%v' on channel %d", wire.IDOf(m), ch.id)
	}
	return nil
}

func (ch *channel) handleWhileClosing(m wire.Method) {
	switch m.(type) {
	case *wire.ChannelClose:
		ch.reply(&wire.ChannelCloseOk{}, ch.engine.afterWrites())
		delete(ch.session.channels, ch.id)
	case *wire.ChannelCloseOk:
		delete(ch.session.channels, ch.id)
	}
}

// handleError closes the channel for an error of its own, and passes any other on.
// An error that ends the connection needs no channel.
func (ch *channel) handleError(err *wire.Exception, cause wire.Method) *wire.Exception {
	if err == nil {
		return nil
	}
	err.Cause = wire.IDOf(cause)
	if err.Code.ClosesConnection() {
		return err
	}
	ch.incoming = incoming{}
	ch.fail(err)
	return nil
}

// fail closes the channel, unless that has been done.
func (ch *channel) fail(err *wire.Exception) {
	if !ch.closing.Swap(true) && ch.engine.phase == serving {
		ch.releaseAll()
		if ch.session.status.evicted { // which took its rights, so the error says nothing
			return
		}
		ch.engine.log.Info("closing a channel", "user", ch.session.client.User, "method", err.Cause, "error", err)
		ch.reply(err.ChannelClose(), afterBarrier)
	}
}

// releaseAll ends the channel's consumers and its transaction, and requeues what it holds.
func (ch *channel) releaseAll() {
	for _, c := range ch.byTag {
		ch.engine.cancel(c)
	}
	if ch.upload = nil; ch.tx != nil {
		ch.undo()
	}
	ch.concludeAll(ch.unacked.deliveries, requeued)
	ch.engine.cancelReminder(&ch.ackTimeout)
	ch.retireGetter()
}

func (ch *channel) selectConfirms(m *wire.ConfirmSelect) *wire.Exception {
	if ch.tx != nil {
		return wire.Errorf(wire.PreconditionFailed, "cannot switch from tx to confirm mode")
	}
	ch.confirming = true
	if !m.NoWait {
		ch.reply(&wire.ConfirmSelectOk{}, ticket{})
	}
	return nil
}

// flow takes active=false only from a guest.
func (ch *channel) flow(m *wire.ChannelFlow) *wire.Exception {
	if g := ch.session.guest; g != nil {
		g.paused = !m.Active
	} else if !m.Active {
		return wire.Errorf(wire.NotImplemented, "active=false")
	}
	ch.reply(&wire.ChannelFlowOk{Active: m.Active}, ticket{})
	return nil
}
