package move_test

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/internal/replay"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/sweep"
	"github.com/warrenmq/warren/replicate"
)

const pieceBytes = 100

// volume is a log in memory, with the real replay, checkpoint and sweeper on top.
type volume struct {
	*world
	blocks    []block
	committed uint64
	base      replicate.Base
	shelf     shelf
	replay    *replay.Replay
	sweeping  *task
	// holds has the oldest block of each body that an applied entry has yet to name.
	holds []*replicate.Range
}

type block struct {
	payload []byte
	// before is the size of the blocks before it.
	before int64
	// changes are what it means for the queue.
	changes []func(*queue)
}

func (w *world) newVolume() *volume {
	v := &volume{world: w, base: replicate.Base{First: 1}, shelf: shelf{}}
	v.put(store.AppendQueue(store.AppendFormat(nil), definition), nil)
	v.restart()
	return v
}

// put appends an entry, and returns its block.
func (v *volume) put(entry, tail []byte, changes ...func(*queue)) uint64 {
	if n := len(v.blocks); uint64(n) == v.committed || len(v.blocks[n-1].payload)+len(entry)+len(tail) > v.blockBytes {
		v.blocks = append(v.blocks, block{before: v.Bytes(1)})
	}
	b := &v.blocks[len(v.blocks)-1]
	b.payload, b.changes = append(append(b.payload, entry...), tail...), append(b.changes, changes...)
	return v.end()
}

func (v *volume) end() uint64         { return uint64(len(v.blocks)) }
func (v *volume) store() *store.Store { return v.replay.Store() }

// commit takes any number of the blocks that wait.
func (v *volume) commit() {
	for range v.random.Uint64N(v.end() - v.committed + 1) {
		for _, change := range v.blocks[v.committed].changes {
			change(&v.truth)
		}
		v.committed++
	}
	v.catchUp(v.replay)
	if v.oneIn(8) {
		v.replay.Save()
	}
	v.holds = slices.DeleteFunc(v.holds, func(r *replicate.Range) bool { return r.Through <= v.committed })
}

func (v *volume) catchUp(r *replay.Replay) {
	if err := r.Through(context.Background(), v.committed); err != nil {
		v.t.Fatalf("cannot replay: %v", err)
	}
}

// crash keeps any part of what was not committed, and perhaps the checkpoint.
func (v *volume) crash() {
	v.sweeping.stop()
	v.commit()
	v.blocks, v.holds, v.sweeping = v.blocks[:v.committed], nil, nil
	if v.oneIn(3) {
		v.shelf.Clear()
	}
	v.restart()
}

func (v *volume) restart() { v.replay = v.replayed(v.shelf) }

func (v *volume) replayed(from store.Shelf) *replay.Replay {
	r := &replay.Replay{Volume: v, Shelf: from, Slots: v.slots, Log: slog.New(slog.DiscardHandler)}
	v.catchUp(r)
	return r
}

func (v *volume) sweep() {
	if v.sweeping == nil {
		s := sweep.Sweeper{Volume: v, Store: v.store(), Host: host{v}, StepBytes: v.stepBytes, NewChunks: v.newChunks, PieceBytes: pieceBytes}
		v.sweeping = newTask(func() {
			for ; ; v.sweeping.giveWay() {
				if err := s.Sweep(v.oneIn(2)); err != nil {
					v.fault = err
				}
			}
		})
	}
	v.sweeping.resume()
}

func (v *volume) Read(number uint64) ([]byte, error) {
	if _, err := v.Stamp(number); err != nil {
		return nil, err
	}
	return v.blocks[number-1].payload, nil
}

func (v *volume) Stamp(number uint64) (replicate.Stamp, error) {
	if number == 0 || number > v.committed {
		return replicate.Stamp{}, errors.New("it is not committed")
	} else if number < v.base.First {
		return replicate.Stamp{}, replicate.ErrTrimmed
	}
	return replicate.Stamp{Epoch: 1}, nil
}

func (v *volume) Base() replicate.Base { return v.base }

func (v *volume) Trim(base replicate.Base, _ ...replicate.Range) {
	if base.Anchor > v.base.Anchor {
		v.base = base
		v.tally.trims++
	}
}

func (v *volume) Bytes(from uint64) int64 {
	if from > v.end() {
		return 0
	}
	last := v.blocks[v.end()-1]
	return last.before + int64(len(last.payload)) - v.blocks[max(from, 1)-1].before
}

// host is a [sweep.Host].
type host struct{ *volume }

func (h host) Lock() {
	if h.oneIn(3) {
		h.sweeping.giveWay()
	}
}

func (h host) Await(block uint64) error {
	for h.committed < block {
		h.sweeping.giveWay()
	}
	return nil
}

func (h host) Hold() uint64 {
	oldest := uint64(math.MaxUint64)
	for _, r := range h.holds {
		oldest = min(oldest, r.From)
	}
	return oldest
}

func (h host) Append(entry, tail []byte) uint64 { return h.put(entry, tail) }
func (h host) Record(store.Loss)                { h.fault = errors.New("a sweep has found a message lost") }
func (host) Uploads() iter.Seq[*store.Chunks]   { return slices.Values([]*store.Chunks{}) }
func (host) Reading(uint64) []replicate.Range   { return nil }
func (host) Unlock()                            {}
func (host) Invalidate(uint64)                  {}
func (host) Allow(int64)                        {}

type shelf map[string][]byte

func (s shelf) Get(key string) ([]byte, error) { return s[key], nil }
func (s shelf) Prefetch(string)                {}
func (s shelf) Clear()                         { clear(s) }

func (s shelf) Scan(prefix string, each func(key string, value []byte)) error {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if strings.HasPrefix(key, prefix) {
			each(key, s[key])
		}
	}
	return nil
}

func (s shelf) Put(changes map[string][]byte) {
	for key, value := range changes {
		if s[key] = value; value == nil {
			delete(s, key)
		}
	}
}

// task is a goroutine that runs only when it is resumed, and dies where it stands when it is stopped.
type task struct {
	next  func() (struct{}, bool)
	end   func()
	yield func(struct{}) bool
}

type stopped struct{}

func newTask(work func()) *task {
	t := &task{}
	t.next, t.end = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if p := recover(); p != nil && p != any(stopped{}) {
				panic(p)
			}
		}()
		t.yield = yield
		work()
	})
	return t
}

func (t *task) resume() (running bool) {
	_, running = t.next()
	return running
}

func (t *task) giveWay() {
	if !t.yield(struct{}{}) {
		panic(stopped{})
	}
}

func (t *task) stop() {
	if t != nil {
		t.end()
	}
}
