package mirror

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/replay"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// indexSlots is how much of one queue's index stays in memory while it is not in use.
const indexSlots = 32 << 10

// replica is this node's copy of one volume, for as long as it is to have one.
type replica struct {
	*Copies
	id    store.VolumeID
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup
	news  chan struct{}

	// These are guarded by the mu of the Copies.
	front  *engine.Engine
	duty   engine.Duty
	volume *replicate.Volume // nil while it is not open
	links  map[string]*link
	master *engine.Engine
	// endTerm is nil between terms.
	endTerm context.CancelCauseFunc
	// led is the last epoch that this node has begun.
	led uint64
}

var errDeposed = errors.New("home has ended its term")

func (c *Copies) startReplica(id store.VolumeID) *replica {
	r := &replica{Copies: c, id: id, news: make(chan struct{}, 1), links: map[string]*link{}}
	r.life, r.end = context.WithCancel(context.Background())
	r.tasks.Go(r.run)
	return r
}

func (r *replica) assign(front *engine.Engine, duty engine.Duty) {
	if r.front == front && r.duty.Equal(duty.Mirrored) && r.duty.BatchMessages == duty.BatchMessages {
		return
	}
	if r.endTerm != nil && (duty.Record.Epoch != r.led || duty.Life != r.duty.Life) {
		r.endTerm(errDeposed)
	}
	r.front, r.duty = front, duty
	r.applyDuty()
	r.wake()
}

// applyDuty passes the duty on at once. A master that cannot commit may be waiting for just that.
func (r *replica) applyDuty() {
	if v := r.volume; v != nil {
		v.Learn(r.duty.Record)
		v.SetCopies(len(r.duty.Holders))
		if r.duty.Stage == store.Filling {
			v.SetMinCopies(0) // it has home's until the switch
		} else {
			v.SetMinCopies(r.duty.MinCopies)
		}
	}
	r.relink()
}

func (r *replica) wake() {
	select {
	case r.news <- struct{}{}:
	default:
	}
}

func (r *replica) current() (*engine.Engine, engine.Duty) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.front, r.duty
}

func (r *replica) run() {
	for trouble := ""; r.life.Err() == nil; {
		_, duty := r.current()
		log := r.cfg.Log.With("vhost", duty.Definition.Vhost, "queue", duty.Definition.Name)
		err := r.openAndServe(log)
		if r.life.Err() != nil || errors.Is(err, replicate.ErrSetAside) {
			continue
		}
		if err.Error() != trouble {
			trouble = err.Error()
			log.Error("this node's copy of a mirrored queue is out of service", "directory", r.dir.path(nameOf(r.id)), "error", err)
		}
		pause(r.life, retryInterval)
		if t := r.beginTerm(); t != nil {
			t.resign(err)
		}
	}
}

// openAndServe opens the copy and takes roles on it, until it fails or is no longer wanted.
func (r *replica) openAndServe(log *slog.Logger) error {
	cfg := r.cfg.Volume
	cfg.Dir, cfg.Records, cfg.Log = r.dir.path(nameOf(r.id)), r, slog.New(infoAsDebug{log.Handler()})
	if err := r.dir.create(); err != nil {
		return err
	}
	volume, err := replicate.Open(cfg)
	if err != nil {
		return err
	}
	defer volume.Close()
	r.setVolume(volume)
	defer r.setVolume(nil)

	life, fail := context.WithCancelCause(r.life)
	defer fail(nil)
	f := &follower{Replay: replay.Replay{Volume: volume, Slots: indexSlots, Log: log}, volume: volume, life: life, fail: fail}
	if r.cfg.Checkpoints != nil {
		f.Shelf = r.cfg.Checkpoints.Shelf(nameOf(r.id))
	}
	f.start()
	defer func() { f.stop() }()
	for {
		if t := r.beginTerm(); t != nil {
			t.follower, t.log = f, log
			t.resign(t.lead())
			r.wake() // the term may have taken the news of the next
		}
		select {
		case <-r.news:
		case <-volume.Done():
			return volume.Err()
		case <-life.Done():
			return context.Cause(life)
		}
	}
}

func (r *replica) setVolume(volume *replicate.Volume) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.volume = volume
	r.applyDuty()
}

// Swap makes a replica its volume's [replicate.Records].
func (r *replica) Swap(ctx context.Context, old, next replicate.Record) (replicate.Record, error) {
	front, duty := r.current()
	return front.Swap(ctx, engine.Swap{Term: engine.Term{Queue: duty.Queue, Volume: r.id, Epoch: old.Epoch}, Old: old, Next: next})
}

// infoAsDebug keeps a thousand volumes from each telling the log that a node has come or gone.
type infoAsDebug struct{ slog.Handler }

func (h infoAsDebug) Enabled(ctx context.Context, level slog.Level) bool {
	if level == slog.LevelInfo {
		level = slog.LevelDebug
	}
	return h.Handler.Enabled(ctx, level)
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
