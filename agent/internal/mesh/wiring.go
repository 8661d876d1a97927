package mesh

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/pki"
)

// This file changes the mesh's peers, credentials and listeners while it runs.

// Follow makes the peers those of a roster. It leaves alone the connections of
// the nodes whose seats are as they were.
func (m *Mesh) Follow(roster *gossip.Roster) {
	m.mu.Lock()
	defer m.mu.Unlock()
	own := roster.Seat(m.cfg.Self)
	m.rewire(roster.Without(m.cfg.Self).Seats, own != m.seat)
	m.seat = own
}

// Rekey ends every connection, so that none outlives the trust that it was made under.
func (m *Mesh) Rekey(credentials *pki.Credentials) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cfg.Credentials = credentials
	m.endKeyLife()
	m.keyLife, m.endKeyLife = context.WithCancel(context.Background())
	var seats []gossip.Seat
	for _, p := range m.peers {
		seats = append(seats, p.seat)
	}
	m.rewire(seats, true)
}

func (m *Mesh) rewire(seats []gossip.Seat, reconnect bool) {
	var peers []*peer
	for _, seat := range seats {
		p := m.findPeer(seat.Name)
		if p == nil || p.seat != seat || reconnect {
			next := peer{addedAt: time.Now()}
			if p != nil && p.seat.Since == seat.Since {
				next = *p // so that a new connection is no silence
			}
			next.seat = seat
			next.life, next.end = context.WithCancel(context.Background())
			p = &next
		}
		peers = append(peers, p)
	}
	for _, p := range m.peers {
		if !slices.Contains(peers, p) {
			p.end()
		}
	}
	m.peers = peers
	m.announceWiring()
}

func (m *Mesh) announceWiring() {
	close(m.rewired)
	m.rewired = make(chan struct{})
}

// port is a listener, and the address that was asked for.
type port struct {
	net.Listener
	address netip.AddrPort
}

// Listen opens the peer port on one more address, unless it is open there already.
func (m *Mesh) Listen(address netip.AddrPort) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.ContainsFunc(m.ports, func(p *port) bool { return p.covers(address) }) {
		return nil
	}
	if !address.Addr().IsUnspecified() {
		return m.openPort(address)
	}
	// All addresses cannot be bound beside one. A failure must not leave the node deaf.
	before := m.ports
	m.closePorts(func(*port) bool { return true })
	err := m.openPort(address)
	if err != nil {
		for _, p := range before {
			err = errors.Join(err, m.openPort(p.address))
		}
	}
	return err
}

func (m *Mesh) openPort(address netip.AddrPort) error {
	config := net.ListenConfig{KeepAliveConfig: keepAlive, Control: m.giveUpOnDeadPeer}
	config.SetMultipathTCP(false) // which has no TCP_USER_TIMEOUT
	listener, err := config.Listen(context.Background(), "tcp", address.String())
	if err != nil {
		return err
	}
	m.ports = append(m.ports, &port{listener, address})
	m.announceWiring()
	return nil
}

// ListenOnly is Listen, and then closes the port on other addresses.
func (m *Mesh) ListenOnly(address netip.AddrPort) error {
	if err := m.Listen(address); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closePorts(func(p *port) bool { return !p.covers(address) })
	return nil
}

// Close closes the peer port.
func (m *Mesh) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closePorts(func(*port) bool { return true })
}

func (p *port) covers(address netip.AddrPort) bool {
	return p.address == address || p.address.Addr().IsUnspecified()
}

func (m *Mesh) closePorts(unwanted func(*port) bool) {
	for _, p := range m.ports {
		if unwanted(p) {
			_ = p.Close()
		}
	}
	m.ports = slices.DeleteFunc(slices.Clone(m.ports), unwanted)
}

// forEach starts a task for each item that is in one of the mesh's lists, or comes
// into it, until ctx ends. It then waits for the tasks.
func forEach[Item comparable](ctx context.Context, m *Mesh, list *[]Item, task func(Item)) {
	var running sync.WaitGroup
	defer running.Wait()
	for started := []Item(nil); ctx.Err() == nil; {
		m.mu.Lock()
		items, rewired := *list, m.rewired
		m.mu.Unlock()
		for _, item := range items {
			if !slices.Contains(started, item) {
				running.Go(func() { task(item) })
			}
		}
		started = items
		select {
		case <-rewired:
		case <-ctx.Done():
		}
	}
}

// either returns a context that ends with the first of two.
func either(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
