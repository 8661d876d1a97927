package agent

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"github.com/warrenmq/warren/vip"
)

// floatingAddresses holds the roster's floating addresses. Each has a vip.Set of its own,
// so that one can come or go while clients use the others.
type floatingAddresses struct {
	// config lacks the addresses.
	config vip.Config

	mu       sync.Mutex
	wanted   []netip.Prefix
	sets     map[netip.Prefix]*vip.Set
	acquired bool
}

func (f *floatingAddresses) open(address netip.Prefix) (*vip.Set, error) {
	config := f.config
	config.Addresses = []netip.Prefix{address}
	return vip.Open(config)
}

// follow changes the addresses. After an error, it holds those that it can.
func (f *floatingAddresses) follow(wanted []netip.Prefix) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wanted = wanted
	maps.DeleteFunc(f.sets, func(address netip.Prefix, set *vip.Set) bool {
		if slices.Contains(wanted, address) {
			return false
		}
		_ = set.Close() // an address that stays behind lapses by itself
		return true
	})
	return f.openMissing()
}

func (f *floatingAddresses) openMissing() (failures error) {
	for _, address := range f.wanted {
		if f.sets[address] != nil {
			continue
		}
		set, err := f.open(address)
		if err == nil && f.acquired {
			if err = set.Acquire(nil); err != nil {
				_ = set.Close()
			}
		}
		if failures = errors.Join(failures, err); err == nil {
			f.sets[address] = set
		}
	}
	return failures
}

// acquire takes all the addresses or none, and resets the stale connections.
func (f *floatingAddresses) acquire(stale []vip.Connection) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.openMissing()
	if err == nil {
		err = f.each(func(set *vip.Set) error { return set.Acquire(stale) })
	}
	if f.acquired = err == nil; !f.acquired {
		return errors.Join(err, f.each((*vip.Set).Release))
	}
	return nil
}

func (f *floatingAddresses) renew() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.each((*vip.Set).Renew)
}

func (f *floatingAddresses) release() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.acquired = false
	return f.each((*vip.Set).Release)
}

func (f *floatingAddresses) checkLinks() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.each((*vip.Set).CheckLinks)
}

// held returns the addresses that the kernel has now.
func (f *floatingAddresses) held() (held []netip.Prefix) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.each(func(set *vip.Set) error {
		held = append(held, set.Held()...)
		return nil
	})
	return held
}

func (f *floatingAddresses) close() { _ = f.follow(nil) }

func (f *floatingAddresses) each(act func(*vip.Set) error) (failures error) {
	for _, address := range f.wanted {
		if set := f.sets[address]; set != nil {
			failures = errors.Join(failures, act(set))
		}
	}
	return failures
}

// openFloating lets a node start whose file names other addresses than its roster,
// since it may be about to learn that they have changed.
func (a *agent) openFloating() (*floatingAddresses, error) {
	f := &floatingAddresses{config: vip.Config{Interface: a.cfg.VIP.Interface, Lifetime: a.cfg.Timeouts.Lease, Log: a.Log}, sets: map[netip.Prefix]*vip.Set{}}
	if err := f.follow(a.ownVIPs()); err != nil && slices.Equal(a.vips(), configuredRoster(a.cfg).VIPs) {
		f.close()
		return nil, a.cfg.Problem("vip.addresses", "%w", err)
	}
	return f, nil
}

func (a *agent) isFloating(hostPort string) bool {
	address, err := netip.ParseAddrPort(hostPort)
	return err == nil && slices.ContainsFunc(slices.Concat(a.vips(), a.cfg.VIP.Addresses), func(p netip.Prefix) bool { return p.Addr() == address.Addr() })
}

func (a *agent) ownVIPs() []netip.Prefix {
	if a.isWitness(a.cfg.Node) {
		return nil
	}
	return a.vips()
}

// listenTCP also takes a floating address that this node does not hold yet.
func (a *agent) listenTCP(ctx context.Context, address string) (net.Listener, error) {
	config := net.ListenConfig{Control: a.allowFloatingAddress}
	config.SetMultipathTCP(false) // a successor can reset only plain TCP
	return config.Listen(ctx, "tcp", address)
}

func (a *agent) allowFloatingAddress(_, address string, raw syscall.RawConn) error {
	if !a.isFloating(address) {
		return nil
	}
	var setErr error
	err := raw.Control(func(fd uintptr) { setErr = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_IP, syscall.IP_FREEBIND, 1) })
	return errors.Join(err, setErr)
}
