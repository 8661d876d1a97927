package engine

import (
	"context"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// This file makes a change that was answered on one node hold on all. Before a
// follower acts on what a client has sent, it asks home's primary where the
// definitions end, and waits until it has learnt so far. One question serves
// every frame that had arrived by the time it was asked.

// followerState is the part of a front that keeps up with home.
type followerState struct {
	// learnt is the last block of home that the topology has.
	learnt   uint64
	learning broadcast
	// These count questions. The one that is wanted has yet to be asked when it is wanted.
	wanted, asked, answered uint64
	wanting, refreshed      broadcast
	// deletions counts the queues that this engine has deleted, and reported those that home has too.
	deletions, reported uint64
}

// Position is where home's log stands.
type Position struct {
	// DefinedAt is a committed block after which no definition has changed.
	DefinedAt uint64
	// ForcedAt is from its record.
	ForcedAt uint64
}

// attend keeps a stream to home's primary open from now on.
func (e *Engine) attend() {
	if !e.attending && e.phase != stopped {
		e.attending = true
		e.caller.Aim(e.homeSite())
		e.pumps.Go(func() { e.caller.Run(e.life) })
	}
}

// callHome lets go of the lock until home's primary has answered.
func callHome[Reply any](ctx context.Context, e *Engine, method string, args any) (reply Reply, err error) {
	e.attend()
	e.unlocked(func() {
		ctx, cancel := e.whileAlive(ctx)
		defer cancel()
		reply, err = peer.Call[Reply](ctx, &e.caller, method, args)
	})
	return reply, err
}

func (e *Engine) awaitLearning(ctx context.Context, at Position) error {
	return e.awaitOn(ctx, &e.learning, func() bool { return e.learnt >= at.DefinedAt || e.role == leader })
}

// Sync returns once this engine has all that home had committed at the call.
func (e *Engine) Sync(ctx context.Context) (Position, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.sync(ctx)
}

func (e *Engine) sync(ctx context.Context) (Position, error) {
	if e.role == leader {
		return e.position(ctx)
	}
	at, err := callHome[Position](ctx, e, "Position", struct{}{})
	if err == nil {
		err = e.awaitLearning(ctx, at)
	}
	return at, err
}

// position waits until all so far is committed, and this node has shown that it was still home's primary.
func (e *Engine) position(ctx context.Context) (Position, error) {
	err := e.commitOn(ctx, e.home)
	return Position{DefinedAt: e.home.Store.DefinedAt(), ForcedAt: e.planner.Home.ForcedAt}, err
}

func (e *Engine) answerRefreshes() (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for err == nil {
		if err = e.awaitOn(e.life, &e.wanting, func() bool { return e.wanted > e.asked }); err != nil {
			break
		}
		e.asked++
		if _, err = e.sync(e.life); err == nil {
			e.answered = e.asked
			e.refreshed.notify()
		}
	}
	return err
}

// refresh is sync for many callers at once. If it is lenient, it does without in a minority, and reports that.
func (e *Engine) refresh(ctx context.Context, lenient bool) (waived bool, err error) {
	if e.role != follower {
		return false, nil
	}
	e.wanted = e.asked + 1
	e.wanting.notify()
	wanted := e.wanted
	err = e.awaitOn(ctx, &e.refreshed, func() bool {
		return e.answered >= wanted || e.role == leader || lenient && e.view.Isolated && e.learnt > 0
	})
	return e.answered < wanted && e.role == follower, err
}

// Refresh must come before a login.
func (e *Engine) Refresh(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, err := e.refresh(ctx, true)
	return err
}

// refresh is interrupted only when the connection is ending, and nothing more will be confirmed.
func (s *Session) refresh(ctx context.Context) {
	waived, err := s.engine.refresh(ctx, true)
	s.stale, s.provisional, s.interrupted = false, waived && err == nil, s.interrupted || err != nil
}

func readsDefinitions(m wire.Method) bool {
	switch m.(type) {
	case *wire.ChannelOpen, *wire.BasicPublish, *wire.BasicGet, *wire.BasicConsume,
		*wire.QueueDeclare, *wire.QueueDelete, *wire.QueuePurge, *wire.QueueBind, *wire.QueueUnbind,
		*wire.ExchangeDeclare, *wire.ExchangeDelete, *wire.ExchangeBind, *wire.ExchangeUnbind:
		return true
	}
	return false
}

// interruption ends a connection whose method could not be seen through.
func interruption(err error) *wire.Exception {
	if err == nil {
		return nil
	}
	return wire.Errorf(wire.ConnectionForced, "%v", err)
}
