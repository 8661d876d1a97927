// Package broker is an AMQP 0-9-1 broker on a replicated volume.
//
// A Broker lives as long as its volume. On a passive node it follows the volume,
// so that little is left to replay at a takeover. On the active node it is
// activated, which gives a Service for that one epoch.
package broker

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/password"
	"github.com/warrenmq/warren/broker/internal/server"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// Broker is one node's view of a home volume.
type Broker struct {
	home *replicate.Volume
	cfg  Config
	// idle holds the store while no Follow or Service has it.
	idle chan *store.Store
	// lastWriter belongs to whoever has the store.
	lastWriter *replicate.Writer
}

// New returns a broker that has replayed nothing yet.
func New(home *replicate.Volume, cfg Config) *Broker {
	b := &Broker{home: home, cfg: cfg.withDefaults(), idle: make(chan *store.Store, 1)}
	b.idle <- store.New()
	return b
}

// Follow replays blocks as they commit until ctx ends, and then returns nil.
// It starts once any earlier Follow has returned and any Service is closed.
func (b *Broker) Follow(ctx context.Context) error {
	var state *store.Store
	select {
	case state = <-b.idle:
	case <-ctx.Done():
		return nil
	}
	defer func() { b.idle <- state }()

	// Activate would do this too, but then clients would be waiting.
	err := os.RemoveAll(b.cfg.ScratchDir)
	for err == nil {
		var committed uint64
		if committed, err = b.home.WaitCommit(ctx, state.Applied); err == nil {
			err = b.replay(ctx, state, committed)
		}
	}
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// Activate replays what is left and starts a service for the epoch of w. On a
// blank volume it first commits the virtual host "/" and the default user. It
// starts once any Follow has returned and any earlier Service is closed.
func (b *Broker) Activate(ctx context.Context, w *replicate.Writer) (*Service, error) {
	select {
	case state := <-b.idle:
		service, err := b.activate(ctx, w, state)
		if err != nil {
			b.idle <- state
		}
		return service, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (b *Broker) activate(ctx context.Context, w *replicate.Writer, state *store.Store) (*Service, error) {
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
	if err := b.replayThrough(ctx, w, state, tail); err != nil {
		return nil, err
	}
	if !state.Founded {
		if b.cfg.DefaultPass == "" {
			return nil, fmt.Errorf("the default user %q could never log in without a password: set default_pass", b.cfg.DefaultUser)
		}
		if err := b.replayThrough(ctx, w, state, w.Append(b.foundingEntries())); err != nil {
			return nil, err
		}
	}
	if b.cfg.ScratchDir == "" {
		return nil, errors.New("the broker has no scratch directory")
	}
	scratch, scratchWriter, err := replicate.OpenScratch(b.cfg.ScratchDir)
	if err != nil {
		return nil, fmt.Errorf("open the scratch volume: %w", err)
	}
	running, err := engine.Start(
		engine.Volume{Blocks: b.home, Writer: w, Store: state},
		engine.Volume{Blocks: scratch, Writer: scratchWriter, Store: store.New()},
		b.cfg.engineLimits(), b.cfg.Log)
	if err != nil {
		return nil, errors.Join(err, scratch.Close())
	}
	return &Service{broker: b, state: state, scratch: scratch, engine: running, server: server.New(running, b.cfg.serverSettings(), b.cfg.Log)}, nil
}

func (b *Broker) foundingEntries() []byte {
	administrator := store.User{Name: b.cfg.DefaultUser, PasswordHash: password.Hash(b.cfg.DefaultPass), HashingAlgorithm: password.SHA256, Tags: []string{"administrator"}}
	entries := store.AppendVhost(store.AppendFormat(nil), store.Vhost{Name: "/", Description: "Default virtual host"})
	entries = store.AppendUser(entries, administrator)
	return store.AppendPermission(entries, store.Grantee{Vhost: "/", User: administrator.Name}, store.Permission{Configure: ".*", Write: ".*", Read: ".*"})
}

// replayThrough replays what is committed while it waits for the rest, up to mark.
func (b *Broker) replayThrough(ctx context.Context, w *replicate.Writer, state *store.Store, mark replicate.Mark) error {
	for progress := w.Reached(); ; {
		if err := b.replay(ctx, state, progress.Block); err != nil || progress.Covers(mark) {
			return err
		}
		var err error
		if progress, err = w.Wait(ctx, progress); err != nil {
			return fmt.Errorf("wait for the home volume: %w", err)
		}
	}
}

func (b *Broker) replay(ctx context.Context, state *store.Store, committed uint64) error {
	for state.Applied < committed {
		if err := ctx.Err(); err != nil {
			return err
		}
		payload, err := b.home.Read(state.Applied + 1)
		if err != nil {
			return fmt.Errorf("read block %d: %w", state.Applied+1, err)
		}
		if err := state.Apply(payload); err != nil {
			return err
		}
	}
	return nil
}
