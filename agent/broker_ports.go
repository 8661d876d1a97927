package agent

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"

	"github.com/warrenmq/warren/agent/internal/probe"
	"github.com/warrenmq/warren/agent/internal/proxied"
	"github.com/warrenmq/warren/broker"
)

// This file is what stands between the broker and its clients.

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

type clientListener struct {
	*net.TCPListener
	secure bool
}

// layered puts a connection's parts in their order on the wire: TCP, which is
// what a successor resets, then the PROXY header, and then TLS.
func (a *agent) layered(l clientListener) net.Listener {
	listener := proxied.Listener(a.monitor.Mark(a.mesh.Clients.Track(l.TCPListener, a.isFloating)), a.cfg.Clients.Balancers)
	if l.secure {
		return tls.NewListener(listener, probe.Exempting(a.certificate.TLS()))
	}
	return listener
}

// checkPorts finds a taken port now, rather than in the middle of a takeover.
func (a *agent) checkPorts(ctx context.Context) error {
	listeners, err := a.listenForClients(ctx)
	if err != nil {
		return err
	}
	closeAll(listeners)
	listeners, err = a.listenForDedup(ctx)
	closeAll(listeners)
	return err
}

func (a *agent) listenForClients(ctx context.Context) ([]clientListener, error) {
	var listeners []clientListener
	for i, address := range slices.Concat(a.cfg.Listeners.TCP, a.cfg.Listeners.SSL) {
		key, secure := "listeners.tcp", i >= len(a.cfg.Listeners.TCP)
		if secure {
			key = "listeners.ssl"
		}
		listener, err := a.listenAt(ctx, key, address)
		if err != nil {
			closeAll(listeners)
			return nil, err
		}
		listeners = append(listeners, clientListener{listener, secure})
	}
	return listeners, nil
}

// listenForDedup returns no listener while the deduplication store is off.
func (a *agent) listenForDedup(ctx context.Context) ([]clientListener, error) {
	if a.cfg.Dedup.Address == "" {
		return nil, nil
	}
	listener, err := a.listenAt(ctx, "dedup.port", a.cfg.Dedup.Address)
	if err != nil {
		return nil, err
	}
	return []clientListener{{listener, a.cfg.Dedup.TLS}}, nil
}

func (a *agent) listenAt(ctx context.Context, key, address string) (*net.TCPListener, error) {
	listener, err := a.listenTCP(ctx, address)
	if err != nil {
		return nil, a.cfg.Problem(key, "%w; free that port, or name another port or an address of this host", err)
	}
	return listener.(*net.TCPListener), nil
}

func closeAll(listeners []clientListener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
}
