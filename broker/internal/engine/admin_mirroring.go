package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/store"
)

// maxAilingShown keeps a cluster in trouble from filling the heartbeats.
const maxAilingShown = 5

// Mirroring returns the operator's operations on the mode and on mirrored queues.
func (e *Engine) Mirroring() admin.Mirroring { return operator{e} }

func (o operator) Mode(ctx context.Context) (state admin.ModeState, err error) {
	err = o.do(ctx, func() error { state = o.modeState(); return nil })
	return state, err
}

// ModeState is as of now, and may not be committed. Only home's primary knows more than the mode.
func (e *Engine) ModeState() admin.ModeState {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.modeState()
}

func (e *Engine) modeState() admin.ModeState {
	state := admin.ModeState{Mode: admin.ActivePassive, Mirrored: len(e.catalog.Mirrored), Masters: map[string]int{}}
	if e.catalog.ActiveActive {
		state.Mode = admin.ActiveActive
	}
	if e.role != leader {
		return state
	}
	for q := range e.mirrorable {
		m, mirrored := e.catalog.Mirrored[q.ID]
		switch wanted := e.wishOf(q).Mode != ""; {
		case mirrored != wanted || mirrored && (m.Stage != store.Serving || m.Wanted != "" || m.Successor != "" || q.placement.migrating):
			state.Moving++
		case mirrored && (len(m.Holders)+len(m.Waiting) != len(m.Record.InSync)):
			state.Unsynchronised++
		}
		if mirrored && m.Life != 0 {
			state.Masters[m.Record.Primary.Node]++
		} else if mirrored {
			state.Down++
			state.Ailing = append(state.Ailing, q.String()+" has no master: "+m.Reason)
		}
	}
	slices.Sort(state.Ailing)
	state.Ailing = state.Ailing[:min(len(state.Ailing), maxAilingShown)]
	return state
}

func (o operator) SetMode(ctx context.Context, mode admin.Mode, dryRun bool) (fewer []admin.FewerCopies, err error) {
	if mode != admin.ActiveActive && mode != admin.ActivePassive {
		return nil, admin.ErrInvalid.Errorf("there is no mode %.40q: use %s or %s", mode, admin.ActiveActive, admin.ActivePassive)
	}
	err = o.do(ctx, func() error {
		fewer = o.fewerCopiesIn(mode)
		if activeActive := mode == admin.ActiveActive; !dryRun && activeActive != o.catalog.ActiveActive {
			o.shareDefinitions()
			o.reconsiderAll()
			o.expectAll()
			return o.amend(store.AppendMode(o.entry[:0], activeActive))
		}
		return nil
	})
	return fewer, err
}

// expectAll gives the nodes that have had no reason to attend the time to.
func (e *Engine) expectAll() {
	e.steeredSince = e.uptime
	for _, a := range e.nodeRecords {
		a.since = e.uptime
	}
}

func (o operator) fewerCopiesIn(mode admin.Mode) []admin.FewerCopies {
	c, fewer := o.updatePlanner(), []admin.FewerCopies{}
	for _, q := range o.sortedQueues() {
		now, then := 1, 1
		if q.Lasting() {
			now, then = len(c.Home.InSync), len(c.Nodes)
		}
		if m, mirrored := o.catalog.Mirrored[q.ID]; mirrored {
			now = len(m.Record.InSync)
		}
		if wish := q.placement.wish; mode == admin.ActiveActive && wish.Mode != "" {
			then = c.Copies(wish)
		}
		if then < now {
			fewer = append(fewer, admin.FewerCopies{Vhost: q.Vhost, Queue: q.Name, Policy: q.policy.Policy, Now: now, Then: then})
		}
	}
	return fewer
}

