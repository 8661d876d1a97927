package redis

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/broker/internal/keyspace"
)

// This file deletes the keys that have expired, and those that Beetle has left behind.
// Beetle names a message's keys msgid:QUEUE:ID:SUFFIX, and gives them no deadlines.

const (
	collectInterval = time.Second
	// A round of all keys takes about collectSteps intervals, in batches between which commands run.
	collectSteps = 30
	collectBatch = 1024

	beetlePrefix = "msgid:"
	// beetleGrace covers a consumer whose clock is behind, or that is about to delete the keys itself.
	beetleGrace = 60 * second
	// orphanAge is how long a key is kept whose message no longer says when it expires.
	orphanAge = 24 * 60 * 60 * second
)

var beetleSuffixes = [...]keyspace.Name{"status", "ack_count", "timeout", "delay", "attempts", "exceptions", "mutex", "expires"}

// Run does the store's chores until the engine ends.
func (s *Store) Run() {
	life := s.engine.Life()
	ticker := time.NewTicker(collectInterval)
	defer ticker.Stop()
	for cursor := 0; ; {
		select {
		case <-life.Done():
			return
		case <-ticker.C:
		}
		if s.values.Load() != nil {
			cursor = s.collectStep(life, cursor)
		} else if s.open() == nil {
			s.log.Info("the deduplication store is available")
		}
	}
}

func (s *Store) collectStep(ctx context.Context, cursor int) (next int) {
	for batches := s.Reading().Keys/(collectSteps*collectBatch) + 1; batches > 0; batches-- {
		_, err := s.transact(ctx, func(t transaction) error {
			before := t.Table().Len()
			cursor = t.collect(cursor)
			s.collected.Add(uint64(before - t.Table().Len()))
			return nil
		})
		if err != nil || cursor == 0 {
			break
		}
	}
	return cursor
}

// collect looks at a batch of records from a place on. It returns where to go on, or zero at the end.
func (t transaction) collect(from int) (next int) {
	left := collectBatch
	for place, r := range t.Table().From(from) {
		if left--; left < 0 {
			return place
		}
		if r.Expired(t.now) {
			t.Delete(r.Name)
		} else if r.Deadline == 0 && strings.HasPrefix(r.Name.Key(), beetlePrefix) {
			t.collectBeetle(r)
		}
	}
	return 0
}

func (t transaction) collectBeetle(r keyspace.Record) {
	cut := strings.LastIndexByte(string(r.Name), ':') + 1
	message, suffix := r.Name[:cut], r.Name[cut:]
	switch age := t.now - r.Written; {
	case suffix == "expires":
		// No consumer begins the message from then on, but one that has begun it has until its time-out.
		if at, err := strconv.ParseInt(r.Value, 10, 64); err == nil && t.longPast(at) && t.longPast(t.timeout(message)) {
			t.deleteMessage(message)
		}
	case suffix == "ack_count" && age > beetleGrace && t.finished(message, r.Value):
		t.deleteMessage(message)
	case age > orphanAge && slices.Contains(beetleSuffixes[:], suffix):
		if _, dated := t.get(message + "expires"); !dated {
			t.Delete(r.Name)
		}
	}
}

func (t transaction) longPast(seconds int64) bool { return seconds < (t.now-beetleGrace)/second }

// timeout is zero if the message has none.
func (t transaction) timeout(message keyspace.Name) int64 {
	r, _ := t.get(message + "timeout")
	at, _ := strconv.ParseInt(r.Value, 10, 64)
	return at
}

// finished reports whether a message has been handled, and both of its copies acknowledged.
func (t transaction) finished(message keyspace.Name, acks string) bool {
	count, _ := strconv.Atoi(acks)
	status, _ := t.get(message + "status")
	return count >= 2 && status.Value == "completed"
}

// deleteMessage spares a key with a deadline: Beetle keeps a status so, against a late third copy.
func (t transaction) deleteMessage(message keyspace.Name) {
	for _, suffix := range beetleSuffixes {
		if r, found := t.get(message + suffix); found && r.Deadline == 0 {
			t.Delete(r.Name)
		}
	}
}
