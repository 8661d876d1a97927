// Package mirror keeps a node's copies of the mirrored queues' volumes. It opens
// those that home lists for the node, links them to their peers, replays them, and
// runs a master on each that home has appointed it to.
//
// The copies outlast the node's front, so that a change of home's primary takes none out of its set.
package mirror

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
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

// Copies are one node's.
type Copies struct {
	cfg Config
	dir directory

	mu   sync.Mutex
	open map[store.VolumeID]*replica
	// awaited has a channel to close for each volume that a peer is waiting for news of.
	awaited map[store.VolumeID]chan struct{}
	// retired is the front whose masters have been.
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

// disposeOfOthers deletes nothing if home was forced since it last did, for home may then have forgotten a volume.
// Nor does it delete a copy from before its own volume was forced.
func (c *Copies) disposeOfOthers(listed map[store.VolumeID]bool, forcedAt uint64, volumeForcedAt map[store.VolumeID]uint64) {
	found, err := c.dir.volumes()
	forced := forcedAt != c.dir.forcedAt()
	for _, id := range found {
		if listed[id] {
			continue
		}
		if c.cfg.Checkpoints != nil {
			c.cfg.Checkpoints.Drop(nameOf(id))
		}
		if !forced && !c.predates(id, volumeForcedAt[id]) {
			err = errors.Join(err, c.dir.remove(id))
			continue
		}
		aside, failed := c.dir.setAside(id, max(forcedAt, volumeForcedAt[id]))
		if err = errors.Join(err, failed); failed == nil {
			c.cfg.Log.Warn("a copy of a queue's volume that a forced takeover has displaced is set aside, and may hold confirmed messages", "directory", aside)
		}
	}
	if err == nil && forced {
		err = c.dir.saveForcedAt(forcedAt)
	}
	if err != nil {
		c.cfg.Log.Warn("cannot clear up the volumes of queues that this node no longer mirrors", "error", err)
	}
}

// predates reports whether a closed copy ends before an epoch, or cannot tell.
func (c *Copies) predates(id store.VolumeID, epoch uint64) bool {
	if epoch == 0 {
		return false
	}
	cfg := c.cfg.Volume
	cfg.Dir = c.dir.path(nameOf(id))
	volume, err := replicate.Open(cfg)
	if err != nil {
		return true
	}
	defer volume.Close()
	status := volume.Status()
	return status.End > 0 && status.LastEpoch < epoch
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

// Close must follow the return of Keep.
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

// Copy is an open one.
type Copy struct {
	engine.Duty
	Blocks *replicate.Volume
	// Master is nil unless this node is.
	Master *engine.Engine
}

// All returns them in no order.
func (c *Copies) All() (all []Copy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for r := range maps.Values(c.open) {
		if r.volume != nil {
			all = append(all, Copy{r.duty, r.volume, r.master})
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

// Accept serves a link that a peer has dialled, until that breaks.
func (c *Copies) Accept(ctx context.Context, conn net.Conn, g peer.Greeting) {
	patience := time.NewTimer(acceptTimeout)
	defer patience.Stop()
	for {
		c.mu.Lock()
		r := c.open[g.To.Volume]
		if r != nil && r.links[g.From.Node] != nil {
			l := r.links[g.From.Node]
			c.mu.Unlock()
			if peer.Greet(conn, r.greeting(g.From.Node)) == nil {
				l.serve(conn, g.Disk)
			}
			return
		}
		if c.awaited[g.To.Volume] == nil {
			c.awaited[g.To.Volume] = make(chan struct{})
		}
		news := c.awaited[g.To.Volume]
		c.mu.Unlock()
		select {
		case <-news:
			continue
		case <-patience.C:
		case <-ctx.Done():
		}
		c.mu.Lock()
		c.announce(g.To.Volume)
		c.mu.Unlock()
		return
	}
}

func (c *Copies) announce(id store.VolumeID) {
	if news := c.awaited[id]; news != nil {
		close(news)
		delete(c.awaited, id)
	}
}

func holds(duty engine.Duty, node string) bool { return slices.Contains(duty.Holders, node) }