// sortedQueues are those that are mirrored, or that a policy would mirror.
func (o operator) sortedQueues() []*liveQueue {
	return slices.SortedFunc(maps.Keys(o.mirrorable), func(a, b *liveQueue) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
}

// onVolume changes the account of a queue's volume.
func (o operator) onVolume(ctx context.Context, vhost, name string, change func(*liveQueue, *store.Mirrored) error) error {
	return o.do(ctx, func() error {
		q, err := o.findQueue(vhost, name)
		if err != nil {
			return err
		}
		m, mirrored := o.catalog.Mirrored[q.ID]
		switch wanted := o.wishOf(q).Mode != ""; {
		case mirrored && m.Stage != store.Filling:
		case wanted:
			return admin.ErrRefused.Errorf("%v is still moving to a volume of its own; try again when agentctl mode shows that it has", q)
		case !o.catalog.ActiveActive:
			return admin.ErrRefused.Errorf("no queue is mirrored by itself while the cluster is %s; see agentctl mode", admin.ActivePassive)
		default:
			return admin.ErrRefused.Errorf("%v is not mirrored, and goes wherever the active does; give it a policy with ha-mode", q)
		}
		if err := change(q, &m); err != nil {
			return err
		}
		o.amendVolume(q, m)
		return nil
	})
}

func (o operator) MoveQueue(ctx context.Context, vhost, name, node string, force bool) error {
	return o.onVolume(ctx, vhost, name, func(q *liveQueue, m *store.Mirrored) error {
		c := o.updatePlanner()
		switch n := c.Node(node); {
		case n.Node == "":
			return admin.ErrNotFound.Errorf("the cluster has no node named %.80q that holds messages", node)
		case n.Presence != plan.Up:
			return admin.ErrRefused.Errorf("%s is not up; see agentctl status", node)
		case force && m.Life != 0 && m.Record.Primary.Node != node:
			return admin.ErrRefused.Errorf("%v has a master, %s, so nothing need be lost; move it without --force", q, m.Record.Primary.Node)
		case force:
			*m = c.Force(*m, node, "an operator asked")
		case o.wishOf(q).Mode == "":
			return admin.ErrRefused.Errorf("%v is on its way back to the active", q)
		case n.Yields:
			return admin.ErrRefused.Errorf("%s is on standby or is stopping; see agentctl unstandby", node)
		case !q.placement.wish.Allows(node):
			return admin.ErrRefused.Errorf("policy '%s' does not list %s for %v; add it to ha-params", q.policy.Policy, node, q)
		case m.Life == 0 && !m.Record.InSync.Has(n.Member):
			return admin.ErrRefused.Errorf("%v has no master (%s), and %s is not in sync; bring one of those back, or accept the loss with --force", q, m.Reason, node)
		default:
			m.Wanted = node
		}
		return nil
	})
}

func (o operator) Rebalance(ctx context.Context, vhost string, dryRun bool) (moves []admin.Move, err error) {
	moves = []admin.Move{}
	err = o.do(ctx, func() error {
		if _, err := o.findVhost(vhost); vhost != "" && err != nil {
			return err
		}
		c, chosen := o.updatePlanner(), map[*liveQueue]store.Mirrored{}
		for _, anywhere := range []bool{false, true} { // first the moves that need no copy
			for _, q := range o.sortedQueues() {
				m, wish := o.catalog.Mirrored[q.ID], o.wishOf(q)
				if _, moved := chosen[q]; moved || m.Life == 0 || m.Stage != store.Serving || wish.Mode == "" || vhost != "" && q.Vhost != vhost {
					continue
				}
				if to := c.Rebalance(m, wish, anywhere); to != "" {
					c.Count(m, -1)
					m.Wanted = to
					c.Count(m, +1)
					chosen[q], moves = m, append(moves, admin.Move{Vhost: q.Vhost, Queue: q.Name, From: m.Record.Primary.Node, To: to})
				}
			}
		}
		for q, m := range chosen {
			c.Count(m, -1)
			if c.Count(o.catalog.Mirrored[q.ID], +1); !dryRun {
				o.amendVolume(q, m)
			}
		}
		return nil
	})
	return moves, err
}

func (o operator) SyncQueue(ctx context.Context, vhost, name string) error {
	return o.onVolume(ctx, vhost, name, func(_ *liveQueue, m *store.Mirrored) error { releaseMirrors(m); return nil })
}

func (o operator) CancelSyncQueue(ctx context.Context, vhost, name string) error {
	return o.onVolume(ctx, vhost, name, func(q *liveQueue, m *store.Mirrored) error {
		cancelled, possible := o.updatePlanner().CancelSync(*m, o.wishOf(q))
		if !possible {
			return admin.ErrRefused.Errorf("%v needs that copy, since it is moving, has too few or has no master; change its policy instead", q)
		}
		*m = cancelled
		return nil
	})
}
