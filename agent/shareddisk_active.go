package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/metrics"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/replicate"
)

// sharedMember leads the volume on a shared disk, alone, whichever node has it mounted.
var sharedMember = replicate.Member{Node: "the shared disk", Disk: "shared"}

// diskHold is a term's use of the shared disk. It lies wholly within the term's tenure.
type diskHold struct {
	*term
	layout datadir.Shared
	// home is nil unless the volume is open. Its record is own, and not the one in etcd.
	home         atomic.Pointer[replicate.Volume]
	volumeRecord volatileRecord
	// closers undo, in reverse, what was opened on the disk.
	closers []func()
	// closed is closed once the term has no file open on it.
	closed chan struct{}
	// amending is held from a look at DRBD until the record agrees with it.
	amending sync.Mutex
	// departure is nil unless the term ends to leave the disk for good.
	departure *departure
}

// newHold returns nil unless the term is to serve from a shared disk.
func (t *term) newHold() *diskHold {
	if !t.record.OnSharedDisk() || t.current().misconfigured() != nil {
		return nil
	}
	return &diskHold{term: t, layout: datadir.SharedIn(t.cfg.DataDir), closed: make(chan struct{})}
}

// leadVolume comes after custody, and before the broker.
func (t *term) leadVolume() (*replicate.Writer, error) {
	switch {
	case t.hold != nil:
		return t.hold.take()
	case t.record.OnSharedDisk(): // only a forced node gets here
		return nil, t.blame(t.current().misconfigured())
	}
	return t.volume.Load().Lead(t.life, t.record)
}

func (h *diskHold) take() (*replicate.Writer, error) {
	h.shared.hold.Store(h)
	h.resourceChanged(config.SharedDiskName, control.ResourceStarting)
	formatted, err := h.mount()
	if _, refused := errors.AsType[formatError](err); refused {
		return nil, err
	} else if h.life.Err() != nil {
		return nil, context.Cause(h.life)
	} else if err != nil {
		return nil, h.blame(fmt.Errorf("cannot use the shared disk: %w", err))
	}
	h.resourceChanged(config.SharedDiskName, control.ResourceStarted)
	h.alarms.WatchToo(h.layout.Path())
	h.closers = append(h.closers, func() { h.alarms.WatchToo("") }, background(h.watchWrites))

	writer, err := h.open(formatted)
	if err != nil {
		return nil, h.blame(err)
	}
	h.closers = append(h.closers, background(h.tendRecord))
	return writer, nil
}

func (h *diskHold) mount() (formatted bool, err error) {
	order := h.shared.pendingFormat.Swap(nil)
	defer func() { order.finish(err) }()
	step := func(work func(context.Context) error) {
		ctx, cancel := context.WithTimeout(h.life, h.cfg.SharedDisk.Timeout)
		defer cancel()
		if err == nil {
			err = h.tenure.mayRun()
		}
		if err == nil {
			err = work(ctx)
		}
	}
	step(func(ctx context.Context) error {
		return h.shared.disk.Promote(ctx, election.ForcedOnDisk(h.current().report))
	})
	// DRBD asks nobody about a peer that it already takes for outdated.
	step(func(ctx context.Context) error { return h.blameless(h.reviewSet(ctx)) })
	if order != nil {
		step(func(ctx context.Context) error { return h.format(ctx, order) })
	}
	step(func(ctx context.Context) error {
		return h.shared.disk.Mount(ctx, clusterOf(h.current().report.Charter))
	})
	return order != nil, err
}

