package replicate

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/replicate/internal/cache"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

const (
	sharedCacheBytes = 64 << 20
	// maxSharedStores bounds the threads that wait for the disk. Settling gets few,
	// because it must not crowd out the writes that somebody waits for.
	maxSharedStores  = 64
	maxSharedSettles = 2
	// busyStores at once, as when a node's volumes all fail over, put settling off.
	busyStores = 16
	// paceBurst is how much unused time a pacer may make up for.
	paceBurst = 100 * time.Millisecond
)

// Budgets are what all the volumes of a Shared may take together.
type Budgets struct {
	// The rates default to 64 MiB and 16 MiB, and mean what they do in Config, where
	// each volume's own still apply. Volumes take turns, of up to 1 MiB.
	ResyncBytesPerSecond, ScrubBytesPerSecond int64
}

// Shared lets many volumes take no more memory and disk time than a few would.
// They must be on one disk, since they wait for each other's turns at it.
type Shared struct {
	cache           *cache.Pool
	pacers          map[protocol.Rate]*pacer
	stores, settles semaphore
	busyAt          atomic.Pointer[time.Time]
}

// NewShared returns a Shared, which needs no closing.
func NewShared(budgets Budgets) *Shared {
	return &Shared{
		cache: cache.NewPool(sharedCacheBytes),
		pacers: map[protocol.Rate]*pacer{
			protocol.ResyncRate: newPacer(cmp.Or(max(budgets.ResyncBytesPerSecond, 0), defaultResyncBytesPerSecond)),
			protocol.ScrubRate:  newPacer(cmp.Or(max(budgets.ScrubBytesPerSecond, 0), defaultScrubBytesPerSecond)),
		},
		stores:  make(semaphore, maxSharedStores),
		settles: make(semaphore, maxSharedSettles),
	}
}

// unshared is for a volume on its own, which never waits for a turn.
func unshared() *Shared {
	return &Shared{cache: cache.NewPool(cacheBytes), stores: make(semaphore, 1), settles: make(semaphore, 1)}
}

func (s *Shared) beginStore() {
	if s.stores.acquire(); len(s.stores) >= busyStores {
		s.busyAt.Store(new(time.Now()))
	}
}

func (s *Shared) busy() bool {
	at := s.busyAt.Load()
	return at != nil && time.Since(*at) < settleInterval
}

// semaphore serves in order, and can be part of a select.
type semaphore chan struct{}

func (s semaphore) acquire() { s <- struct{}{} }
func (s semaphore) release() { <-s }

// pacer runs one read at a time, each once the one before has been paid for.
type pacer struct {
	bytesPerSecond int64
	turn           semaphore
	paidAt         time.Time
}

func newPacer(bytesPerSecond int64) *pacer {
	return &pacer{bytesPerSecond: bytesPerSecond, turn: make(semaphore, 1)}
}

// run leaves read out if ctx ends first.
func (p *pacer) run(ctx context.Context, read func() (bytes int64)) {
	select {
	case p.turn <- struct{}{}:
		defer p.turn.release()
	case <-ctx.Done():
		return
	}
	select {
	case <-time.After(time.Until(p.paidAt)):
	case <-ctx.Done():
		return
	}
	if earliest := time.Now().Add(-paceBurst); p.paidAt.Before(earliest) {
		p.paidAt = earliest
	}
	p.paidAt = p.paidAt.Add(time.Duration(read() * int64(time.Second) / p.bytesPerSecond))
}
