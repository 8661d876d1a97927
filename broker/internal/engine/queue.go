package engine

import (
	"time"

	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/queue"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// liveQueue is a queue as one engine has it, ahead of the commit. A front has one for each queue that is away, too.
type liveQueue struct {
	store.QueueDefinition
	*queue.Queue
	destination
	vhost      *vhost
	volume     *volume  // that it is on, or would be if it were not away
	owner      *Session // of an exclusive queue, on that session's node
	recorded   bool     // its definition is on home
	forReplies bool
	deleted    bool
	policy     policy.Applied
	settings   settings.Queue
	unacked    int

	consumers ring
	ranks     []*rank   // the same consumers, by falling priority
	single    *consumer // the active one, if only one may be
	reach     int       // the sum of the consumers'
	pace      queue.Pace
	// dispatched is for the links that watch its demand.
	dispatched broadcast

	// Outcomes to be appended at the next flush.
	removed  []store.Span
	returned []store.Item
	counted  replicate.Mark // of the last entry for returned, or for a run of keys

	upkeep   reminder      // touches it for the next deadline
	lastUsed time.Duration // of uptime
	overdue  bool          // see prune
	letters  int           // that wait to be forwarded
	parked   parked
	// unreadable are the messages that wait for a good copy.
	unreadable []unreadable

	// receipts run ahead of the commit. arriving is for the guest's publish that is being deposited.
	receipts store.Receipts
	arriving store.Receipt
	// keys is nil until it has had one to deduplicate by. duplicates counts what this engine has dropped.
	keys       *queue.Keys
	duplicates uint64
	// deserted is set when an auto-delete queue's last consumer has gone with a link.
	deserted bool

	// away is set while another engine has its messages. Before it leaves it is paused, and
	// hands nothing out. It is then sealed, and away too, until the move is made or given up.
	away, paused, sealed bool
	remote               remoteState
	placement            queuePlacement
	// tap is set if this is no queue, but stands in for one in what came through that tap.
	tap *tap

	touched, watched bool
	tally            tally
}

func (q *liveQueue) String() string { return q.vhost.describe("queue", q.Name) }

// held counts the dead letters that are kept for want of a way on, too.
func (q *liveQueue) held() int { return q.Ready() + q.unacked + q.parked.Messages + len(q.unreadable) }

// noMessages is what a front has of a queue that is away. Nothing changes it.
var noMessages = queue.New(&store.Index{})

// awayQueue returns one that this engine has no messages of.
func (e *Engine) awayQueue(v *vhost, definition store.QueueDefinition) *liveQueue {
	q := &liveQueue{QueueDefinition: definition, Queue: noMessages, vhost: v, volume: e.home, settings: plainSettings, away: true}
	if e.role != master && !q.Lasting() {
		q.volume = e.scratch
	}
	q.destination = destination{asQueue: q}
	q.upkeep.work = func() { e.touch(q) }
	return q
}

func (e *Engine) listQueue(v *vhost, definition store.QueueDefinition) *liveQueue {
	q := e.awayQueue(v, definition)
	v.queues[q.Name], e.queues[q.ID] = q, q
	return q
}

// claim makes a queue this engine's, as its volume's store has it now.
func (e *Engine) claim(q *liveQueue) {
	index := &q.volume.Store.Queues[q.ID].Index
	q.Queue, q.receipts, q.away, q.sealed = queue.New(index), index.Receipts.Fork(), false, false
	if q.lastUsed = e.uptime; index.HasKeys() {
		q.keys = queue.NewKeys(index)
	}
	if len(q.volume.Store.Skipped) > 0 { // a run may have the keys of messages in those blocks
		q.forgetKeys()
	}
	e.touch(q)
}

// claimNew is claim for a queue whose declaration has just been appended to its volume.
func (e *Engine) claimNew(q *liveQueue) {
	q.Queue, q.away = queue.New(&store.Index{}), false
	q.watch()
}

// declareOn appends a queue to its volume, and claims it.
func (e *Engine) declareOn(q *liveQueue) {
	e.append(q.volume, store.AppendQueue(e.entry[:0], q.QueueDefinition), nil)
	e.claimNew(q)
}

// privateQueue makes one that no other engine knows by its id, and that is in no list.
func (e *Engine) privateQueue(v *vhost, on *volume, definition store.QueueDefinition) *liveQueue {
	on.lastQueueID++
	definition.ID, definition.Vhost = on.lastQueueID, v.name
	q := e.awayQueue(v, definition)
	q.volume = on
	e.declareOn(q)
	return q
}

// placeExclusive puts an exclusive queue on this node if its owner is here, and deletes it if that has left.
func (e *Engine) placeExclusive(q *liveQueue) {
	if q.Owner.Host != e.self {
		return
	}
	if q.owner = e.owners[q.Owner.Session]; q.owner == nil {
		e.deleteQueue(q)
		return
	}
	q.owner.exclusive[q] = struct{}{}
	e.declareOn(q)
}

func (e *Engine) purge(q *liveQueue) {
	q.removed = append(q.removed, q.Purge()...)
	q.purgeParked()
	q.forgetKeys()
	for _, aside := range q.unreadable {
		q.remove(aside.Seq)
	}
	q.unreadable = nil
	e.touch(q)
}

// deleteQueue is for the engine that has the queue, and for home's primary.
func (e *Engine) deleteQueue(q *liveQueue) {
	switch {
	case !q.recorded:
	case e.role == follower:
		e.reportDeletion(q)
	default:
		e.append(e.home, store.AppendDeleteQueue(e.entry[:0], q.ID), nil)
	}
	e.dropQueue(q)
}

// dropQueue is what is left to do once a queue's definition is gone.
func (e *Engine) dropQueue(q *liveQueue) {
	if q.volume == e.scratch && (!q.away || q.sealed) {
		e.append(e.scratch, store.AppendDeleteQueue(e.entry[:0], q.ID), nil)
	}
	if e.role == leader && e.queues[q.ID] == q && q.Vhost != "" {
		e.churn.QueuesDeleted++
	}
	q.deleted, q.sealed = true, false
	delete(e.queues, q.ID)
	delete(q.vhost.queues, q.Name)
	delete(q.vhost.replyQueues, q.Name)
	if q.owner != nil {
		delete(q.owner.exclusive, q)
	}
	e.cancelReminder(&q.upkeep)
	e.relinkFor(q.policy)
	q.dispatched.notify()
	e.unbindAll(q.vhost, &q.destination)
	for len(q.consumers.members) > 0 {
		e.cancelUnasked(q.consumers.members[0])
	}
	if e.role == master {
		close(e.deleted)
	} else {
		e.dropFromCluster(q)
	}
}
