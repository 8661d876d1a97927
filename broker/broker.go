// Package broker is an AMQP 0-9-1 broker on a replicated volume.
//
// A Broker lives as long as its volume. On a passive node it follows the volume,
// so that little is left to replay at a takeover. On the active node it is
// activated, which gives a Service for that one epoch. In an active-active cluster
// the other nodes attend, which gives each a Service too.
//
// Start with [New], and then [Broker.Follow], [Broker.Activate] and [Service.Serve]. This
// package only puts the parts together: internal/engine is AMQP's model, internal/server
// the sockets, and internal/store what the volume's entries add up to.
package broker

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/checkpoint"
	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/mirror"
	"github.com/warrenmq/warren/broker/internal/password"
	"github.com/warrenmq/warren/broker/internal/replay"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// Broker is one node's view of a home volume.
type Broker struct {
	home *replicate.Volume
	cfg  Config
	// checkpoints and scratchShelf are nil if there is no directory for them.
	checkpoints  *checkpoint.DB
	scratchShelf store.Shelf
	spare        spareScratch
	copies       *mirror.Copies
	life         context.Context
	end          context.CancelFunc

	// starting is held while a service is started, promoted or closed.
	starting sync.Mutex
	mu       sync.Mutex
	service  *Service
	view     engine.View
	// ended has the counters of the services before this one.
	ended admin.NodeTotals

	// idle holds a token while no Follow or Service has what is below.
	idle       chan struct{}
	replay     replay.Replay
	lastWriter *replicate.Writer
}

// New returns a broker that has replayed nothing yet.
func New(home *replicate.Volume, cfg Config) *Broker {
	cfg = cfg.withDefaults()
	b := &Broker{home: home, cfg: cfg, idle: make(chan struct{}, 1), replay: replay.Replay{Volume: home, Slots: cfg.indexSlots, Log: cfg.Log}}
	b.spare.dir = cfg.ScratchDir
	if cfg.CheckpointDir != "" {
		b.checkpoints = checkpoint.Open(checkpoint.Config{Dir: cfg.CheckpointDir, Command: cfg.CheckpointCommand, Log: cfg.Log})
		b.replay.Shelf, b.scratchShelf = b.checkpoints.Shelf("home"), b.checkpoints.Shelf("scratch")
	}
	b.life, b.end = context.WithCancel(context.Background())
	b.copies = mirror.New(mirror.Config{Volume: cfg.Mirrors, Checkpoints: b.checkpoints, Dial: b.dial, Step: cfg.moveStep, Log: cfg.Log})
	b.release()
	return b
}

// RunCheckpoints is the process that Config.CheckpointCommand starts, given its standard input and output.
func RunCheckpoints(in io.Reader, out io.Writer) error { return checkpoint.Serve(in, out) }

// Close lets go of the broker's directories. Close any Service first.
func (b *Broker) Close() {
	b.end()
	b.copies.Close()
	b.spare.close()
	if b.checkpoints != nil {
		b.checkpoints.Close()
	}
}

// CheckpointTrouble says why checkpoints are not being saved, or is nil. Meanwhile
// the index of queues grows in memory, and a restart has more to replay.
func (b *Broker) CheckpointTrouble() error {
	if b.checkpoints == nil {
		return nil
	}
	return b.checkpoints.Trouble()
}

func (b *Broker) acquire(ctx context.Context) error {
	select {
	case <-b.idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *Broker) release() { b.idle <- struct{}{} }

// Activate replays what is left and starts a service for the epoch of w. On a
// blank volume it first commits the virtual host "/" and the default user. It
// starts once any Follow has returned and any earlier active Service is closed.
// It returns the service that Attend did, if that can go on, and else closes that.
func (b *Broker) Activate(ctx context.Context, w *replicate.Writer) (*Service, error) {
	if err := b.acquire(ctx); err != nil {
		return nil, err
	}
	service, err := b.activate(ctx, w)
	if err != nil {
		b.release()
	}
	return service, err
}

func (b *Broker) activate(ctx context.Context, w *replicate.Writer) (*Service, error) {
	if err := b.cfg.Check(); err != nil {
		return nil, err
	}
	if err := w.Err(); err != nil {
		return nil, fmt.Errorf("the epoch has ended: %w", err)
	}
	tail := w.Reached()
	if w == b.lastWriter { // an earlier service may have left entries uncommitted
		tail = w.Barrier()
	}
	b.lastWriter = w
	if err := b.replay.Reach(ctx, w, tail); err != nil {
		return nil, err
	}
	if !b.replay.Store().Founded {
		if b.cfg.DefaultPass == "" {
			return nil, fmt.Errorf("the default user %q could never log in without a password: set default_pass", b.cfg.DefaultUser)
		}
		if err := b.replay.Reach(ctx, w, w.Append(b.foundingEntries())); err != nil {
			return nil, err
		}
	}
	b.starting.Lock()
	defer b.starting.Unlock()
	home := engine.Volume{Blocks: b.home, Writer: w, Store: b.replay.Store()}
	if s := b.currentService(); s != nil {
		if b.replay.Unwatch(s.engine) && s.engine.Promote(home) == nil {
			s.active = true
			return s, nil
		}
		s.close("this node starts afresh as the active")
	}
	b.replay.Unwatch(nil)
	s, err := b.startService(func(scratch engine.Volume) (*engine.Engine, error) {
		return engine.Start(home, scratch, b.node(), b.cfg.engineLimits(), b.cfg.Log)
	})
	if err == nil {
		s.active = true
	}
	return s, err
}

func (b *Broker) foundingEntries() []byte {
	if b.cfg.Bare {
		return store.AppendFormat(nil)
	}
	administrator := store.User{Name: b.cfg.DefaultUser, PasswordHash: password.Hash(b.cfg.DefaultPass), HashingAlgorithm: password.SHA256, Tags: []string{"administrator"}}
	entries := store.AppendVhost(store.AppendFormat(nil), store.Vhost{Name: "/", Description: "Default virtual host"})
	entries = store.AppendUser(entries, administrator)
	return store.AppendPermission(entries, store.Grantee{Vhost: "/", User: administrator.Name}, store.Permission{Configure: ".*", Write: ".*", Read: ".*"})
}

func (b *Broker) currentService() *Service {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.service
}

func (b *Broker) node() engine.Node {
	return engine.Node{Name: b.cfg.Node, Disk: b.cfg.Mirrors.Self.Disk, Dial: b.dial, Locator: b.cfg.MasterLocator, Spooled: HasSpool(b.cfg.SpoolDir)}
}

// SetAside lists the directories that hold what forced takeovers have displaced from mirrored queues.
func (b *Broker) SetAside() []string { return b.copies.SetAside() }
