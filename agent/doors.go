package agent

import (
	"context"
	"fmt"

	"github.com/warrenmq/warren/broker"
)

// doors are the client listeners while a service accepts on them. A follower
// that takes over keeps its own, so that no client is turned away.
type doors struct {
	agent     *agent
	listeners []clientListener
	// failed gets the error of a listener that has stopped unasked.
	failed chan error
}

func (a *agent) openDoors(ctx context.Context, service *broker.Service) (*doors, error) {
	listeners, err := a.listenForClients(ctx)
	if err != nil {
		return nil, err
	}
	d := &doors{agent: a, listeners: listeners, failed: make(chan error, len(listeners))}
	for _, listener := range listeners {
		go func() {
			if err := service.Serve(a.layered(listener)); err != nil {
				d.failed <- fmt.Errorf("the broker accepts no more clients: %w", err)
			}
		}()
	}
	a.update(func(s *state) { s.report.Accepts = true })
	return d, nil
}

// close leaves the clients connected. It takes nil doors too.
func (d *doors) close() {
	if d != nil {
		closeAll(d.listeners)
		d.agent.update(func(s *state) { s.report.Accepts = false })
	}
}
