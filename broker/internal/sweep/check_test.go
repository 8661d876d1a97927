package sweep_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

var errBuried = errors.New("it is a lost message's stand-in")

func (n *node) expected() *model { return n.cursor.at(&n.oracle, n.replay.Store().Applied) }

// exact reports whether the store must equal the oracle: no entry has been missed, here or by an active.
func (n *node) exact() bool { return len(n.replay.Store().Skipped) == 0 && !n.oracle.diverged }

// usable is false for a store that has met a corrupt checkpoint. Nothing else may make it fail.
func (n *node) usable() bool {
	err := n.replay.Store().Err()
	if err != nil && (!errors.Is(err, store.ErrCheckpoint) || !n.shelf.corrupt) {
		n.fail("has a store that failed: %v", err)
	}
	return err == nil
}

// check compares the store with the oracle. It reports false if that has to be tried again later.
func (n *node) check(from store.Blocks) (done bool) {
	s := n.replay.Store()
	if s.Applied < s.Base.Anchor || !n.usable() {
		return false
	}
	n.checked, n.checkedBase = s, s.Base
	if n.checkShelf(s); !n.exact() {
		return true
	}
	n.tally.checks++
	want := n.expected()
	if got := definitionsOf(s); !got.equal(want.definitions) || len(s.Queues) != len(want.queues) {
		n.fail("has %d queues and %+v, not %d and %+v", len(s.Queues), got, len(want.queues), want.definitions)
	}
	var liveBytes int64
	for _, q := range want.queues {
		stored := s.Queues[q.ID]
		if stored == nil || stored.QueueDefinition != q.QueueDefinition || !maps.Equal(stored.Bindings, q.bindings) {
			n.fail("has the queue %+v, not %+v", stored, q)
		}
		for priority := range q.lanes {
			share, done := n.checkLane(from, q, uint8(priority))
			if liveBytes += share; !done {
				return false
			}
		}
	}
	if s.LiveBytes() != liveBytes {
		n.fail("counts %d live bytes, not %d", s.LiveBytes(), liveBytes)
	}
	return true
}

func (n *node) checkLane(from store.Blocks, q *queue, priority uint8) (liveBytes int64, done bool) {
	s, want := n.replay.Store(), &q.lanes[priority]
	got := s.Queues[q.ID].Index.Lane(priority)
	if got.Len() != len(want.messages) || max(got.End(), store.FirstSeq(priority)) != want.end || got.Marked() != want.marked {
		n.fail("has %d messages in lane %d of queue %d, end %d and mark %d, not %d, %d and %d",
			got.Len(), priority, q.ID, got.End(), got.Marked(), len(want.messages), want.end, want.marked)
	}
	var reader store.Reader
	var bodyBytes int64
	var item store.Item
	var next store.Seq
	for _, m := range want.messages {
		_, notBefore, _ := got.Peek(next)
		if !got.First(next, &item) && !n.usable() {
			return 0, false
		}
		if item.Seq != m.seq || item.Returns != m.returns {
			n.fail("has %+v in queue %d, not %+v", item, q.ID, m)
		}
		next, bodyBytes = item.Seq+1, bodyBytes+int64(item.Ref.BodyBytes)
		if item.Ref.Block == 0 && n.lossy {
			continue
		}
		if item.Ref.Oldest() < s.Base.First && !n.lossy {
			n.fail("has message %d of queue %d at %+v, below its base", m.seq, q.ID, item.Ref)
		}
		liveBytes += n.oracle.share(item.Ref)
		switch c, err := n.readMessage(&reader, from, item.Ref); {
		case errors.Is(err, errBuried) && n.oracle.names(q.ID, m.seq), n.lossy && isGone(err):
		case errors.Is(err, replicate.ErrDamaged):
			return 0, false
		case err != nil || c != m.content || item.Deadline != m.deadline || m.deadline != 0 && (notBefore == 0 || notBefore > m.deadline):
			n.fail("has %v at %+v in queue %d, to expire from %d on, not %+v: %v", c, item, q.ID, notBefore, m, err)
		}
	}
	if got.Bytes() != bodyBytes {
		n.fail("counts %d bytes in lane %d of queue %d, not %d", got.Bytes(), priority, q.ID, bodyBytes)
	}
	return liveBytes, true
}

func isGone(err error) bool {
	return errors.Is(err, replicate.ErrLost) || errors.Is(err, replicate.ErrTrimmed)
}

func contentOf(m store.Message) content {
	return content{binary.BigEndian.Uint32(m.RoutingKey), int(m.BodyBytes)}
}

