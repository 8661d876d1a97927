package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/internal/probe"
)

// This file tries the broker, the links and the ping targets. watchDisk tries the disk.

func (a *agent) linkTrouble() string {
	if err := a.floating.checkLinks(); err != nil {
		return fmt.Sprintf("clients cannot reach the floating addresses on %s: %v", a.cfg.Node, err)
	}
	return ""
}

// watchPingTargets reports each round as it was. It is the active that waits to see whether that lasts.
func (a *agent) watchPingTargets(ctx context.Context) {
	targets := a.cfg.Service.PingTargets
	if len(targets) == 0 {
		return
	}
	every(ctx, housekeepingInterval, func() {
		round, cancel := context.WithTimeout(ctx, housekeepingInterval)
		defer cancel()
		if reached := probe.Reaches(round, targets); ctx.Err() == nil {
			a.update(func(s *state) { s.report.Unreached = !reached })
		}
	})
}

// unresponsiveError is the failure of a broker that cannot be counted on to drain.
type unresponsiveError struct{ error }

// watchBroker tries one of the listeners in each round, and stays with one that fails.
func (t *term) watchBroker(ctx context.Context) {
	for turn, listeners := 0, t.ports.listeners; len(listeners) > 0; {
		if pause(ctx, t.cfg.Service.MonitorInterval); ctx.Err() != nil {
			return
		}
		listener := listeners[turn%len(listeners)]
		port := probe.Port{Address: listener.Addr().(*net.TCPAddr), Secure: listener.secure}
		err := t.tryPort(ctx, port)
		if err != nil { // a process that was paused, or starved, deserves a second try
			err = t.tryPort(ctx, port)
		}
		if err == nil {
			turn++
		} else if ctx.Err() == nil {
			t.monitorFailed(unresponsiveError{fmt.Errorf("the broker failed its monitor on port %d: %w", port.Address.Port, err)})
		}
	}
}

// tryPort returns nil too if the broker had an excuse at any time during the try.
func (t *term) tryPort(ctx context.Context, port probe.Port) error {
	timeout := t.cfg.MonitorTimeout()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if t.excused() {
		return nil
	}
	alarmed := t.service.Alarmed()
	outcome := make(chan error, 1)
	var trying sync.WaitGroup
	trying.Go(func() { outcome <- t.monitor.RoundTrip(ctx, port, !alarmed) })

	glance := time.NewTicker(t.cfg.Timeouts.Heartbeat)
	defer glance.Stop()
	for {
		var err error
		select {
		case err = <-outcome:
			if err == nil {
				return nil
			}
		case <-glance.C:
		}
		switch excused := t.excused() || !alarmed && t.service.Alarmed(); {
		case excused && err == nil:
			cancel()
			trying.Wait()
			return nil
		case excused:
			return nil
		case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
			return fmt.Errorf("no answer within %s", timeout)
		case err != nil:
			return err
		}
	}
}

// excused reports whether the broker waits for something that a restart would not mend.
func (t *term) excused() bool {
	status := t.volumeStatus()
	return status.Waiting != "" || status.Short || !t.confirmed() || t.current().diskTrouble() != nil ||
		t.asActive.Load().restoring.Load() || t.service.Crowded()
}
