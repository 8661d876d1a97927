package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// This file is for whoever keeps the node's copies of mirrored queues.

// Duty is a volume of which this node is to keep a copy.
type Duty struct {
	store.Mirrored
	Definition store.QueueDefinition
	// BatchMessages is ha-sync-batch-size, or zero.
	BatchMessages int
}

// Duties returns them as home has committed them, and the count of changes so far.
// It first waits until that is no longer seen, unless that is nil.
func (e *Engine) Duties(ctx context.Context, seen *uint64) (duties []Duty, changes uint64, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.awaitOn(ctx, &e.replaced, func() bool { return seen == nil || e.siteChanges() != *seen }); err != nil {
		return nil, 0, err
	}
	duties = make([]Duty, 0, len(e.committed().Mirrored))
	for id, m := range e.committed().Mirrored {
		member := slices.ContainsFunc(m.Record.InSync, func(member replicate.Member) bool { return member.Node == e.self.Node })
		if !member && !slices.Contains(m.Holders, e.self.Node) {
			continue
		}
		duty := Duty{Mirrored: m}
		if q := e.queues[id]; q != nil {
			duty.Definition, duty.BatchMessages = q.QueueDefinition, q.placement.wish.BatchMessages
		}
		duties = append(duties, duty)
	}
	return duties, e.siteChanges(), nil
}

// ForcedAt returns the last forced epoch of each volume that has had one.
func (e *Engine) ForcedAt() map[store.VolumeID]uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.committed().Forced)
}

// Swap is [replicate.Records] for a queue's volume.
func (e *Engine) Swap(ctx context.Context, s Swap) (replicate.Record, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return callHome[replicate.Record](ctx, e, "Swap", s)
}

// ReportFounding returns once home knows that a volume is no longer blank.
func (e *Engine) ReportFounding(ctx context.Context, term Term) error {
	return e.tellHome(ctx, "Found", term)
}

// ReleaseMirrors has those that wait begin their copies.
func (e *Engine) ReleaseMirrors(ctx context.Context, term Term) error {
	return e.tellHome(ctx, "Release", term)
}

// Resign returns once home knows that a term is over.
func (e *Engine) Resign(ctx context.Context, r Resignation) error {
	return e.tellHome(ctx, "Resign", r)
}

// Leave has this node's masters handed over, and returns how many have yet to be that can.
func (e *Engine) Leave(ctx context.Context) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return callHome[int](ctx, e, "Leave", struct{}{})
}

// MeanMessageBytes is the size of a master's messages, or zero if it has none.
func (e *Engine) MeanMessageBytes() int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, q := range e.queues {
		if messages := q.held(); messages > 0 {
			return e.home.Store.LiveBytes() / int64(messages)
		}
	}
	return 0
}
