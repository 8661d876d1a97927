package agent

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/metrics"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/replicate"
)

// This file keeps the node's copy of the volume in service, and the node up while its disk is not.

// keepCopy returns nil once ctx has ended, and an error only for what no retry can mend.
func (a *agent) keepCopy(ctx context.Context, identity datadir.Identity, beforeClosing func()) error {
	if a.onSharedDisk() {
		if a.useSharedDisk(ctx); ctx.Err() != nil {
			beforeClosing()
			return nil //nolint:nilerr // the node is stopping
		}
	}
	for {
		a.loopLeft()
		err := a.useCopy(ctx, identity, beforeClosing)
		if errors.Is(err, replicate.ErrSetAside) {
			a.Log.Warn("opening the volume again", "because", err)
			continue
		}
		if _, diskFault := errors.AsType[syscall.Errno](err); !diskFault {
			return err
		}
		a.copyFailed(err)
		select {
		case <-time.After(a.cfg.Timeouts.Stall):
		case <-ctx.Done():
			return nil
		}
	}
}

// useCopy opens the volume and takes roles on it, until it fails or ctx ends.
// If ctx ends, it calls beforeClosing while the volume is still linked.
func (a *agent) useCopy(ctx context.Context, identity datadir.Identity, beforeClosing func()) error {
	volume, err := a.openVolume(identity, a.etcd)
	if err != nil {
		return err
	}
	defer a.closeVolume(volume)
	a.volume.Store(volume)
	a.applyRoster() // which may have changed meanwhile
	a.broker = broker.New(volume, a.memberConfig(identity))
	defer a.broker.Close()
	a.update(func(s *state) { s.copyTrouble = nil })
	a.openBroker.Store(a.broker)
	defer a.openBroker.Store(nil)

	life, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer background(
		func(ctx context.Context) { a.watchStore(ctx, a.broker) },
		func(ctx context.Context) { a.keepBrokerInformed(ctx, a.broker) },
		func(ctx context.Context) {
			a.mesh.LinkStreams(ctx, identity.Charter.Etcd(), identity.Disk, a.broker.ServePeer)
		},
		func(ctx context.Context) { a.keepLinked(ctx, volume, identity) },
		func(ctx context.Context) {
			select {
			case <-volume.Done():
				fail(volume.Err())
			case <-ctx.Done():
			}
		},
	)()
	passive := &passiveBroker{agent: a}
	for life.Err() == nil {
		if won, ok := a.follow(life, passive, fail); ok {
			a.lead(life, passive, won)
		}
	}
	passive.finish() // after a takeover that was cut short
	if ctx.Err() == nil {
		return context.Cause(life)
	}
	beforeClosing()
	return nil
}

// volumeConfig is what home and the mirrored queues have in common.
func (a *agent) volumeConfig(identity datadir.Identity, dir string) replicate.Config {
	timeouts, storage := a.cfg.Timeouts, a.cfg.Storage
	return replicate.Config{
		Dir:     dir,
		Cluster: identity.Charter.Cluster,
		Self:    replicate.Member{Node: identity.Node, Disk: identity.Disk},
		Timing:  replicate.Timing{Heartbeat: timeouts.Heartbeat, Silence: timeouts.Silence, Stall: timeouts.Stall, RestartWait: timeouts.RestartWait},
		Log:     a.Log,

		ResyncBytesPerSecond: storage.ResyncRate, ScrubBytesPerSecond: storage.ScrubRate, ScrubInterval: storage.ScrubInterval,
	}
}

// openVolume takes nil records for a copy that is only to be looked at.
func (a *agent) openVolume(identity datadir.Identity, records replicate.Records) (*replicate.Volume, error) {
	// Opening a directory that has vanished would make an empty copy under a member's id.
	if err := a.dir.CheckDisk(); err != nil {
		return nil, err
	}
	cfg := a.volumeConfig(identity, a.dir.Volume())
	cfg.Records, cfg.Copies, cfg.MinCopies, cfg.ReserveBytes = records, a.roster().Copies(), a.minCopies(), a.alarms.ReserveBytes()
	cfg.OnCommit = a.events.Commits(metrics.Home)
	volume, err := replicate.Open(cfg)
	if errors.Is(err, replicate.ErrDamaged) && a.roster().Copies() > 1 {
		return nil, fmt.Errorf("%w; nothing was cut: if another node is in sync, move %s aside and start again, and this node will copy it from the active", err, a.dir.Volume())
	} else if err != nil {
		return nil, err
	}
	if err := a.dir.UseDisk(); err != nil {
		return nil, errors.Join(err, volume.Close())
	}
	return volume, nil
}

// closeVolume leaves the copy's last state in the node's report.
func (a *agent) closeVolume(volume *replicate.Volume) {
	_ = volume.Close() // all that counts was synced before
	a.reportVolume()
	a.volume.Store(nil)
}

func (a *agent) copyFailed(err error) {
	a.update(func(s *state) {
		s.copyTrouble = err
		s.report.Role, s.report.Claims, s.report.Reason = control.RolePassive, 0, "waiting for its disk to work again"
	})
}
