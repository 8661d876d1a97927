package engine

import (
	"strconv"
	"time"

	"github.com/warrenmq/warren/broker/internal/dedup"
	"github.com/warrenmq/warren/broker/internal/queue"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// This file drops a publish that a queue has had before. The key is appended in the same
// call as its message, so no crash leaves one without the other. The confirm of a
// duplicate waits for a barrier, and so for the commit of the first.

const (
	deduplicationHeader = "x-deduplication-header"
	// maxKeyedQueues keeps a message and its keys within a block. Further queues get it without a key.
	maxKeyedQueues = 4096
	// keySlack lets one timer see to all the keys that expire in that time.
	keySlack = time.Second
)

// messageKeys is a publication's keys, worked out once the first of its queues asks.
type messageKeys struct {
	now  store.Deadline // zero until then
	keys [settings.KeySources]optionalKey
}

type optionalKey struct {
	dedup.Key
	given bool
}

// keyFor returns nil unless q deduplicates p.
func (p *publication) keyFor(q *liveQueue) *dedup.Key {
	rule := q.settings.Deduplication
	if rule == nil || p.secondHand {
		return nil
	}
	n := &p.dedupKeys
	if n.now == 0 {
		properties, _ := wire.DecodeProperties(p.Properties) // they were checked on arrival
		n.now = store.DeadlineAt(time.Now())
		n.set(settings.ByHeader, headerName(properties.Headers))
		n.set(settings.ByMessageID, properties.MessageID)
	}
	if key := &n.keys[rule.By]; key.given {
		return &key.Key
	}
	return nil
}

// set keeps the sources apart, since a queue that changes from one to the other still has its keys.
func (n *messageKeys) set(source settings.KeySource, name []byte) {
	if len(name) > 0 {
		key := dedup.KeyOf(name)
		key[0] ^= byte(source)
		n.keys[source] = optionalKey{key, true}
	}
}

// headerName takes a number for its digits, since clients differ in the width that they give it.
func headerName(headers []byte) []byte {
	header, found := wire.Lookup(headers, deduplicationHeader)
	if !found {
		return nil
	} else if text, isText := header.Text(); isText {
		return text
	}
	switch value := header.Value().(type) {
	case []byte:
		return value
	case int64:
		return strconv.AppendInt(nil, value, 10)
	}
	return nil
}

// dropsAsDuplicate counts p if it reports true.
func (e *Engine) dropsAsDuplicate(q *liveQueue, p *publication) bool {
	key := p.keyFor(q)
	if key == nil || q.keys == nil || !q.keys.Seen(q.Index(), q.volume.Blocks, *key, p.dedupKeys.now) {
		return false
	}
	q.duplicates++
	e.front.duplicates.Add(1)
	return true
}

// appendKeys adds p's keys to buf, for those of the queues that are on v.
func (e *Engine) appendKeys(buf []byte, v *volume, queues []*liveQueue, p *publication) []byte {
	if p.dedupKeys.now == 0 {
		return buf
	}
	room := maxKeyedQueues
	for i := range p.dedupKeys.keys {
		key := &p.dedupKeys.keys[i].Key
		e.keyTargets = e.keyTargets[:0]
		for _, q := range queues {
			if q.volume == v && p.keyFor(q) == key && room > 0 {
				e.keyTargets, room = append(e.keyTargets, q.remember(*key, p.dedupKeys.now)), room-1
			}
		}
		if len(e.keyTargets) > 0 {
			buf = append(store.AppendEnqueue(buf, e.keyTargets, &store.Message{BodyBytes: uint64(len(key)), Body: key[:]}), key[:]...)
		}
	}
	return buf
}

func (q *liveQueue) remember(key dedup.Key, now store.Deadline) store.Target {
	if q.keys == nil {
		q.keys = queue.NewKeys(q.Index())
	}
	deadline := now + store.Deadline(q.settings.Deduplication.Window.Microseconds())
	return store.Target{Queue: q.ID, Seq: q.keys.Add(key, deadline), Deadline: deadline}
}

// maintainKeys gathers q's keys into runs, and removes those that have had their time.
func (e *Engine) maintainKeys(q *liveQueue) {
	if q.keys == nil {
		return
	}
	limit := int64(settings.DefaultCacheSize)
	if rule := q.settings.Deduplication; rule != nil {
		limit = rule.Keys
	}
	var next store.Deadline
	if q.removed, next = q.keys.Prune(q.removed, q.Index(), store.DeadlineAt(e.now), limit); next != 0 {
		e.remind(&q.upkeep, next.Time().Sub(e.now)+keySlack)
	}
	for s, due := q.keys.Seal(); due; s, due = q.keys.Seal() {
		entries := store.AppendRemove(e.entry[:0], q.ID, []store.Span{s.Replaces})
		run := store.Message{BodyBytes: uint64(len(s.Run)), Body: s.Run}
		q.counted = e.append(q.volume, store.AppendEnqueue(entries, []store.Target{{Queue: q.ID, Seq: s.Seq, Deadline: s.Deadline}}, &run), run.Body)
		q.watch()
	}
}

func (q *liveQueue) forgetKeys() {
	if q.keys != nil {
		q.removed = q.keys.Purge(q.removed)
	}
}

// forgetKeysOfLoss lets lost messages be sent again. Which keys were theirs is not known, so their queue forgets all.
func (e *Engine) forgetKeysOfLoss(v *volume, loss store.Loss) {
	for _, q := range e.queues {
		if q.keys != nil && q.volume == v && q.Name == loss.Queue && q.Vhost == loss.Vhost {
			q.forgetKeys()
			e.appendOutcomes(q)
		}
	}
}

func (q *liveQueue) keyCount() int64 {
	if q.keys == nil {
		return 0
	}
	return q.keys.Len()
}
