package protocol

import (
	"cmp"
	"time"

	"github.com/warrenmq/warren/replicate/internal/block"
)

const (
	// resyncWindowBytes bounds the backlog that is on its way to a copy that nobody
	// waits for. On a disk that is shared, each of its syncs may hold up a commit.
	resyncWindowBytes = 2 << 20
	// speedPeriod is how often the speed of a resync is measured.
	speedPeriod = time.Second
)

// Resync is how far a copy has come in catching up.
type Resync struct {
	// DoneBytes of the log's TotalBytes are on the copy's disk, to within 1 MiB or so.
	DoneBytes, TotalBytes int64
	// BytesPerSecond is the speed over the last few seconds, or 0 in the first.
	BytesPerSecond int64
}

// allowance is the bytes that a rate limit still permits. Work goes on until it is negative.
type allowance int64

// earn saves up no more than one tick's worth.
func (a *allowance) earn(bytesPerSecond int64, elapsed time.Duration) {
	earned := allowance(float64(bytesPerSecond) * elapsed.Seconds())
	*a = max(*a, min(*a+earned, earned))
}

// resync is a primary's account of one copy's backlog.
type resync struct {
	// near is set while all that the copy has yet to be sent, of the committed
	// log, fits in one message.
	near bool
	// allowance also grows by each block that is appended, so the limit is on the
	// speed at which the backlog shrinks.
	allowance allowance
	// appendedBytes may be loaded outside the rate that volumes share, for the same reason.
	appendedBytes int

	logBytes, unsentBytes int64
	// landedBytes were acknowledged since measuredAt.
	landedBytes, bytesPerSecond int64
	measuredAt                  time.Duration
}

func (r *resync) tick(now, elapsed time.Duration, limit int64) {
	r.allowance.earn(limit, elapsed)
	if period := now - r.measuredAt; period >= speedPeriod {
		speed := int64(float64(r.landedBytes) / period.Seconds())
		if r.bytesPerSecond > 0 {
			speed = (speed + 2*r.bytesPerSecond) / 3
		}
		r.bytesPerSecond, r.landedBytes, r.measuredAt = speed, 0, now
	}
}

// limited reports whether a copy is to catch up gently, because no client waits for it.
func (p *primary) limited(c *peer) bool {
	return !p.record.InSync.Has(c.member) && !c.joining && !p.short()
}

// room is how many more bytes a copy may be sent now.
func (p *primary) room(c *peer) int {
	switch {
	case !p.limited(c):
		return windowBytes - c.flightBytes
	case c.resync.allowance < 0:
		return 0
	case c.resync.near: // it is about to show that it can keep up, so it gets a member's means
		return windowBytes - c.flightBytes
	}
	// The members take the whole tail with each sync, so it must take more to gain on them.
	return cmp.Or(p.m.resyncWindow, resyncWindowBytes) + min(p.tailBytes, windowBytes) - c.flightBytes
}

// SetResyncWindow lowers resyncWindowBytes, or restores it if bytes is not positive.
func (m *Machine) SetResyncWindow(bytes int64) {
	if m.resyncWindow = 0; 0 < bytes && bytes < resyncWindowBytes {
		m.resyncWindow = int(bytes)
	}
	m.advance()
}

// backlog returns the load of stored blocks that a copy lacks.
func (p *primary) backlog(c *peer, blocks block.Range) Load {
	load := Load{Range: blocks}
	if !p.limited(c) || c.resync.near {
		return load
	}
	if p.m.resyncWindow > 0 {
		load.MaxBytes = min(p.room(c), MaxBatchBytes)
	}
	if p.m.options.SharesRates && c.resync.appendedBytes < cmp.Or(load.MaxBytes, MaxBatchBytes) {
		load.Rate = ResyncRate
	}
	return load
}

// awaitsTurn reports whether other volumes may be what holds the copy up.
func (c *peer) awaitsTurn() bool { return c.loading != nil && c.loading.Rate != Unlimited }

func (c *peer) progress() Resync {
	r := c.resync
	return Resync{DoneBytes: max(0, r.logBytes-r.unsentBytes-int64(c.flightBytes)), TotalBytes: r.logBytes, BytesPerSecond: r.bytesPerSecond}
}
