package agent

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file tells systemd how the node is doing.

const (
	// A role's loop is stuck once a turn is this late, on top of the node's own time-outs.
	turnGrace = 5 * time.Second
	// The work between two roles may open a large volume, or stop and start the resources.
	changeGrace = 5 * time.Minute
	// stopGrace is on top of the two handovers of a stop: of the masters, and of the service.
	stopGrace      = 30 * time.Second
	notifyInterval = time.Second
)

// liveness knows by when the goroutine that takes the node from role to role must next be heard of.
type liveness struct{ due atomic.Pointer[time.Time] }

func (l *liveness) expectWithin(wait time.Duration) { l.due.Store(new(time.Now().Add(wait))) }
func (l *liveness) alive() bool                     { return time.Now().Before(*l.due.Load()) }

func (a *agent) loopTurned() {
	a.liveness.expectWithin(turnGrace + a.cfg.Timeouts.Lease + a.cfg.Timeouts.Silence)
}

func (a *agent) loopLeft() { a.liveness.expectWithin(changeGrace + a.cfg.HandoverTime()) }

// roleLoop is await for the loop of a role.
func (a *agent) roleLoop(ctx context.Context, condition func(gossip.View) bool) bool {
	defer a.loopLeft()
	return a.await(ctx, func(view gossip.View) bool {
		a.loopTurned()
		return condition(view)
	})
}

func (a *agent) idle(ctx context.Context) { a.roleLoop(ctx, func(gossip.View) bool { return false }) }

// keepSystemdInformed does not wait for a quorum to say "ready", since the first node to start has none.
func (a *agent) keepSystemdInformed(ctx context.Context) {
	if listening, _ := daemon.SdNotify(false, daemon.SdNotifyReady); !listening {
		return
	}
	interval := notifyInterval
	if watchdog, _ := daemon.SdWatchdogEnabled(false); watchdog > 0 {
		interval = min(interval, watchdog/4)
	}
	var toldOfStop bool
	every(ctx, interval, func() {
		own := a.current().report
		if own.DiskTrouble != "" { // a restart would not mend that, and would end the node's vote
			a.loopLeft()
		}
		lines := []string{fmt.Sprintf("STATUS=%s: %s", own.Role, strings.Join(strings.Fields(own.Reason), " "))}
		if a.liveness.alive() {
			lines = append(lines, daemon.SdNotifyWatchdog)
		}
		if a.isStopping() && !toldOfStop {
			longest := 2*a.cfg.HandoverTime() + stopGrace
			lines, toldOfStop = append(lines, daemon.SdNotifyStopping, fmt.Sprint("EXTEND_TIMEOUT_USEC=", longest.Microseconds())), true
		}
		_, _ = daemon.SdNotify(false, strings.Join(lines, "\n")) // the next one follows soon
	})
}
