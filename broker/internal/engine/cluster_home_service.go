package engine

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// This file is what home's primary does for the nodes. Each call is answered once its outcome is committed.

// nodeRecord is what it knows of a node from that node's own stream.
type nodeRecord struct {
	life store.Life
	disk string
	// present is nil since a time, while the node has no stream open.
	present *homeService
	since   time.Duration
	leaving bool
}

// homeService serves one stream. Its exported methods are the calls.
type homeService struct {
	engine *Engine
	from   store.Host
	open   context.Context
	hangUp context.CancelFunc
}

// ServeHomeCalls serves a node's calls until its stream or the engine ends.
func (e *Engine) ServeHomeCalls(conn net.Conn, g peer.Greeting) {
	a := &homeService{engine: e, from: g.From}
	a.open, a.hangUp = context.WithCancel(e.life)
	defer a.hangUp()
	context.AfterFunc(a.open, func() { _ = conn.Close() })
	if !a.enter(g.Disk) {
		return
	}
	peer.Serve(conn, a, a.hangUp)

	e.mu.Lock()
	defer e.mu.Unlock()
	if own := e.nodeRecords[a.from.Node]; own.present == a && e.phase == serving {
		e.tick()
		own.present, own.since = nil, e.uptime
		e.reconsiderAll()
	}
}

func (a *homeService) enter(disk string) bool {
	e := a.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase != serving {
		return false
	}
	now := &nodeRecord{life: a.from.Life, disk: disk, present: a}
	if before := e.nodeRecords[a.from.Node]; before != nil {
		if now.leaving = before.leaving && before.life == now.life; before.present != nil {
			before.present.hangUp()
		}
	}
	if e.nodeRecords[a.from.Node] = now; a.from != e.self {
		e.shareDefinitions()
	}
	e.reconsiderAll()
	e.flush()
	return true
}

func (a *homeService) change(at *Position, change func(*Engine)) (err error) {
	e := a.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase != serving {
		return errNotServing
	}
	change(e)
	*at, err = e.position(a.open)
	return err
}

// Position changes nothing.
func (a *homeService) Position(_ struct{}, at *Position) error { return a.change(at, func(*Engine) {}) }

// Term names one epoch of a queue's volume.
type Term struct {
	Queue  store.QueueID
	Volume store.VolumeID
	Epoch  uint64
}

// TermOf returns a volume's present one.
func TermOf(m store.Mirrored) Term { return Term{m.Queue, m.Volume, m.Record.Epoch} }

// during changes a volume's account, unless its term is over.
func (a *homeService) during(term Term, at *Position, change func(*store.Mirrored)) error {
	return a.change(at, func(e *Engine) {
		if m := e.catalog.Mirrored[term.Queue]; TermOf(m) == term {
			change(&m)
			e.amendVolume(e.queues[term.Queue], m)
		}
	})
}

// Swap is a master's change to its in-sync set.
type Swap struct {
	Term
	Old, Next replicate.Record
}

// Swap answers with the record as it then is. For a volume that is gone, that is one of a later epoch.
func (a *homeService) Swap(s Swap, current *replicate.Record) error {
	return a.change(&Position{}, func(e *Engine) {
		m := e.catalog.Mirrored[s.Queue]
		if m.Volume != s.Volume {
			*current = replicate.Record{Serial: s.Next.Serial, Epoch: s.Epoch + 1}
			return
		}
		e.amendVolume(e.queues[s.Queue], plan.Swapped(m, s.Old, s.Next))
		*current = e.catalog.Mirrored[s.Queue].Record
	})
}

// Found notes that a volume which might have been blank has its first entries.
func (a *homeService) Found(term Term, at *Position) error {
	return a.during(term, at, func(m *store.Mirrored) {
		if m.Stage == store.Founding {
			m.Stage = store.Serving
		}
	})
}

// Release lets the mirrors that wait begin their copies.
func (a *homeService) Release(term Term, at *Position) error {
	return a.during(term, at, releaseMirrors)
}

func releaseMirrors(m *store.Mirrored) {
	m.Holders, m.Waiting, m.Cancelled = slices.Concat(m.Holders, m.Waiting), nil, false
}

// Resignation ends a term.
type Resignation struct {
	Term
	// Promised is the highest epoch that the master's copy has met. Failed asks for another node to follow.
	Promised uint64
	Failed   bool
}

// Resign leaves the post for the planner to fill.
func (a *homeService) Resign(r Resignation, at *Position) error {
	return a.change(at, func(e *Engine) {
		m, q := e.catalog.Mirrored[r.Queue], e.queues[r.Queue]
		switch {
		case TermOf(m) != r.Term:
			return
		case m.Stage == store.Filling:
			q.placement.restUntil = e.uptime + moveRest
			e.unmirror(q)
			return
		case r.Promised > m.Record.Epoch: // home has lost records to damage
			m.Record.Serial, m.Record.Epoch = m.Record.Serial+1, r.Promised
		}
		c := e.updatePlanner()
		e.noteUnderway(q, false)
		e.steerVolume(c, q, c.Resigned(m, r.Failed))
	})
}

// Leave has the node's masters handed over, and counts those that still can be.
func (a *homeService) Leave(_ struct{}, movable *int) error {
	return a.change(&Position{}, func(e *Engine) {
		if own := e.nodeRecords[a.from.Node]; !own.leaving {
			own.leaving, e.allDue = true, true
			e.steerDue()
		}
		for _, m := range e.catalog.Mirrored {
			if m.Life == a.from.Life && (m.Successor != "" || m.Wanted != "") {
				*movable++
			}
		}
	})
}
