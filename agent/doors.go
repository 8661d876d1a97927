package agent

import (
	"context"
	"fmt"
	"net"

	"github.com/warrenmq/warren/broker"
)

// doors are the client listeners while a service accepts on them. A follower
// that takes over keeps its own, so that no client is turned away.
type doors struct {
	agent     *agent
	listeners []clientListener
	// dedup is the deduplication store's, which only the active opens.
	dedup []clientListener
	// failed gets the error of a listener that has stopped unasked.
	failed chan error
}

func (a *agent) openDoors(ctx context.Context, service *broker.Service) (*doors, error) {
	listeners, err := a.listenForClients(ctx)
	if err != nil {
		return nil, err
	}
	d := &doors{agent: a, listeners: listeners, failed: make(chan error, len(listeners)+1)}
	for _, listener := range listeners {
		go d.serve(listener, service.Serve)
	}
	a.update(func(s *state) { s.report.Accepts = true })
	return d, nil
}

func (d *doors) openDedup(ctx context.Context, service *broker.Service) (err error) {
	d.dedup, err = d.agent.listenForDedup(ctx)
	for _, listener := range d.dedup {
		go d.serve(listener, service.ServeDedup)
	}
	return err
}

func (d *doors) serve(listener clientListener, serve func(net.Listener) error) {
	if err := serve(d.agent.layered(listener)); err != nil {
		d.failed <- fmt.Errorf("the broker accepts no more clients: %w", err)
	}
}

// close leaves the clients connected. It takes nil doors too.
func (d *doors) close() {
	if d != nil {
		closeAll(d.listeners)
		closeAll(d.dedup)
		d.agent.update(func(s *state) { s.report.Accepts = false })
	}
}
