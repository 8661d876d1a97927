// Package replicate keeps a volume, an append-only run of checksummed blocks,
// the same on several disks. A block that has been reported committed is on
// stable storage on every member of the volume's in-sync set.
//
// The package knows nothing of what the blocks mean, of how nodes find each
// other, or of who should be primary. Its caller supplies connections to peers
// and a store for the volume's record, and calls Lead after winning that record.
package replicate

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/replicate/internal/cache"
	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

const (
	segmentBytes = 64 << 20
	cacheBytes   = 16 << 20
)

type (
	// Member is a disk that may hold a copy, and the node that it is in.
	Member = protocol.Member
	// Set lists members by seniority.
	Set = protocol.Set
	// Record says who may write a volume and who holds all that it has committed.
	Record = protocol.Record
	// Timing decides how soon a primary stops waiting for a copy.
	Timing = protocol.Timing
	// Status describes a copy.
	Status = protocol.Status
)

// ErrDamaged marks an error about stored bytes that have changed or vanished.
var ErrDamaged = journal.ErrDamaged

var errClosed = errors.New("the volume is closed")

// Records is where a volume's record is kept.
type Records interface {
	// Swap stores next if the record still has the serial of old, and returns the
	// record as it then is. After an error the swap may still take effect. It must
	// give up by itself before long, because it is not repeated until it returns.
	Swap(ctx context.Context, old, next Record) (Record, error)
}

// Config describes one copy of a volume.
type Config struct {
	// Dir is made if it is missing. Its parent must exist.
	Dir string
	// Cluster and Self.Disk are stored in Dir, which then opens for no others.
	Cluster string
	Self    Member
	// Records may be nil for a volume that never has a second member.
	Records Records
	// Copies is how many nodes may hold a copy, this one included. It defaults to 1.
	Copies int
	// MinCopies is the first value for SetMinCopies.
	MinCopies int
	// Timing defaults, field by field, to 100 ms, 500 ms, 2 s and 30 s.
	Timing Timing
	Log    *slog.Logger
}

// Volume is this node's copy. It follows whichever primary is linked to it.
type Volume struct {
	journal *journal.Journal
	cache   *cache.Blocks
	records Records
	log     *slog.Logger

	// life ends with Close or with a failure of the disk.
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	// committed repeats progress.Committed for readers that take no lock.
	committed atomic.Uint64
	diskWork  signal

	mu       sync.Mutex
	machine  *protocol.Machine
	progress protocol.Progress
	// changed is closed when progress changes. It is nil while nobody waits.
	changed chan struct{}
	writes  []journal.Write
	links   map[Member]*link
	writer  *Writer
}

// Open opens a copy, or starts an empty one. The caller must make sure that no
// other process has it open.
func Open(cfg Config) (*Volume, error) {
	dir, err := disk.Durable(cfg.Dir)
	if err != nil {
		return nil, err
	}
	return open(dir, cfg)
}

// OpenScratch returns an empty volume in dir, whose contents it removes first.
// The volume has one copy, which is never synced.
func OpenScratch(dir string) (*Volume, *Writer, error) {
	scratch, err := disk.Scratch(dir)
	if err != nil {
		return nil, nil, err
	}
	var self Member
	v, err := open(scratch, Config{})
	if err != nil {
		return nil, nil, err
	}
	w, err := v.Lead(context.Background(), Record{Epoch: 1, Primary: self, InSync: Set{self}, MinCopies: 1})
	if err != nil {
		return nil, nil, errors.Join(err, v.Close())
	}
	return v, w, nil
}

func open(dir disk.Dir, cfg Config) (*Volume, error) {
	opened, found, err := journal.Open(dir, journal.Owner{Cluster: cfg.Cluster, Disk: cfg.Self.Disk}, journal.Options{SegmentBytes: segmentBytes})
	if err != nil {
		return nil, err
	}
	timing := Timing{
		Heartbeat:   cmp.Or(cfg.Timing.Heartbeat, 100*time.Millisecond),
		Silence:     cmp.Or(cfg.Timing.Silence, 500*time.Millisecond),
		Stall:       cmp.Or(cfg.Timing.Stall, 2*time.Second),
		RestartWait: cmp.Or(cfg.Timing.RestartWait, 30*time.Second),
	}
	v := &Volume{
		journal:  opened,
		cache:    cache.New(cacheBytes),
		records:  cfg.Records,
		log:      cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)),
		diskWork: newSignal(),
		machine:  protocol.New(cfg.Self, timing, found),
		links:    map[Member]*link{},
	}
	if found.TornBytes > 0 {
		v.log.Info("cut a torn write from the end of the volume", "bytes", found.TornBytes, "last_block", found.History.End)
	}
	v.life, v.end = context.WithCancelCause(context.Background())
	v.machine.SetMinCopies(cfg.MinCopies)
	v.act()
	v.workers.Go(v.storeWrites)
	v.workers.Go(func() { v.tick(timing.Heartbeat / 2) })
	return v, nil
}

// Close ends any epoch that this copy leads, and all its links.
func (v *Volume) Close() error {
	v.step(func(m *protocol.Machine) { m.StandDown(errClosed.Error()) })
	v.mu.Lock()
	v.end(errClosed) // under the lock, so that no worker starts after the wait has
	v.mu.Unlock()
	v.workers.Wait()
	return v.journal.Close()
}

// Done is closed when the volume is closed or its disk has failed.
func (v *Volume) Done() <-chan struct{} { return v.life.Done() }

// Err says why Done is closed.
func (v *Volume) Err() error { return context.Cause(v.life) }

// Status describes the copy as it is now.
func (v *Volume) Status() Status {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.machine.Status()
}

// Learn tells the volume of a record that the caller has read, so that a
// deposed primary need not wait to hear it from a peer.
func (v *Volume) Learn(record Record) {
	v.step(func(m *protocol.Machine) { m.Learn(record) })
}

// SetMinCopies says how many copies a commit should need. As primary, the volume
// lowers the record's value at once, and raises it as the in-sync set grows to it.
// Zero leaves the record's value alone.
func (v *Volume) SetMinCopies(wish int) {
	v.step(func(m *protocol.Machine) { m.SetMinCopies(wish) })
}

// WaitCommit returns the commit point once it is past the given block. It spans
// epochs, so it says nothing about what a Writer has appended.
func (v *Volume) WaitCommit(ctx context.Context, after uint64) (uint64, error) {
	err := v.waitUntil(ctx, v.life, func() bool { return v.progress.Committed > after })
	return v.committed.Load(), err
}

// tick counts only the ticks that it was awake for.
func (v *Volume) tick(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			v.step(func(m *protocol.Machine) { m.Tick(interval) })
		case <-v.life.Done():
			return
		}
	}
}
