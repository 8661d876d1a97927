package replicate

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

const (
	defaultResyncBytesPerSecond = 64 << 20
	defaultScrubBytesPerSecond  = 16 << 20
)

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
	// Records may be nil for a volume whose record never changes.
	Records Records
	// Copies is how many nodes may hold a copy, this one included. It defaults to 1.
	Copies int
	// MinCopies is the first value for SetMinCopies.
	MinCopies int
	// Timing defaults, field by field, to 100 ms, 500 ms, 2 s and 30 s.
	Timing Timing
	// ResyncBytesPerSecond limits how fast a copy's backlog shrinks, while no commit
	// waits for that copy. What is appended meanwhile comes on top. It defaults to 64 MiB.
	ResyncBytesPerSecond int64
	// ScrubInterval is how often all blocks are read from the disk, starting 5 minutes
	// after opening at the latest. It defaults to a day, and a negative one means never.
	ScrubInterval time.Duration
	// ScrubBytesPerSecond defaults to 16 MiB.
	ScrubBytesPerSecond int64
	// ReserveBytes can still be appended once the file system is full.
	ReserveBytes int64
	// SegmentBytes is the size to which the volume's files grow: 32 MiB by default, and at most.
	SegmentBytes int64
	// MayRest lets a volume with nothing to do stop its heartbeats and give up its
	// buffers. It then notices a silent member only once something waits for that member.
	MayRest bool
	// OnCommit, unless nil, is told how long each of a Writer's blocks took from when it was
	// first waited for. It is called with the volume locked, and must return at once.
	OnCommit func(time.Duration)
	// Shared is nil for a volume that has a cache and rates of its own.
	Shared *Shared
	Log    *slog.Logger
}

func (c Config) protocolOptions() protocol.Options {
	return protocol.Options{
		Timing: Timing{
			Heartbeat:   cmp.Or(c.Timing.Heartbeat, 100*time.Millisecond),
			Silence:     cmp.Or(c.Timing.Silence, 500*time.Millisecond),
			Stall:       cmp.Or(c.Timing.Stall, 2*time.Second),
			RestartWait: cmp.Or(c.Timing.RestartWait, 30*time.Second),
		},
		Copies:               max(c.Copies, 1),
		ResyncBytesPerSecond: cmp.Or(max(c.ResyncBytesPerSecond, 0), defaultResyncBytesPerSecond),
		ScrubInterval:        cmp.Or(c.ScrubInterval, 24*time.Hour),
		ScrubBytesPerSecond:  cmp.Or(max(c.ScrubBytesPerSecond, 0), defaultScrubBytesPerSecond),
		SharesRates:          c.Shared != nil,
		MayRest:              c.MayRest,
	}
}

func (c Config) journalOptions() journal.Options {
	return journal.Options{SegmentBytes: c.SegmentBytes, ReserveBytes: c.ReserveBytes}
}
