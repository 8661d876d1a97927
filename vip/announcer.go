package vip

import (
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/vip/internal/ifaddr"
	"github.com/warrenmq/warren/vip/internal/wire"
)

const (
	// A frozen predecessor's kernel answers for an address until it lapses, which
	// may be over a second late, so the announcements outlast a lifetime by this.
	announceMargin = 2 * time.Second
	// Later reminders are for a neighbour that was cut off during all of that.
	remindEvery = 5 * time.Second

	// Linux answers one tickle a connection in 500 ms, and that answer is lost
	// if the client had not yet heard of the move.
	tickleRounds = 3
	tickleEvery  = 600 * time.Millisecond
	tickleFor    = 4 * time.Second

	// The kernel keeps about 200 packets for a neighbour whose MAC it is still
	// asking for, so a burst is smaller than that and the pause lets it hear back.
	tickleBurst = 100
	ticklePause = time.Millisecond

	maxStaleConnections = 100_000
)

// announcer tells the network what it must know between one Acquire and the next Release.
type announcer struct {
	sender  *wire.Sender
	log     *slog.Logger
	stopped chan struct{}
	workers sync.WaitGroup

	lifetime                   time.Duration
	announceUntil, announcedAt time.Time
	warned                     bool
}

func newAnnouncer(sender *wire.Sender, lifetime time.Duration, log *slog.Logger) *announcer {
	return &announcer{sender: sender, lifetime: lifetime, log: log, stopped: make(chan struct{})}
}

// stop returns once nothing more will be sent.
func (a *announcer) stop() {
	close(a.stopped)
	a.workers.Wait()
}

// pause waits for d, and reports whether to carry on. The deadline silences a
// process that was frozen meanwhile and wakes up to find a successor.
func (a *announcer) pause(d time.Duration, deadline time.Time) bool {
	select {
	case <-a.stopped:
		return false
	case <-time.After(d):
		return time.Now().Before(deadline)
	}
}

// announce tells the neighbours each time while an address is new, and then now and again.
func (a *announcer) announce(placed []ifaddr.Placement) {
	if a.announceUntil.IsZero() || slices.ContainsFunc(placed, func(p ifaddr.Placement) bool { return p.Added }) {
		a.announceUntil = time.Now().Add(a.lifetime + announceMargin)
	}
	if time.Now().After(a.announceUntil) && time.Since(a.announcedAt) < remindEvery {
		return
	}
	a.announcedAt = time.Now()
	var failures error
	for _, p := range placed {
		failures = errors.Join(failures, a.sender.Announce(p.IP, p.LinkIndex, p.MAC))
	}
	if failures != nil && !a.warned {
		a.warned = true
		a.log.Warn("cannot announce a floating address", "error", failures)
	}
}

// resetConnections must follow announce, or the clients would answer to the old MAC.
func (a *announcer) resetConnections(placed []ifaddr.Placement, stale []Connection) {
	if len(stale) == 0 {
		return
	}
	deadline := time.Now().Add(tickleFor)
	stale = slices.Clone(stale)
	a.workers.Go(func() {
		stale := connectionsTo(placed, stale)
		if len(stale) > maxStaleConnections {
			a.log.Warn("too many stale connections to reset them all", "connections", len(stale), "limit", maxStaleConnections)
			stale = stale[:maxStaleConnections]
		}
		next := time.Now()
		for range tickleRounds {
			if !a.pause(time.Until(next), deadline) {
				return
			}
			next = time.Now().Add(tickleEvery)
			a.tickle(stale, deadline)
		}
	})
}

func (a *announcer) tickle(stale []Connection, deadline time.Time) {
	var failed int
	var lastFailure error
	for burst := range slices.Chunk(stale, tickleBurst) {
		for _, c := range burst {
			select {
			case <-a.stopped: // Release is waiting
				return
			default:
			}
			if err := a.sender.Tickle(c.Local, c.Remote); err != nil {
				failed, lastFailure = failed+1, err
			}
		}
		if !a.pause(ticklePause, deadline) {
			break
		}
	}
	if failed > 0 {
		a.log.Warn("cannot reset some stale connections", "connections", failed, "error", lastFailure)
	}
}

// connectionsTo keeps, in place and in plain form, the connections to the placed addresses.
func connectionsTo(placed []ifaddr.Placement, all []Connection) []Connection {
	kept := all[:0]
	for _, c := range all {
		c = Connection{Local: plain(c.Local), Remote: plain(c.Remote)}
		ours := slices.ContainsFunc(placed, func(p ifaddr.Placement) bool { return p.IP == c.Local.Addr() })
		if ours && c.Remote.Addr().BitLen() == c.Local.Addr().BitLen() {
			kept = append(kept, c)
		}
	}
	return kept
}

func plain(end netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(end.Addr().Unmap().WithZone(""), end.Port())
}
