package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// This file moves a cluster from its shared disk to the nodes' own.
//
// The active's own disk joins the shared volume's in-sync set, as any new copy would. The term then
// ends, and one swap makes that disk the only member of a record with no shared disk. Before that swap
// the shared disk has every message, and after it the active's has, so a crash at any point loses none.

// volatileRecord is the record of the volume on a shared disk, which lasts for one term.
type volatileRecord struct {
	mu     sync.Mutex
	record replicate.Record
}

// Swap implements replicate.Records.
func (v *volatileRecord) Swap(_ context.Context, old, next replicate.Record) (replicate.Record, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.record.Serial == old.Serial {
		v.record = next
	}
	return v.record, nil
}

func (v *volatileRecord) has(member replicate.Member) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.record.InSync.Has(member)
}

// departure asks a term to end, for a copy that is in sync.
type departure struct {
	local *replicate.Volume
	// claimed is set by whoever comes first: the term, to use the copy, or the command, to discard it.
	claimed atomic.Bool
	done    chan error
}

// leaveSharedDisk is called on the active, and returns once it serves from its own disk.
func (a *agent) leaveSharedDisk(ctx context.Context) (control.Failover, error) {
	h := a.shared.hold.Load()
	if !a.onSharedDisk() {
		return control.Failover{}, errNoSharedDisk
	} else if _, err := a.activeBroker(); err != nil || h == nil {
		return control.Failover{}, a.noActive()
	}
	if err := h.moveOut(ctx); err != nil {
		return control.Failover{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, a.cfg.HandoverTime())
	defer cancel()
	active, found := a.awaitActive(ctx, h.record.Epoch)
	if !found {
		return control.Failover{}, fmt.Errorf("the cluster has left the shared disk, but does not serve yet (%s): see agentctl status", a.current().report.Reason)
	}
	return control.Failover{From: a.cfg.Node, To: active.Member.Node, Epoch: active.Claims}, nil
}

func (h *diskHold) moveOut(ctx context.Context) error {
	if !h.shared.copying.TryLock() {
		return errors.New("the shared disk is being copied already; wait for that command")
	}
	defer h.shared.copying.Unlock()
	home := h.home.Load()
	if home == nil || h.life.Err() != nil { // after which the node's own volume may be the cluster's
		return h.noActive()
	}
	local, err := h.openEmptyCopy(home)
	if err != nil {
		return err
	}
	leaving := &departure{local: local, done: make(chan error, 1)}
	err = h.copyAndDepart(ctx, home, leaving)
	if !leaving.claimed.CompareAndSwap(false, true) {
		if err != nil {
			return err
		}
		return <-leaving.done
	}
	_ = local.Close()
	_ = h.dir.EmptyVolume() // the next try empties it too
	return fmt.Errorf("the cluster stays on the shared disk: %w", err)
}

func (h *diskHold) openEmptyCopy(home *replicate.Volume) (*replicate.Volume, error) {
	if err := h.dir.EmptyVolume(); err != nil {
		return nil, err
	}
	cfg := h.volumeConfig(h.dir.Identity(), h.dir.Volume())
	cfg.ReserveBytes = h.alarms.ReserveBytes()
	local, err := replicate.Open(cfg)
	if need := uint64(home.Bytes(home.Base().First)) + etcdRoomBytes + restoreSlackBytes; err == nil && !h.dir.HasRoom(need) {
		_ = local.Close()
		return nil, fmt.Errorf("the messages need %s free on each node, which %s lacks in %s; make room there", humanize.IBytes(need), h.cfg.Node, h.cfg.DataDir)
	}
	return local, err
}

// copyAndDepart returns nil once the term has claimed the copy.
func (h *diskHold) copyAndDepart(ctx context.Context, home *replicate.Volume, leaving *departure) error {
	self := h.current().report.Member
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	near, far := net.Pipe()
	defer background(
		func(linked context.Context) { giveUp(home.Link(linked, self, near)) },
		func(linked context.Context) { giveUp(leaving.local.Link(linked, sharedMember, far)) },
	)()
	h.Log.Info("copying the shared disk to this node's own, at an operator's command")
	if !h.await(ctx, func(gossip.View) bool { return h.volumeRecord.has(self) || h.life.Err() != nil }) {
		return fmt.Errorf("the copy has failed: %w", context.Cause(ctx))
	}
	select {
	case h.departures <- leaving:
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-h.life.Done():
		return context.Cause(h.life)
	}
	<-h.life.Done() // the link is needed until the last block
	if !leaving.claimed.Load() {
		return errors.New("the broker has not stopped; see agentctl status")
	}
	return nil
}

// depart is called once the epoch has ended, so nothing more can commit.
func (h *diskHold) depart() error {
	if !h.departure.claimed.CompareAndSwap(false, true) {
		return nil // and nobody waits for the answer
	}
	self, local := h.current().report, h.departure.local
	// Committed, unlike the end, is synced on every member.
	complete := h.volumeRecord.has(self.Member) && local.Err() == nil && local.Status().End >= h.progress()
	if err := errors.Join(local.Close(), h.dir.UseDisk()); err != nil || !complete {
		return errors.Join(fmt.Errorf("the cluster stays on the shared disk, since the disk of %s did not keep up; try again", h.cfg.Node), err)
	}
	err := h.lockAndAmend(context.Background(), func(record *replicate.Record) {
		record.InSync, record.MinCopies, record.Shared = replicate.Set{self.Member}, 1, replicate.SharedDisk{}
	})
	if err != nil && h.onSharedDisk() {
		return fmt.Errorf("%w; the change may still take effect, so see agentctl status", err)
	}
	// By rule 9 a new etcd goes by the disks, and must not send the cluster back.
	return errors.Join(h.dir.KeepRecord(self.Charter, h.current().report.Record), h.layout.MarkLeft(h.record.Epoch))
}
