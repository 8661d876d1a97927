package sweep_test

import (
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/sweep"
	"github.com/warrenmq/warren/replicate"
)

// active stands in for the engine. Its sweeper is a coroutine, which gives way
// wherever the real one would wait for the lock or for a commit.
type active struct {
	*node
	clients
	epoch uint64
	store *store.Store

	// unproposed are the blocks that follow the volume's end.
	unproposed []*block
	// group has the changes of the open group, if grouping is set.
	group    []change
	grouping bool

	forsaken           uint64
	unapplied          []replicate.Range
	published, allowed int64

	sweeper     sweep.Sweeper
	roomIsShort bool
	resume      func() (struct{}, bool)
	stop        func()
	yield       func(struct{}) bool
	// quiet is set while a sweep has seen every entry and written none, and idle once it has ended so.
	quiet, idle bool
}

var errStopped = errors.New("the active has stopped")

func (n *node) activate(epoch uint64) {
	s := n.replay.Store()
	n.Note("is active at block %d, base %v", s.Applied, s.Base)
	s.Mend()
	e := &active{node: n, clients: clients{ahead: observe(s)}, epoch: epoch, store: s, allowed: math.MaxInt64}
	e.sweeper = sweep.Sweeper{Volume: n, Store: s, Host: e, NewChunks: e.newChunks, PieceBytes: pieceBytes}
	e.resume, e.stop = iter.Pull(e.sweep)
	n.active = e
	for _, blocks := range s.Skipped {
		e.Record(store.Loss{Blocks: blocks})
	}
	if !s.Founded {
		e.write(store.AppendVhost(store.AppendFormat(nil), store.Vhost{Name: "/"}), nil, func(m *model) { m.vhosts["/"] = true })
	}
}

func (n *node) deactivate() {
	if n.active != nil {
		n.active.stop()
		n.active = nil
	}
}

// resign ends the service, but not the epoch.
func (e *active) resign(why error) {
	e.Note("resigns: %v", why)
	e.propose(len(e.unproposed))
	e.deactivate()
}

func (e *active) turn() {
	if e.sweeper.StepBytes = e.stepBytes; e.roomIsShort && e.stage != working {
		e.sweeper.StepBytes = math.MaxInt32 // at this scale, the headers of its own copies could keep it going
	}
	for range 1 + e.random.IntN(12) {
		var err error
		switch choice := e.random.IntN(8); {
		case choice < 3 && e.stage == working:
			pick(e.random, e.mix)(e)
		case choice < 5:
			e.resume()
		case choice < 6:
			e.propose(e.random.IntN(len(e.unproposed) + 1))
		default:
			err = e.pump()
		}
		if err != nil {
			e.resign(err)
			return
		}
	}
	e.tend()
}

func (e *active) pump() error {
	_, committed, _ := e.Progress()
	for range min(committed-min(committed, e.store.Applied), 1<<e.random.IntN(5)) {
		payload, err := e.Read(e.store.Applied + 1)
		if errors.Is(err, replicate.ErrDamaged) {
			return err
		} else if err != nil {
			e.fail("cannot read the next block: %v", err)
		}
		if e.store.Apply(payload) != nil {
			e.resume() // the sweeper may get the lock before the engine has failed
			break
		}
		if e.store.Due() {
			e.replay.Save()
		}
	}
	if !e.store.InGroup() {
		e.unapplied = slices.DeleteFunc(e.unapplied, func(r replicate.Range) bool { return r.Through <= e.store.Applied })
	}
	e.usable()
	return e.store.Err()
}

func (e *active) propose(blocks int) {
	for _, b := range e.unproposed[:blocks] {
		end, _, _ := e.Progress()
		e.proposed[[2]uint64{end + 1, e.epoch}] = b
		e.Propose(b.payload, b.trimsBelow)
	}
	e.unproposed = e.unproposed[blocks:]
}

// put adds an entry to the last block, or to a new one.
func (e *active) put(entry, tail []byte) (*block, uint64) {
	if n := len(e.unproposed); n == 0 || len(e.unproposed[n-1].payload)+len(entry)+len(tail) > e.blockBytes {
		e.unproposed = append(e.unproposed, &block{})
	}
	b := e.unproposed[len(e.unproposed)-1]
	b.payload = append(append(b.payload, entry...), tail...)
	b.ends, e.quiet, e.idle = append(b.ends, len(b.payload)), false, false
	end, _, _ := e.Progress()
	return b, end + uint64(len(e.unproposed))
}