// open returns once the record names the epoch's first block, so that no older state of the disk will pass again.
func (h *diskHold) open(formatted bool) (*replicate.Writer, error) {
	if err := h.layout.CheckNotLeft(); err != nil {
		return nil, h.refuseDisk(err)
	}
	identity := h.dir.Identity()
	cfg := h.volumeConfig(identity, h.layout.Volume())
	cfg.Self, cfg.Records, cfg.ReserveBytes = sharedMember, &h.volumeRecord, h.alarms.ReserveBytes()
	cfg.OnCommit = h.events.Commits(metrics.Home)
	home, err := replicate.Open(cfg)
	if err != nil {
		return nil, fmt.Errorf("cannot open the volume on the shared disk: %w", err)
	}
	h.home.Store(home)
	h.closers = append(h.closers, func() { _ = home.Close() }) // all that counts was synced before

	found := home.Status()
	if found.Promised >= h.record.Epoch && election.RevivedOnDisk(h.current().report) {
		return nil, h.blameless(h.skipEpochs(found.Promised))
	}
	h.update(func(s *state) { s.report.Promised = max(s.report.Promised, found.Promised) }) // for rule 9
	if err := election.Stale(h.view(), found.LastEpoch, found.End); err != nil && !formatted {
		return nil, h.refuseDisk(err)
	}
	h.volumeRecord.record = replicate.Record{Serial: 1, Epoch: h.record.Epoch, Primary: sharedMember, InSync: replicate.Set{sharedMember}, MinCopies: 1}
	writer, err := home.Lead(h.life, h.volumeRecord.record)
	if err != nil {
		return nil, err
	}
	if err := h.blameless(h.mark(h.life)); err != nil {
		return nil, err
	}

	// The checkpoint travels with the disk, so a takeover replays only the tail.
	settings := h.memberConfig(identity)
	settings.CheckpointDir = h.layout.Checkpoint()
	b := broker.New(home, settings)
	b.SetView(h.brokerView(h.view()))
	h.broker = b
	h.openBroker.Store(b)
	h.closers = append(h.closers, b.Close, func() { h.openBroker.Store(nil) }, background(
		func(ctx context.Context) { h.watchStore(ctx, b) },
		func(ctx context.Context) { h.keepBrokerInformed(ctx, b) },
	))
	return writer, nil
}

func (h *diskHold) refuseDisk(stale error) error {
	h.update(func(s *state) { s.shared.stale, s.shared.staleAt = stale, h.record.Shared.Epoch })
	return stale
}

// blameless ends the term for a failure of etcd, which is no reason to prefer another node.
func (h *diskHold) blameless(err error) error {
	if err != nil {
		h.end(err)
	}
	return err
}

func (h *diskHold) watchWrites(ctx context.Context) {
	h.keepProbing(ctx, "the shared disk "+h.cfg.SharedDisk.Device, h.layout.Probe, func(s *state, err error) { s.shared.trouble = err })
}

// progress is the last block that is committed, and is 0 until one of this epoch is.
func (h *diskHold) progress() uint64 {
	if home := h.home.Load(); home != nil {
		if status := home.Status(); status.Vouched {
			return status.Committed
		}
	}
	return 0
}

// report tells the peers how far the disk has come, so that they will know a stale one.
func (h *diskHold) report() {
	if block := h.progress(); block > 0 {
		alarms := h.volumeAlarms(h.volumeStatus())
		h.update(func(s *state) {
			if h.shared.hold.Load() == h { // else a later state has been reported
				s.report.Shared.Epoch, s.report.Shared.Block, s.report.Alarms = h.record.Epoch, block, alarms
			}
		})
	}
}

// dismissClients does not wait for a broker that hangs with the shared disk, which leaveDisk answers.
func (t *term) dismissClients(reason string) {
	if t.hold == nil {
		t.service.Close(reason)
		return
	}
	closed := make(chan struct{})
	go func(service *broker.Service) {
		defer close(closed)
		service.Close(reason)
	}(t.service)
	select {
	case <-closed:
	case <-time.After(t.cfg.Timeouts.Silence):
	}
}

// leaveDisk closes everything, unmounts and demotes, and only then gives up custody.
// If any of that fails or hangs, the node stays listed, and is fenced.
func (t *term) leaveDisk(reason string) {
	h := t.hold
	if h == nil {
		return
	}
	t.update(func(s *state) { s.report.VIPs = nil })
	if h.closers != nil {
		t.resourceChanged(config.SharedDiskName, control.ResourceStopping)
	}
	if home := h.home.Load(); home != nil && home.Err() != nil {
		t.leaveToOthers(fmt.Errorf("the shared disk has failed: %w", home.Err()))
	}
	service := t.service
	t.shared.leaving, t.service = h, nil
	go func() {
		defer close(h.closed)
		h.close(service, reason)
	}()
	failure := t.releaseDisk()
	t.shared.hold.Store(nil) // not before, since DRBD may need an answer to let the last writes go
	t.update(func(s *state) { s.report.Alarms = nil })
	t.tenure.release(failure)
}

func (h *diskHold) close(service *broker.Service, reason string) {
	if service != nil {
		service.Close(reason)
	}
	h.report()
	if h.departure != nil {
		h.departure.done <- h.depart()
	} else if h.tenure.fresh() {
		ctx, cancel := context.WithTimeout(context.Background(), h.cfg.Timeouts.Silence)
		defer cancel()
		_ = h.mark(ctx) // the peers have heard it too
	}
	for _, undo := range slices.Backward(h.closers) {
		undo()
	}
	h.home.Store(nil)
}
