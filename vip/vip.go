// Package vip holds a node's floating addresses: it adds them with a kernel
// lifetime, tells the network that they have moved, and makes the clients of
// their last holder reconnect. Start with [Set]. [Survey] asks who has an address.
//
// An address goes on its interface as a deprecated /32 or /128, whatever its
// configured length. That way the kernel never picks it as the source of the
// node's own connections, and no other address or route depends on it.
package vip

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/vip/internal/ifaddr"
	"github.com/warrenmq/warren/vip/internal/wire"
)

const (
	maxAddresses = 64
	maxLifetime  = 24 * time.Hour
)

// Config says which addresses float.
type Config struct {
	// Addresses are up to 64 unicast addresses, each with its subnet's length.
	Addresses []netip.Prefix
	// Interface is empty when each address's interface is found from the routes.
	Interface string
	// Lifetime is how long the kernel keeps an address that is not renewed. It
	// is rounded up to whole seconds, and may be a day at most.
	Lifetime time.Duration
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// Connection is a client's TCP connection, as the server sees it.
type Connection struct {
	Local, Remote netip.AddrPort
}

// Set is a group of addresses that move together. It is safe for concurrent use.
type Set struct {
	log      *slog.Logger
	sender   *wire.Sender
	lifetime time.Duration

	mu        sync.Mutex
	table     *ifaddr.Table
	announcer *announcer // nil unless acquired
	closed    bool
}

var errClosed = errors.New("the floating addresses are closed")

// Open finds the addresses' interfaces, checks that the process has
// CAP_NET_ADMIN and CAP_NET_RAW, and removes what an earlier run left behind.
// It refuses an address that may be the host's own. The Set stays in the
// network namespace of the thread that opened it.
func Open(cfg Config) (*Set, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	log := cmp.Or(cfg.Log, slog.Default())
	sender, err := wire.Open(slices.ContainsFunc(cfg.Addresses, func(p netip.Prefix) bool { return p.Addr().Is6() }))
	if err != nil {
		return nil, err
	}
	table, err := ifaddr.Open(cfg.Addresses, cfg.Interface, cfg.Lifetime, log)
	if err != nil {
		return nil, errors.Join(err, sender.Close())
	}
	return &Set{log: log, sender: sender, lifetime: cfg.Lifetime, table: table}, nil
}

func (cfg Config) check() error {
	if n := len(cfg.Addresses); n == 0 || n > maxAddresses {
		return fmt.Errorf("%d floating addresses are listed: list from 1 to %d", n, maxAddresses)
	}
	if cfg.Lifetime <= 0 || cfg.Lifetime > maxLifetime {
		return fmt.Errorf("a floating address cannot have a lifetime of %s: give one from 1s to %s", cfg.Lifetime, maxLifetime)
	}
	seen := make(map[netip.Addr]bool)
	for _, prefix := range cfg.Addresses {
		ip := prefix.Addr()
		if !prefix.IsValid() || !ip.IsGlobalUnicast() || ip.Is4In6() {
			return fmt.Errorf("%s cannot float: use a unicast address of the clients' network, such as 192.0.2.10/24", prefix)
		}
		if seen[ip] {
			return fmt.Errorf("%s is listed twice: list it once", ip)
		}
		seen[ip] = true
	}
	return nil
}

// Acquire adds the addresses, or on an error none, and announces them. In the
// background it then resets the stale connections, at once and after 0.6 s and
// 1.2 s. It takes the first 100,000 whose Local is one of the addresses, in plain
// or IPv4-mapped form.
func (s *Set) Acquire(stale []Connection) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	s.stopAnnouncing()
	placed, err := s.table.Hold()
	if err != nil {
		return errors.Join(err, s.table.Drop())
	}
	s.announcer = newAnnouncer(s.sender, s.lifetime, s.log)
	s.announcer.announce(placed)
	s.announcer.resetConnections(placed, stale)
	return nil
}

// Renew extends the addresses' lifetime, and adds any that has lapsed. It also
// announces them: each time until a lifetime and 2 s after one was added, and then
// every 5 s. So a node that stops renewing stops competing with its successor.
// Renew fails unless the Set is acquired, so a late call cannot undo Release.
func (s *Set) Renew() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.announcer == nil {
		return errors.New("the floating addresses cannot be renewed: they are not acquired")
	}
	placed, err := s.table.Hold()
	for _, p := range placed {
		if p.Added {
			s.log.Warn("a floating address had lapsed, and is back", "address", p.IP)
		}
	}
	s.announcer.announce(placed)
	return err
}

// Release stops the resets and removes the addresses. It may be called
// at any time, and repeatedly.
func (s *Set) Release() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.stopAnnouncing()
	return s.table.Drop()
}

// Held returns the addresses that the kernel has now, as they were configured.
func (s *Set) Held() []netip.Prefix {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	held, err := s.table.Held()
	if err != nil {
		s.log.Warn("cannot tell which floating addresses are held", "error", err)
	}
	return held
}

// CheckLinks fails unless each address's interface is up and has a carrier,
// whether or not the Set is acquired.
func (s *Set) CheckLinks() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	return s.table.CheckLinks()
}

// Close releases the addresses and closes the sockets. That takes the kernel
// tens of milliseconds, so a failover should call Release.
func (s *Set) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.stopAnnouncing()
	defer s.table.Close()
	return errors.Join(s.table.Drop(), s.sender.Close())
}

func (s *Set) stopAnnouncing() {
	if s.announcer != nil {
		s.announcer.stop()
		s.announcer = nil
	}
}
