package agent

import (
	"context"
	"fmt"

	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file arms and feeds the active's watchdog.

func (n *tenure) armWatchdog() error {
	if n.managed.watchdog == nil {
		return nil
	}
	if err := n.managed.watchdog.Arm(); err != nil {
		return fmt.Errorf("the watchdog cannot be armed: %w", err)
	}
	n.watched = true
	return nil
}

// alignWatchdog has the watchdog rest during maintenance. The entry stops promising it before
// it is disarmed, and promises it again only after it is armed.
func (n *tenure) alignWatchdog(ctx context.Context, view gossip.View, entry etcd.Holder) {
	if n.managed.watchdog == nil {
		return
	}
	if !view.InMaintenance() {
		if err := n.armWatchdog(); err != nil {
			n.monitorFailed(err)
		} else if entry.GoneAfter == 0 {
			entry.GoneAfter = n.goneAfter()
			_, _ = n.etcd.List(ctx, entry) // the next turn tries again
		}
		return
	}
	if !n.watched {
		return
	}
	// Only a new revision rules out a promise that timed out, and has yet to land.
	entry.GoneAfter = 0
	after, err := n.etcd.List(ctx, entry)
	if stored := after.Holder(entry.Node); err == nil && stored.Revision > entry.Revision && stored.GoneAfter == 0 {
		n.watched = n.managed.watchdog.Disarm() != nil
	}
}

func (n *tenure) keepFeeding(ctx context.Context) {
	if n.managed.watchdog == nil {
		return
	}
	every(ctx, n.renewalInterval(), func() {
		if n.fresh() {
			n.feedWatchdog()
		}
	})
}

func (a *agent) feedWatchdog() {
	if err := a.managed.watchdog.Feed(); err != nil {
		a.Log.Error("cannot feed the watchdog", "error", err)
	}
}

// feedWithoutResources is the watchdog's job where no resources are managed: to reset
// an active whose daemon hangs. Nothing waits for that, so nothing depends on it.
func (t *term) feedWithoutResources(ctx context.Context) {
	watchdog := t.managed.watchdog
	if watchdog == nil {
		return
	}
	every(ctx, t.renewalInterval(), func() {
		if t.view().InMaintenance() {
			_ = watchdog.Disarm() // the checks report a watchdog that does not work
		} else if watchdog.Arm() == nil {
			t.feedWatchdog()
		}
	})
	if err := watchdog.Disarm(); err != nil {
		t.Log.Error("cannot stop the watchdog", "error", err)
	}
}
