package agent

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/replicate"
	"github.com/warrenmq/warren/replicate/shareddisk"
)

// This file keeps the record of a cluster on a shared disk true: how far the disk has come, and who may take it over.

// markInterval is how often the record is told how far the shared disk has come.
const markInterval = 30 * time.Second

func (h *diskHold) tendRecord(ctx context.Context) {
	markedAt := time.Now()
	every(ctx, h.lookInterval(), func() {
		_ = h.reviewSet(ctx) // the next turn tries again
		if time.Since(markedAt) >= markInterval && h.mark(ctx) == nil {
			markedAt = time.Now()
		}
	})
}

func (h *diskHold) mark(ctx context.Context) error {
	h.amending.Lock()
	defer h.amending.Unlock()
	reached := replicate.SharedDisk{Kind: h.record.Shared.Kind, Epoch: h.record.Epoch, Block: h.progress()}
	if reached.Block == 0 || reached == h.current().report.Record.Shared {
		return nil
	}
	return h.amend(ctx, func(record *replicate.Record) { record.Shared = reached })
}

// skipEpochs is for a revived node that was away for the last takeovers, which it could not learn before it had
// the disk. It wins the epoch after the last that the disk has met, and returns why this term must end.
func (h *diskHold) skipEpochs(met uint64) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(h.life), h.cfg.Timeouts.Lease) // the swap itself ends the term
	defer cancel()
	old := h.current().report.Record // since the set may have changed in this term
	if old.Epoch != h.record.Epoch {
		return fmt.Errorf("epoch %d on the shared disk is over", h.record.Epoch)
	}
	last := old
	last.Epoch = met
	holders := h.holdersAfter(last)
	holders[0].GoneAfter = 0 // the disk is mounted, and maintenance may have disarmed the watchdog
	askedAt := time.Now()
	snapshot, err := h.etcd.TakeOver(ctx, old, last.Forced(h.record.Primary), h.cfg.Timeouts.Lease, holders...)
	if err != nil {
		return fmt.Errorf("the shared disk has met epoch %d, and etcd has not given a later one: %w", met, err)
	}
	h.sawEtcd(snapshot, askedAt)
	return fmt.Errorf("the shared disk has met epoch %d, so the revived cluster goes on from there", met)
}

// reviewSet lets in a DRBD peer that was current at the look. If it has been lost
// since, DRBD holds all writes back until dropPeers has had its turn.
func (h *diskHold) reviewSet(ctx context.Context) error {
	h.amending.Lock()
	defer h.amending.Unlock()
	replica, err := h.lookAndThaw(ctx)
	if err != nil {
		return err
	}
	view := h.view()
	set := election.SharedSet(view, replica.Current)
	if ctx.Err() != nil || slices.Equal(set, view.Self.Record.InSync) {
		return ctx.Err()
	}
	return h.amend(ctx, func(record *replicate.Record) { record.InSync = set })
}

// lookAndThaw is called with amending held. DRBD runs its handler once for each loss of a peer, and stays frozen if that fails.
func (h *diskHold) lookAndThaw(ctx context.Context) (replica shareddisk.Replica, err error) {
	if h.record.Shared.Kind != replicate.DRBD {
		return replica, nil
	}
	if replica, _ = h.lookAtDisk(ctx); !replica.Frozen || replica.Detached { // status shows an error
		return replica, nil
	}
	if err = h.amend(ctx, dropPeers); err == nil {
		h.Log.Warn("letting DRBD go on without its peer, which its fence-peer handler has not done")
		err = h.shared.disk.Thaw(ctx)
	}
	return shareddisk.Replica{}, err
}

// dropPeers is a swap even if the set is the primary already, which rules out a late swap that lets a peer in.
func dropPeers(record *replicate.Record) { record.InSync = replicate.Set{record.Primary} }

// lockAndAmend takes amending.
func (h *diskHold) lockAndAmend(ctx context.Context, change func(*replicate.Record)) error {
	h.amending.Lock()
	defer h.amending.Unlock()
	return h.amend(ctx, change)
}

// amend is called with amending held. It tries for a lease, and after an error the change may still land.
func (h *diskHold) amend(ctx context.Context, change func(*replicate.Record)) error {
	ctx, cancel := context.WithTimeout(ctx, h.cfg.Timeouts.Lease)
	defer cancel()
	for {
		self := h.current().report
		old, next := self.Record, self.Record
		if old.Epoch != h.record.Epoch || !old.OnSharedDisk() {
			return fmt.Errorf("epoch %d on the shared disk is over", h.record.Epoch)
		}
		next.Serial++
		change(&next)
		client := h.managed.etcd.Load() // since the term may be over
		if client == nil {
			return errors.New("this node has left its cluster's etcd")
		}
		stored, err := client.Swap(ctx, old, next)
		if err == nil {
			if h.learnRecord(self.Charter, stored); reflect.DeepEqual(stored, next) {
				if !slices.Equal(old.InSync, next.InSync) {
					h.Log.Info("the in-sync set is now " + next.InSync.String())
				}
				return nil
			}
			err = errPlanChanged
		}
		if pause(ctx, h.cfg.Timeouts.Heartbeat); ctx.Err() != nil {
			return fmt.Errorf("etcd has not changed the record: %w", err)
		}
	}
}

// fenceDRBDPeer is rule 4 for DRBD, which holds every write back until this has returned.
func (a *agent) fenceDRBDPeer(ctx context.Context, resource string) error {
	h := a.shared.hold.Load()
	switch {
	case resource == "" || resource != a.cfg.SharedDisk.DRBD:
		return fmt.Errorf("%.80q is not the DRBD resource of %s", resource, a.cfg.Node)
	case h == nil:
		return fmt.Errorf("%s does not hold the shared disk, so its DRBD must not go on alone", a.cfg.Node)
	}
	for {
		if err := h.lockAndAmend(ctx, dropPeers); err == nil || ctx.Err() != nil || h.life.Err() != nil {
			return err
		}
		pause(ctx, a.cfg.Timeouts.Heartbeat)
	}
}
