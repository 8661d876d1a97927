package replicate

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/replicate/internal/cache"
	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/local"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// cacheBytes is the cache of a volume that shares none.
const cacheBytes = 16 << 20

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
	// SharedDisk is what a Record says of a volume on a shared disk.
	SharedDisk = protocol.SharedDisk
	// DiskKind says how nodes share a disk.
	DiskKind = protocol.DiskKind
)

// The kinds of shared disk.
const (
	SAN  DiskKind = "san"
	DRBD DiskKind = "drbd"
)

// Volume is this node's copy. It follows whichever primary is linked to it.
type Volume struct {
	local        local.Copy
	aside        asideDir
	cache        atomic.Pointer[cache.Blocks]
	readFailures readFailures
	timing       Timing
	records      Records
	log          *slog.Logger
	shared       *Shared
	mayRest      bool
	// onCommit may be nil.
	onCommit func(time.Duration)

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
	writes  []protocol.Write
	links   map[Member]*link
	writer  *Writer
	clock   clock
	// storing and tidying say that storeWrites and tidy run, and reading that the
	// disk was read since storeWrites last looked.
	storing, tidying, reading bool
	// tails and scrubbedAt are for Status.
	tails      []string
	scrubbedAt time.Time
}

// Open opens a copy, or starts an empty one. The caller must make sure that no
// other process has it open.
func Open(cfg Config) (*Volume, error) {
	if cfg.Shared != nil {
		cfg.Shared.stores.acquire()
		defer cfg.Shared.stores.release()
	}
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
	v, err := open(scratch, Config{ScrubInterval: -1})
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
	aside := asideOf(dir.Path(""))
	tails, err := aside.list()
	if err != nil {
		return nil, err
	}
	opened, found, err := journal.Open(dir, journal.Owner{Cluster: cfg.Cluster, Disk: cfg.Self.Disk}, cfg.journalOptions())
	if err != nil {
		return nil, err
	}
	options := cfg.protocolOptions()
	v := &Volume{
		aside:    aside,
		records:  cfg.Records,
		timing:   options.Timing,
		log:      cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)),
		diskWork: newSignal(),
		shared:   cfg.Shared,
		mayRest:  cfg.MayRest,
		onCommit: cfg.OnCommit,
		clock:    clock{restedAt: time.Now()},
		machine:  protocol.New(cfg.Self, options, found),
		links:    map[Member]*link{},
		tails:    tails,
	}
	v.local = local.Copy{Journal: opened, KeepAside: v.keepAside}
	if v.shared == nil {
		v.shared = unshared()
	}
	v.cache.Store(v.shared.cache.New())
	if found.TornBytes > 0 {
		v.log.Info("cut a torn write from the end of the volume", "bytes", found.TornBytes, "last_block", found.History.End)
	}
	if found.Shortened {
		v.log.Warn("the volume has lost blocks from its end", "last_block", found.History.End)
	}
	v.life, v.end = context.WithCancelCause(context.Background())
	v.step(func(m *protocol.Machine) { // the first step also publishes what was found, and starts the clock
		m.SetMinCopies(cfg.MinCopies)
		v.startStoring()
		v.tidyIfDue()
	})
	return v, nil
}

// Close ends any epoch that this copy leads, and all its links.
func (v *Volume) Close() error {
	v.step(func(m *protocol.Machine) { m.StandDown(errClosed.Error()) })
	v.mu.Lock()
	v.end(errClosed) // under the lock, so that no worker starts after the wait has
	if v.clock.alarm != nil {
		v.clock.alarm.Stop()
	}
	v.mu.Unlock()
	v.workers.Wait()
	v.cache.Load().Clear()
	return v.local.Journal.Close()
}

// Done is closed when the volume is closed, its disk has failed, or with ErrSetAside.
func (v *Volume) Done() <-chan struct{} { return v.life.Done() }

// Err says why Done is closed.
func (v *Volume) Err() error { return context.Cause(v.life) }

// Status describes the copy as it is now.
func (v *Volume) Status() Status {
	v.mu.Lock()
	defer v.mu.Unlock()
	status := v.machine.Status()
	status.SetAside, status.ScrubbedAt = slices.Clone(v.tails), v.scrubbedAt
	return status
}

// Learn tells the volume of a record that the caller has read, so that a
// deposed primary need not wait to hear it from a peer. From then on the copy
// refuses the primaries of earlier epochs, even if its disk has gone back in time.
func (v *Volume) Learn(record Record) {
	v.step(func(m *protocol.Machine) { m.Learn(record) })
}

// SetCopies changes Config.Copies, when nodes join or leave. A damaged block
// counts as lost only once all the others have said that they lack it.
func (v *Volume) SetCopies(count int) {
	v.step(func(m *protocol.Machine) { m.SetCopies(max(count, 1)) })
}

// SetMinCopies says how many copies a commit should need. As primary, the volume
// lowers the record's value at once, and raises it as the in-sync set grows to it.
// Zero leaves the record's value alone.
func (v *Volume) SetMinCopies(wish int) {
	v.step(func(m *protocol.Machine) { m.SetMinCopies(wish) })
}

// SetResyncWindow lowers how much of its backlog may be on its way to a copy that
// no commit waits for, though never below one block. Zero restores the default,
// 2 MiB, which is also the most.
func (v *Volume) SetResyncWindow(bytes int64) {
	v.step(func(m *protocol.Machine) { m.SetResyncWindow(bytes) })
}

// WaitCommit returns the commit point once it is past the given block. It spans
// epochs, so it says nothing about what a Writer has appended.
func (v *Volume) WaitCommit(ctx context.Context, after uint64) (uint64, error) {
	err := v.waitUntil(ctx, v.life, func() bool { return v.progress.Committed > after })
	return v.committed.Load(), err
}
