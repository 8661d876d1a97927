// Package throttle slows down the guessing of passwords. It reads no clock.
//
// Guesses are counted by where they come from, so a stranger elsewhere cannot lock a user out.
// The same password again is no new guess, so neither can a program that still has an old one.
package throttle

import (
	"hash/maphash"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// maxRemembered is how many sources, and how many pairs of a source and a name, are sure to be kept. At most twice as many are.
	maxRemembered  = 8192
	maxGuessesKept = 8
)

var (
	perName   = pace{burst: 10, interval: 5 * time.Second}
	perSource = pace{burst: 60, interval: time.Second}
)

// pace allows a burst, and then one more each interval. Its state is the time when all is paid off.
type pace struct {
	burst    int
	interval time.Duration
}

func (p pace) wait(paidAt, now time.Time) time.Duration {
	return max(paidAt.Add(-time.Duration(p.burst-1)*p.interval).Sub(now), 0)
}

func (p pace) charge(paidAt, now time.Time) time.Time {
	if paidAt.Before(now) {
		paidAt = now
	}
	return paidAt.Add(p.interval)
}

type nameKey struct {
	source netip.Prefix
	name   uint64
}

type tally struct {
	paidAt time.Time
	// guesses are the latest that have not proved right.
	guesses []uint64
	// familiar is set for a name that has logged in from the source. Guesses at other names do not hold it up.
	familiar bool
}

// Throttle is safe for concurrent use.
type Throttle struct {
	seed    maphash.Seed
	mu      sync.Mutex
	sources recent[netip.Prefix]
	names   recent[nameKey]
}

// New returns a throttle that knows of no guess.
func New() *Throttle { return &Throttle{seed: maphash.MakeSeed()} }

// Admit counts a login as a wrong guess, until succeeded is called. If wait is
// not 0, it has counted nothing, and the password must not be checked.
func (t *Throttle) Admit(now time.Time, from netip.Addr, user, password string) (succeeded func(), wait time.Duration) {
	key, guess := nameKey{network(from), maphash.String(t.seed, user)}, maphash.String(t.seed, password)
	t.mu.Lock()
	defer t.mu.Unlock()
	source, name := t.sources.find(key.source), t.names.find(key)
	if slices.Contains(name.guesses, guess) {
		return func() {}, 0
	}
	if wait = perName.wait(name.paidAt, now); !name.familiar {
		wait = max(wait, perSource.wait(source.paidAt, now))
	}
	if wait > 0 {
		return nil, wait
	}
	name.paidAt, source.paidAt = perName.charge(name.paidAt, now), perSource.charge(source.paidAt, now)
	name.guesses = append(name.guesses[max(len(name.guesses)+1-maxGuessesKept, 0):], guess)
	t.sources.keep(key.source, source)
	t.names.keep(key, name)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		name.paidAt, name.familiar = name.paidAt.Add(-perName.interval), true
		name.guesses = slices.DeleteFunc(name.guesses, func(other uint64) bool { return other == guess })
		source.paidAt = source.paidAt.Add(-perSource.interval)
	}, 0
}

// network takes an IPv6 subnet for one source, since one host may use all of it.
func network(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64))
	return prefix
}

// recent forgets what has not been kept for two generations.
type recent[Key comparable] struct{ young, old map[Key]*tally }

func (r *recent[Key]) find(key Key) *tally {
	if found := r.young[key]; found != nil {
		return found
	} else if found := r.old[key]; found != nil {
		return found
	}
	return new(tally)
}

func (r *recent[Key]) keep(key Key, value *tally) {
	if r.young == nil || len(r.young) >= maxRemembered {
		r.young, r.old = map[Key]*tally{}, r.young
	}
	r.young[key] = value
}
