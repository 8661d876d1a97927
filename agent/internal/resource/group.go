// Package resource starts, watches and stops what follows the active: systemd
// units and OCF resource agents. Whether this node may run them is not its concern.
package resource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
)

// driver is one kind of resource. Each call returns once ctx has ended.
type driver interface {
	// installed says what this host lacks to manage the resource at all.
	installed(ctx context.Context) error
	start(ctx context.Context) error
	// stop returns nil only if nothing of the resource is left running.
	stop(ctx context.Context) error
	// monitor returns nil if it runs well, and errStopped if it is cleanly stopped.
	// A probe is a look at a resource that is not expected to run.
	monitor(ctx context.Context, probe bool) error
}

var (
	errStopped    = errors.New("it is not running")
	errLacksFiles = errors.New("the agent lacks a program or a file")
)

// unfitError is a probe that could not look. Its agent could not stop the resource either, so a start would end in a fence.
type unfitError struct{ error }

func (e unfitError) Unwrap() error { return e.error }

func isUnfit(err error) bool { return errors.As(err, new(unfitError)) }

type member struct {
	config.Resource
	driver
	// touched is set from before a start, or a probe that finds something, until a stop has succeeded.
	touched bool
}

func (m *member) probe(ctx context.Context) error {
	return within(ctx, m.MonitorTimeout, func(ctx context.Context) error { return m.monitor(ctx, true) })
}

// Group is resources that start in order and stop in reverse. Only one of its
// methods may run at a time.
type Group struct {
	members []*member
	changed func(name string, state control.ResourceState)
}

// NewGroup takes a function that hides secrets in what agents print, and one to call at each change.
func NewGroup(resources []config.Resource, redact func(string) string, changed func(string, control.ResourceState)) *Group {
	g := &Group{changed: changed}
	for _, r := range resources {
		m := &member{Resource: r, driver: unit(r.Unit)}
		if r.Unit == "" {
			m.driver = &ocf{Resource: r, redact: redact}
		}
		g.members = append(g.members, m)
	}
	return g
}

// Installed returns the first resource that this host cannot manage, and why.
func (g *Group) Installed(ctx context.Context) (config.Resource, error) {
	for _, m := range g.members {
		if err := within(ctx, m.MonitorTimeout, m.installed); err != nil {
			return m.Resource, err
		}
	}
	for i, found := range g.probeAll(ctx) {
		if isUnfit(found) {
			return g.members[i].Resource, found
		}
	}
	return config.Resource{}, nil
}

// probeAll takes a resource that lacks its files for stopped if the one before it is, since that may mount them.
func (g *Group) probeAll(ctx context.Context) []error {
	found := make([]error, len(g.members))
	for i, m := range g.members {
		if found[i] = m.probe(ctx); i > 0 && errors.Is(found[i], errLacksFiles) && errors.Is(found[i-1], errStopped) {
			found[i] = errStopped
		}
	}
	return found
}

// Start asks allowed before each resource. After an error the group must be stopped.
func (g *Group) Start(ctx context.Context, allowed func() error) error {
	for _, m := range g.members {
		if err := m.probe(ctx); isUnfit(err) {
			return g.failed(m, err)
		}
		if err := allowed(); err != nil {
			return err
		}
		m.touched = true
		g.changed(m.Name, control.ResourceStarting)
		if err := within(ctx, m.StartTimeout, m.start); err != nil {
			return g.failed(m, err)
		}
		g.changed(m.Name, control.ResourceStarted)
	}
	return nil
}

func (g *Group) failed(m *member, cause error) error {
	g.changed(m.Name, control.ResourceFailed)
	return fmt.Errorf("the resource %s did not start: %w", m.Name, cause)
}

// Stop goes no further than the first failure, since what still runs may need those before it.
func (g *Group) Stop() error {
	for _, m := range slices.Backward(g.members) {
		if m.touched {
			g.changed(m.Name, control.ResourceStopping)
			if err := within(context.Background(), m.StopTimeout, m.stop); err != nil {
				g.changed(m.Name, control.ResourceStuck)
				return fmt.Errorf("the resource %s did not stop: %w", m.Name, err)
			}
		}
		m.touched = false
		g.changed(m.Name, control.ResourceStopped)
	}
	return nil
}

// Probe names the resources that are not cleanly stopped, and leaves them for Stop.
func (g *Group) Probe() (leftovers []string) {
	for i, found := range g.probeAll(context.Background()) {
		if m := g.members[i]; !errors.Is(found, errStopped) {
			m.touched, leftovers = true, append(leftovers, m.Name)
		}
	}
	return leftovers
}

// Monitor checks each resource at its interval, unless paused says not to, until ctx ends.
func (g *Group) Monitor(ctx context.Context, paused func() bool, failed func(error)) {
	var monitors sync.WaitGroup
	for _, m := range g.members {
		monitors.Go(func() {
			for {
				select {
				case <-time.After(m.MonitorInterval):
				case <-ctx.Done():
					return
				}
				if paused() {
					continue
				}
				err := within(ctx, m.MonitorTimeout, func(ctx context.Context) error { return m.monitor(ctx, false) })
				if err != nil && ctx.Err() == nil && !paused() {
					failed(fmt.Errorf("the resource %s failed its monitor: %w", m.Name, err))
				}
			}
		})
	}
	monitors.Wait()
}

func within(ctx context.Context, limit time.Duration, operation func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took longer than %s", limit))
	defer cancel()
	err := operation(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
