package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/backup"
	"github.com/warrenmq/warren/broker/internal/store"
)

// This file takes snapshots of all volumes that agree with each other. Only a move
// and a courier take a message from one volume to another. So the couriers are halted
// everywhere, and home's snapshot is taken at a moment when each master that it names
// has halted its own. Those same masters then take theirs, and the couriers go on.
// A letter that is in both its transit queue and its target has a receipt there.

const (
	// backupPatience is how long a backup waits for masters and spools, and for any one answer.
	backupPatience = 5 * time.Second
	backupRetry    = 100 * time.Millisecond
	// backupRounds is how often one try catches up with volumes that are new or have a new master.
	backupRounds = 16
	// backupCalls is how many masters are asked at once.
	backupCalls = 64
)

var (
	errDown   = errors.New("it has no master")
	errVacant = errors.New("it is between masters")
)

// backupAttempt is one try at those snapshots.
type backupAttempt struct {
	engine *Engine
	admin.BackupOptions
	// last is set once patience has run out.
	last  bool
	parts map[store.QueueID]*backupPart
}

// snapshotVolumes returns a source that lasts until ctx ends.
func (e *Engine) snapshotVolumes(ctx context.Context, header backup.Header, options admin.BackupOptions) (*backup.Source, error) {
	for began := time.Now(); ; pause(ctx, backupRetry) {
		c := backupAttempt{engine: e, BackupOptions: options, last: time.Since(began) > backupPatience, parts: map[store.QueueID]*backupPart{}}
		try, abandon := context.WithCancel(ctx)
		source, err := c.take(try, header)
		if err == nil {
			context.AfterFunc(ctx, abandon)
			return source, nil
		}
		if abandon(); c.last || ctx.Err() != nil || errors.Is(err, errNotServing) {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
	}
}

func (c *backupAttempt) take(ctx context.Context, header backup.Header) (source *backup.Source, err error) {
	defer c.engine.haltCouriers()()
	for round := 0; source == nil; round++ {
		if round == backupRounds {
			return nil, admin.ErrRefused.Errorf("mirrored queues are changing masters too often for a backup; try again when agentctl mode shows that they have settled")
		}
		var fresh []*backupPart
		if source, fresh, err = c.survey(ctx, header); err == nil {
			err = c.each(fresh, func(p *backupPart) error { return p.open(ctx, c.engine) })
		}
		if err != nil {
			return nil, err
		}
	}
	if len(c.parts) == 0 {
		return source, nil
	}
	parts := c.sorted()
	if err := c.each(parts, (*backupPart).snapshot); err != nil {
		return nil, err
	}
	// A successor on home could have made volumes that this node knows nothing of.
	patient, cancel := context.WithTimeout(ctx, backupPatience)
	defer cancel()
	if err := c.engine.confirmIfAble(patient); err != nil {
		return nil, err
	}
	if err := c.each(parts, (*backupPart).release); err != nil {
		return nil, err
	}
	for _, p := range parts {
		if p.err != nil {
			source.Skipped = append(source.Skipped, p.id)
		} else {
			source.Parts = append(source.Parts, backup.Part{Queue: p.id, Reader: p.reader, Resume: p.signal})
		}
	}
	return source, nil
}

func (c *backupAttempt) sorted() []*backupPart {
	return slices.SortedFunc(maps.Values(c.parts), func(a, b *backupPart) int { return cmp.Compare(a.id, b.id) })
}

// survey returns the parts that have yet to be opened, or if there are none, home's snapshot.
func (c *backupAttempt) survey(ctx context.Context, header backup.Header) (source *backup.Source, fresh []*backupPart, err error) {
	e, known := c.engine, c.parts
	e.mu.Lock()
	defer e.mu.Unlock()
	c.parts = map[store.QueueID]*backupPart{}
	for id, m := range e.home.Store.Mirrored {
		q := e.home.Store.Queues[id]
		if m.Stage == store.Filling || q == nil || !q.Lasting() {
			continue
		}
		site := masterSite(m)
		if p := known[id]; p != nil && p.site == site {
			c.parts[id] = p
			delete(known, id)
			continue
		}
		p := &backupPart{id: id, name: (&vhost{name: q.Vhost}).describe("queue", q.Name), site: site, hangUp: func() {}}
		if m.Down {
			p.err = fmt.Errorf("%w: %s", errDown, m.Reason)
		} else if site.Vacant() {
			p.err = fmt.Errorf("%w: %s", errVacant, m.Reason)
		}
		c.parts[id], fresh = p, append(fresh, p)
	}
	for _, outdated := range known {
		outdated.hangUp()
	}
	if len(fresh) == 0 {
		source, err = e.holdSnapshot(ctx, header)
	}
	return source, fresh, err
}

// each takes one step with the parts that have not failed, unless one has that cannot be done without.
func (c *backupAttempt) each(parts []*backupPart, step func(*backupPart) error) error {
	if err := c.judge(); err != nil || len(parts) == 0 {
		return err
	}
	var calls errgroup.Group
	var silent sync.Map // of nodes, so that each is waited for only once
	calls.SetLimit(backupCalls)
	for _, p := range parts {
		if p.err != nil {
			continue
		}
		calls.Go(func() error {
			if _, futile := silent.Load(p.site.Node); futile {
				p.fail(errSilent)
			} else if err := step(p); err != nil {
				if p.fail(err); errors.Is(err, errSilent) {
					silent.Store(p.site.Node, nil)
				}
			}
			return nil
		})
	}
	return cmp.Or(calls.Wait(), c.judge())
}

// judge gives up all patience for a queue that home has given up on.
func (c *backupAttempt) judge() error {
	failed := slices.DeleteFunc(c.sorted(), func(p *backupPart) bool { return p.err == nil || c.SkipDown && (c.last || errors.Is(p.err, errDown)) })
	if len(failed) == 0 {
		return nil
	}
	if i := slices.IndexFunc(failed, func(p *backupPart) bool { return errors.Is(p.err, errDown) }); i >= 0 {
		c.last, failed[0] = true, failed[i]
	}
	others := ""
	if len(failed) > 1 {
		others = fmt.Sprintf(", nor can %d more", len(failed)-1)
	}
	return admin.ErrRefused.Errorf("%s cannot be backed up (%v)%s; see agentctl status, or go on without those messages by --skip-down", failed[0].name, failed[0].err, others)
}

// haltCouriers keeps each message in transit on its volume until release is called.
func (e *Engine) haltCouriers() (release func()) {
	change := func(by int) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.transits.halts += by
		e.notify()
	}
	change(+1)
	return sync.OnceFunc(func() { change(-1) })
}

func (e *Engine) awaitCouriersFree() error {
	return e.await(e.life, func() bool { return e.transits.halts == 0 })
}
