package agent

import (
	"context"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file is how a goroutine waits for the view of the cluster to change.

// await checks the view after each change, and at each heartbeat for what time alone
// changes. It reports whether the condition came true before ctx ended.
func (a *agent) await(ctx context.Context, condition func(gossip.View) bool) bool {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		changed := a.changes.next()
		if condition(a.view()) {
			return true
		}
		timer.Reset(untilTick(a.cfg.Timeouts.Heartbeat))
		select {
		case <-changed:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return false
}

// watch is like await, but goes on until ctx ends. Each look says how long the next may wait if nothing changes.
func (a *agent) watch(ctx context.Context, look func(gossip.View) time.Duration) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		changed := a.changes.next()
		timer.Reset(untilTick(look(a.view())))
		select {
		case <-changed:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
}

// awaitChange is await for a condition that time alone never makes true.
func (a *agent) awaitChange(ctx context.Context, condition func() bool) bool {
	for ctx.Err() == nil {
		changed := a.changes.next()
		if condition() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// changeSignal wakes everyone who waits for the view to change.
type changeSignal struct {
	mu     sync.Mutex
	signal chan struct{}
}

func (c *changeSignal) next() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.signal == nil {
		c.signal = make(chan struct{})
	}
	return c.signal
}

func (c *changeSignal) announce() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.signal != nil {
		close(c.signal)
		c.signal = nil
	}
}
