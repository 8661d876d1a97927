package broker

import (
	"context"
	"errors"

	"github.com/warrenmq/warren/broker/internal/engine"
)

// Follow replays blocks as they commit until ctx ends, and then returns nil.
// It starts once any earlier Follow has returned and any active Service is closed.
func (b *Broker) Follow(ctx context.Context) error {
	if b.acquire(ctx) != nil {
		return nil
	}
	defer b.release()
	b.spare.prepare()
	return b.replay.Follow(ctx, b.home)
}

// Unreplayed returns how many bytes of the volume a Follow has yet to replay, which a takeover would have to wait for.
func (b *Broker) Unreplayed() int64 {
	return b.home.Bytes(max(b.replay.Applied()+1, b.home.Base().First))
}

// Clustered reports whether, as far as Follow has come, the cluster is active-active
// or still has mirrored queues. Every node should then Attend, and serve clients.
func (b *Broker) Clustered() bool { return b.replay.Clustered() }

// HasLeftovers reports whether the node has copies of mirrored queues, or a spool. It
// should then Attend even if the cluster is active-passive, until they are dealt with.
func (b *Broker) HasLeftovers() bool { return b.copies.Any() || HasSpool(b.cfg.SpoolDir) }

// Attend starts a service on a node that is not active, beside Follow. The service
// reaches each queue wherever that is, and is the master of those that it is appointed
// to. Activate makes it the active's service, with its clients connected.
func (b *Broker) Attend() (*Service, error) {
	if err := b.cfg.Check(); err != nil {
		return nil, err
	}
	b.starting.Lock()
	defer b.starting.Unlock()
	if b.currentService() != nil {
		return nil, errors.New("the broker has a service already")
	}
	return b.startService(func(scratch engine.Volume) (*engine.Engine, error) {
		front := engine.StartFollower(scratch, b.node(), b.cfg.engineLimits(), b.cfg.Log)
		b.replay.Watch(front)
		return front, nil
	})
}
