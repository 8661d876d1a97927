package mirror

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/warrenmq/warren/broker/internal/checkpoint"
	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

const (
	segmentBytes = 4 << 20
	// retryInterval follows a failure of the disk, or of a master.
	retryInterval = time.Second
	// acceptTimeout is how long a peer's link waits for this node to hear of the volume.
	acceptTimeout = 10 * time.Second
)

// Config is what the copies have in common.
type Config struct {
	// Volume.Dir holds a directory for each.
	Volume      replicate.Config
	Checkpoints *checkpoint.DB // may be nil
	Dial        peer.Dialer
	Step        engine.MoveStep
	Log         *slog.Logger
}

// Copies are one node's copies of the mirrored queues' volumes.
type Copies struct {
	cfg Config
	dir directory

	mu   sync.Mutex
	open map[store.VolumeID]*replica
	// awaited has a channel to close for each volume that a peer is waiting for news of.
	awaited map[store.VolumeID]chan struct{}
	// retired is the last front that Retire was called for.
	retired *engine.Engine
}

// New opens nothing yet.
func New(cfg Config) *Copies {
	v := &cfg.Volume
	v.MayRest, v.SegmentBytes, v.ReserveBytes, v.Records = true, segmentBytes, 0, nil
	v.Shared = replicate.NewShared(replicate.Budgets{ResyncBytesPerSecond: v.ResyncBytesPerSecond, ScrubBytesPerSecond: v.ScrubBytesPerSecond})
	return &Copies{cfg: cfg, dir: directory(v.Dir), open: map[store.VolumeID]*replica{}, awaited: map[store.VolumeID]chan struct{}{}}
}

// Run does a front's duties until that ends. One call must have returned before the next is made.
func (c *Copies) Run(front *engine.Engine) {
	ctx := front.Life()
	// At first the front may not know of a volume that this node holds.
	for seen, unlisted := (*uint64)(nil), true; ; {
		var at engine.Position
		var err error
		if unlisted {
			if at, err = front.Sync(ctx); err != nil {
				return
			}
			seen = nil
		}
		duties, changes, err := front.Duties(ctx, seen)
		if err != nil {
			return
		}
		seen = &changes
		listed := c.assign(front, duties)
		// An open copy may yet enter its set. One that is closed, and unlisted after that, cannot.
		closed := c.closeAll(func(id store.VolumeID) bool { return !listed[id] })
		if unlisted && !closed {
			c.disposeOfOthers(listed, at.ForcedAt, front.ForcedAt())
		}
		unlisted = closed
	}
}

func (c *Copies) assign(front *engine.Engine, duties []engine.Duty) (listed map[store.VolumeID]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed = make(map[store.VolumeID]bool, len(duties))
	for _, duty := range duties {
		if listed[duty.Volume] = true; c.open[duty.Volume] == nil {
			c.open[duty.Volume] = c.startReplica(duty.Volume)
		}
		c.open[duty.Volume].assign(front, duty)
	}
	return listed
}

func (c *Copies) closeAll(chosen func(store.VolumeID) bool) (some bool) {
	var closing []*replica
	c.mu.Lock()
	for id, r := range c.open {
		if chosen(id) {
			r.end()
			delete(c.open, id)
			closing = append(closing, r)
		}
	}
	c.mu.Unlock()
	for _, r := range closing {
		r.tasks.Wait()
	}
	return len(closing) > 0
}

// Close must follow the return of Run.
func (c *Copies) Close() { c.closeAll(func(store.VolumeID) bool { return true }) }

// Retire stops a front's masters with all that they took confirmed, and starts no more for it.
func (c *Copies) Retire(ctx context.Context, front *engine.Engine, grace time.Duration) {
	var retiring sync.WaitGroup
	defer retiring.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = front
	for _, r := range c.open {
		if master := r.master; master != nil {
			retiring.Go(func() { _ = master.Retire(ctx, grace) }) // what is not confirmed is sent again
		}
	}
}

// Any reports whether the node has copies, open or not.
func (c *Copies) Any() bool {
	found, _ := c.dir.volumes()
	return len(found) > 0
}

// SetAside lists the directories with what forced takeovers have displaced.
func (c *Copies) SetAside() []string { return c.dir.asides() }

// Copy is one that is open.
type Copy struct {
	engine.Duty
	Blocks *replicate.Volume
}

// All returns the open copies, in no order.
func (c *Copies) All() (all []Copy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.open {
		if r.volume != nil {
			all = append(all, Copy{r.duty, r.volume})
		}
	}
	return all
}

// Keeps reports whether the node is to have a copy of a volume.
func (c *Copies) Keeps(id store.VolumeID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open[id] != nil
}

// OutOfService returns the duties for which no copy is open.
func (c *Copies) OutOfService() (duties []engine.Duty) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.open {
		if r.volume == nil && r.duty.Stage != store.Filling {
			duties = append(duties, r.duty)
		}
	}
	return duties
}
