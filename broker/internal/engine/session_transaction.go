package engine

import (
	"context"
	"slices"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// maxTransactionBytes limits the memory that a connection's open transactions
// hold. A chunked body is on disk already, and does not count.
const maxTransactionBytes = 64 << 20

// transaction is what a channel has put off until tx.commit.
type transaction struct {
	publishes []postponed
	bytes     int
	decided   []uint64 // the tags of the deliveries that have a verdict
	through   uint64   // all tags up to this one are among them, or settled
}

// postponed is a publish, routed when it came.
type postponed struct {
	*publication
	queues []*liveQueue
}

func errNotTransactional() *wire.Exception {
	return wire.Errorf(wire.PreconditionFailed, "channel is not transactional")
}

func (ch *channel) selectTransactions() *wire.Exception {
	if ch.confirming {
		return wire.Errorf(wire.PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	if ch.tx == nil {
		ch.tx = &transaction{}
	}
	ch.reply(&wire.TxSelectOk{}, ticket{})
	return nil
}

func (ch *channel) postpone(p *publication, queues []*liveQueue) *wire.Exception {
	const bytesPerTarget = 32
	cost := p.cost() + bytesPerTarget*len(queues)
	if ch.session.transactionBytes+cost > maxTransactionBytes {
		return wire.Errorf(wire.PreconditionFailed, "this connection's open transactions exceed the limit of %d MiB: commit more often", maxTransactionBytes>>20)
	}
	ch.session.transactionBytes += cost
	ch.tx.bytes += cost
	ch.tx.publishes = append(ch.tx.publishes, postponed{p.clone(), slices.Clone(queues)})
	return nil
}

// decide notes a verdict on deliveries, which stay held until the commit.
func (tx *transaction) decide(deliveries []delivery, multiple bool, v verdict) {
	for i := len(deliveries) - 1; i >= 0 && deliveries[i].tag > tx.through; i-- {
		if d := &deliveries[i]; d.open() {
			d.verdict = v
			tx.decided = append(tx.decided, d.tag)
		}
	}
	if multiple && len(deliveries) > 0 {
		tx.through = max(tx.through, deliveries[len(deliveries)-1].tag)
	}
}

// takeTransaction returns the open transaction and begins the next.
func (ch *channel) takeTransaction() transaction {
	tx := *ch.tx
	*ch.tx = transaction{}
	ch.session.transactionBytes -= tx.bytes
	return tx
}

func (ch *channel) commit(ctx context.Context) *wire.Exception {
	if ch.tx == nil {
		return errNotTransactional()
	}
	e, tx, partial := ch.engine, ch.takeTransaction(), false
	ch.session.Outbox.committing = true
	defer func() { ch.session.Outbox.committing = false }()
	posted := e.letters.posted
	var remotes []*remotePublish
	publish := func() {
		for _, p := range tx.publishes {
			stored, refused := ch.accept(p.publication, p.queues)
			if partial = partial || refused; stored.remote != nil {
				remotes = append(remotes, stored.remote)
			}
		}
	}
	if !ch.spansEngines(&tx) {
		e.atomically(func() { publish(); ch.carryOut(&tx, false) })
	} else {
		// It cannot be atomic, so an ack must not outlast a publish that it rests on.
		e.atomically(publish)
		failed := e.commitOn(ctx, e.home) != nil || e.await(ctx, func() bool { return ch.session.remotePublishes == 0 }) != nil || ch.closing.Load()
		partial = partial || slices.ContainsFunc(remotes, func(p *remotePublish) bool { return p.refused })
		e.atomically(func() { ch.carryOut(&tx, failed || partial) })
		if ch.session.awaitTaps(ctx); failed || ch.closing.Load() {
			return nil
		}
	}
	ch.session.wrote = true
	ch.session.written = ticket{home: e.home.appended, scratch: e.scratch.appended}
	if partial {
		return wire.Errorf(wire.PreconditionFailed, "partial tx completion")
	}
	if e.letters.posted != posted && (e.awaitLetters(ctx) != nil || ch.closing.Load()) {
		return nil // the channel or more is ending, and nobody is to be told
	}
	ch.reply(&wire.TxCommitOk{}, ticket{needsBarrier: true, scratch: e.scratch.appended})
	return nil
}

// spansEngines reports whether a part of the transaction is for another engine.
func (ch *channel) spansEngines(tx *transaction) bool {
	for _, p := range tx.publishes {
		if p.unrouted || ch.spools() || slices.ContainsFunc(p.queues, func(q *liveQueue) bool { return !q.takesDirectly(p.publication) }) {
			return true
		}
	}
	return slices.ContainsFunc(tx.decided, func(tag uint64) bool { return ch.unacked.deliveries[ch.unacked.place(tag)].queue.tap != nil })
}

// carryOut gives the deliveries their verdicts, or with void set requeues them.
func (ch *channel) carryOut(tx *transaction, void bool) {
	slices.Sort(tx.decided)
	ch.easeShared()
	for _, tag := range tx.decided {
		d := &ch.unacked.deliveries[ch.unacked.place(tag)]
		if void {
			d.verdict = requeued
		}
		ch.conclude(d, d.verdict)
	}
	for _, q := range ch.engine.touched {
		ch.engine.appendOutcomes(q)
	}
	ch.unacked.compact()
}

func (ch *channel) rollback() *wire.Exception {
	if ch.tx == nil {
		return errNotTransactional()
	}
	ch.undo()
	ch.reply(&wire.TxRollbackOk{}, ticket{})
	return nil
}

// undo drops the open transaction. Its deliveries are unacknowledged again, not requeued.
func (ch *channel) undo() {
	for _, tag := range ch.takeTransaction().decided {
		ch.unacked.deliveries[ch.unacked.place(tag)].verdict = undecided
	}
}