// readMessage fails for a body that does not go with its routing key.
func (n *node) readMessage(reader *store.Reader, from store.Blocks, ref store.Ref) (content, error) {
	m, err := reader.Message(from, ref)
	if m.Lost {
		err = errBuried
	}
	if err != nil {
		return content{}, err
	}
	body := m.Body
	if len(m.Chunks.Blocks) > 0 {
		body = make([]byte, 0, m.BodyBytes)
		for piece, err := range reader.Pieces(from, m.Chunks, m.BodyBytes) {
			if body = append(body, piece...); err != nil {
				return content{}, err
			}
		}
	}
	c := contentOf(m)
	if !bytes.Equal(body, c.appendBody(make([]byte, 0, 1024))) || int(ref.BodyBytes) != c.bytes {
		n.fail("has another body for %v at %+v", c, ref)
	}
	return c, nil
}

// share is the room of the entry at ref, and of its chunks, for each of the queues that it names.
func (o *oracle) share(ref store.Ref) int64 {
	const queuesAt = 9
	b, start := o.blocks[ref.Block-1], 0
	i, _ := slices.BinarySearch(b.ends, int(ref.Offset+ref.Length))
	if i > 0 {
		start = b.ends[i-1]
	}
	room, queues := int64(b.ends[i]-start), int64(b.payload[start+queuesAt])
	if m, _ := new(store.Reader).Message(o, ref); len(m.Chunks.Blocks) > 0 {
		room += int64(m.BodyBytes)
	}
	return (room + queues - 1) / queues
}

// parseTrim returns the First of a trim entry.
func parseTrim(entry []byte) (first uint64, isTrim bool) {
	const fieldsAt = 5
	first, _ = binary.Uvarint(entry[fieldsAt:])
	return first, entry[0] == store.AppendTrim(nil, store.Trim{})[0]
}

// checkShelf wants two keys for each page, and none of a queue that has gone.
func (n *node) checkShelf(s *store.Store) {
	if s.Unsaved() || n.shelf.corrupt {
		return
	}
	pageKeys := 2 * len(slices.Collect(s.Pages))
	for key := range n.shelf.keys {
		if key[0] == 's' || key[0] == 'p' {
			pageKeys--
		} else if key[0] == 'q' && s.Queues[store.QueueID(binary.BigEndian.Uint64([]byte(key[1:])))] == nil {
			n.fail("keeps the key %q of a queue that has gone", key)
		}
	}
	if pageKeys != 0 {
		n.fail("has %d keys too many for its pages", -pageKeys)
	}
}

func (o *oracle) names(id store.QueueID, seq store.Seq) bool {
	return slices.ContainsFunc(o.losses, func(loss store.Loss) bool {
		return loss.Messages.From <= seq && seq < loss.Messages.To && strings.HasSuffix(loss.Queue, fmt.Sprint(".", id))
	})
}

func (o *oracle) namesBlock(number uint64) bool {
	return slices.ContainsFunc(o.losses, func(loss store.Loss) bool { return loss.Blocks.From <= number && number <= loss.Blocks.Through })
}

// checkLosses wants each confirmed message to be there, or else named: by its
// number or, if the active has never seen it, by its block.
func (e *active) checkLosses() (done bool) {
	var reader store.Reader
	for _, q := range e.expected().queues {
		for _, l := range q.lanes {
			for _, m := range l.messages {
				ref, found := e.store.Find(q.ID, m.seq)
				c, err := e.readMessage(&reader, e.node, ref)
				switch {
				case c == m.content, e.oracle.names(q.ID, m.seq), e.oracle.namesBlock(m.block):
				case !e.usable() || found && !errors.Is(err, errBuried) && err != nil:
					e.quiet, e.idle = false, false
					return false
				default:
					e.fail("has %v for %+v of queue %d, and names no loss: %v", c, m, q.ID, err)
				}
			}
		}
	}
	return true
}

// checkOwnView holds even after losses: the store has just the messages that its active has not removed.
func (e *active) checkOwnView() {
	numbers := func(m *model) (all [][2]uint64) {
		for _, q := range m.queues {
			for _, l := range q.lanes {
				for _, m := range l.messages {
					all = append(all, [2]uint64{uint64(q.ID), uint64(m.seq)})
				}
			}
		}
		return all
	}
	if got, want := numbers(observe(e.store)), numbers(e.ahead); !slices.Equal(got, want) {
		e.fail("has the messages %v, not %v", got, want)
	}
}

// checkSpace holds a sweeper that has come to rest to its bound: twice what is live, plus six steps.
func (e *active) checkSpace() {
	live, step := e.store.LiveBytes(), max(e.stepBytes, 8*int64(e.snapshotBytes()))
	for _, u := range e.uploads {
		live += int64(len(u.chunks.Blocks) * pieceBytes)
	}
	if used := e.Bytes(e.Base().First); used > 2*live+6*step && len(e.letters) == 0 {
		e.fail("rests with %d bytes in its volume for %d that are live, with steps of %d", used, live, step)
	}
}

func (e *active) snapshotBytes() int {
	_, snapshot, _ := store.ReadTrim(&e.oracle, max(1, e.store.Base.Anchor))
	return len(snapshot)
}
