package agent

import (
	"context"
	"fmt"
	"net"

	"github.com/warrenmq/warren/broker"
)

// clientPorts are the client listeners while a service accepts on them. A passive
// that takes over keeps its own, so that no client is turned away.
type clientPorts struct {
	agent     *agent
	listeners []clientListener
	// dedup is the deduplication store's, which only the active opens.
	dedup []clientListener
	// failed gets the error of a listener that has stopped unasked.
	failed chan error
}

func (a *agent) openClientPorts(ctx context.Context, service *broker.Service) (*clientPorts, error) {
	listeners, err := a.listenForClients(ctx)
	if err != nil {
		return nil, err
	}
	d := &clientPorts{agent: a, listeners: listeners, failed: make(chan error, len(listeners)+1)}
	for _, listener := range listeners {
		go d.serve(listener, service.Serve)
	}
	a.update(func(s *state) { s.report.Accepts = true })
	return d, nil
}

func (p *clientPorts) openDedup(ctx context.Context, service *broker.Service) (err error) {
	p.dedup, err = p.agent.listenForDedup(ctx)
	for _, listener := range p.dedup {
		go p.serve(listener, service.ServeDedup)
	}
	return err
}

func (p *clientPorts) serve(listener clientListener, serve func(net.Listener) error) {
	if err := serve(p.agent.layered(listener)); err != nil {
		p.failed <- fmt.Errorf("the broker accepts no more clients: %w", err)
	}
}

// close leaves the clients connected. It takes nil ports too.
func (p *clientPorts) close() {
	if p != nil {
		closeAll(p.listeners)
		closeAll(p.dedup)
		p.agent.update(func(s *state) { s.report.Accepts = false })
	}
}