// write appends a client's entry, and returns its block.
func (e *active) write(entry, tail []byte, meaning change) uint64 {
	if e.grouping {
		store.Stage(entry)
	}
	b, number := e.put(entry, tail)
	if meaning(e.ahead); e.grouping {
		e.group = append(e.group, meaning)
	} else {
		b.changes = append(b.changes, meaning)
	}
	return number
}

func (e *active) atomically(write func()) {
	e.put(store.AppendBegin(nil), nil)
	e.grouping = true
	write()
	b, _ := e.put(store.AppendCommit(nil), nil)
	b.changes, e.group, e.grouping = append(b.changes, e.group...), nil, false
}

func (e *active) allApplied() bool {
	end, _, _ := e.Progress()
	return len(e.unproposed) == 0 && e.store.Applied == end
}

func (e *active) sweep(yield func(struct{}) bool) {
	defer func() {
		if p := recover(); p != nil && p != any(errStopped) {
			panic(p)
		}
	}()
	e.yield = yield
	for inspected := []replicate.Range(nil); ; e.giveWay() {
		calm := e.stage != working
		e.quiet = calm && e.allApplied()
		e.roomIsShort, e.sweeper.StepBytes = !calm && e.oneIn(3), e.stepBytes
		var err error
		if lost := e.Lost(); calm && e.lossy || !slices.Equal(lost, inspected) {
			inspected = slices.Clone(lost)
			err = e.sweeper.Inspect(lost)
		}
		if err == nil {
			err = e.sweeper.Sweep(e.roomIsShort)
		}
		switch {
		case e.allowed != math.MaxInt64:
			e.fail("keeps its publishers waiting after a sweep")
		case err == nil:
			e.idle = e.quiet
		case errors.Is(err, replicate.ErrLost) && len(e.uploads) > 0:
			e.uploads = nil // one with a lost piece holds the head until its publisher gives up
		case err != nil && !errors.Is(err, replicate.ErrDamaged) && e.usable():
			e.fail("cannot sweep: %v", err)
		}
	}
}

func (e *active) giveWay() {
	if !e.yield(struct{}{}) {
		panic(errStopped)
	}
}

func (e *active) newChunks() *store.Chunks { return &store.Chunks{Upload: e.random.Uint64()} }

// The rest is a [sweep.Host].

func (e *active) Lock() {
	if e.oneIn(4) {
		e.giveWay()
	}
}

func (e *active) Unlock()                  {}
func (e *active) Invalidate(before uint64) { e.forsaken = before }

func (e *active) Append(entry, tail []byte) uint64 {
	b, number := e.put(entry, tail)
	if trim, isTrim := parseTrim(entry); isTrim {
		b.trimsBelow = trim
	}
	return number
}

func (e *active) Await(block uint64) error {
	for e.store.Applied < block || e.store.InGroup() {
		e.giveWay()
	}
	return nil
}

func (e *active) Allow(bytes int64) {
	if e.allowed = min(e.allowed, e.published) + bytes; bytes < 0 {
		e.allowed = math.MaxInt64
	}
}

func (e *active) Record(loss store.Loss) {
	if e.Note("records the loss %+v", loss); !e.lossy {
		e.fail("records a loss, though no block is lost")
	}
	b, _ := e.put(store.AppendLoss(nil, loss), nil)
	b.losses = append(b.losses, loss)
}

func (e *active) Uploads() iter.Seq[*store.Chunks] {
	return func(yield func(*store.Chunks) bool) {
		for _, u := range e.uploads {
			if len(u.chunks.Blocks) > 0 && !yield(u.chunks) {
				return
			}
		}
	}
}

func (e *active) Hold() uint64 {
	oldest := uint64(math.MaxUint64)
	for _, blocks := range e.unapplied {
		oldest = min(oldest, blocks.From)
	}
	for _, l := range e.letters {
		oldest = min(oldest, l.Ref.Oldest())
	}
	return oldest
}

func (e *active) Reading(before uint64) (keep []replicate.Range) {
	for _, d := range e.sending {
		if d.Ref.Oldest() < before {
			keep = append(keep, replicate.Range{From: d.Ref.Oldest(), Through: d.Ref.Block})
		}
	}
	return keep
}
