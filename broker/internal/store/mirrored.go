package store

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/replicate"
)

// VolumeID names a mirrored queue's volume. It is random, so that no forced takeover can give one twice.
type VolumeID uint64

// Life names one run of a node's engine. It is random, and never zero.
type Life uint64

// Host is one run of one node's engine.
type Host struct {
	Node string
	Life Life
}

// MirrorStage says how far a queue's own volume has come.
type MirrorStage uint8

// The stages.
const (
	// Filling is a volume that a queue is being copied to. The queue is still on home.
	Filling MirrorStage = iota
	// Founding is a volume that may be blank: that of a new queue, or one that has just been forced.
	Founding
	// Serving is a volume that has the queue. Finding it blank means that a disk has lost it.
	Serving
)

// Mirrored is home's account of a queue that has a volume of its own.
type Mirrored struct {
	Queue  QueueID
	Volume VolumeID
	Stage  MirrorStage
	Record replicate.Record
	// Life is the one engine that may lead the record's epoch. It is zero while the post is vacant.
	Life Life
	// MinCopies is what the record's value is to become.
	MinCopies int
	// Holders keep a copy, and Waiting are new mirrors whose copy has been put off.
	Holders, Waiting []string
	// Cancelled keeps them waiting although the policy's sync mode is automatic.
	Cancelled bool
	// Wanted is to become master once it is in sync. Successor is, and the master is to make way for it.
	Wanted, Successor string
	// Homeward tells the master, which is on home's primary, to move the queue to home.
	Homeward bool
	// Down is set once the queue has had no master for so long that clients are refused.
	Down bool
	// Reason says why the epoch began, or why no other can.
	Reason string
}

// AppendMirrored adds an entry that makes or replaces the account of a queue's volume.
func AppendMirrored(buf []byte, m Mirrored) []byte {
	b, r := begin(buf, kindMirrored), m.Record
	for _, n := range [...]uint64{
		uint64(m.Queue), uint64(m.Volume), uint64(m.Stage),
		r.Serial, r.Epoch, r.ForcedAt, uint64(r.MinCopies), uint64(len(r.InSync)),
	} {
		b.number(n)
	}
	for _, member := range r.InSync {
		b.member(member)
	}
	b.member(r.Primary)
	b.number(uint64(m.Life))
	b.number(uint64(m.MinCopies))
	b.texts(m.Holders)
	b.texts(m.Waiting)
	b.flag(m.Cancelled)
	b.text(m.Wanted)
	b.text(m.Successor)
	b.flag(m.Homeward)
	b.flag(m.Down)
	b.text(m.Reason)
	return b.end(0)
}

// Equal compares all fields.
func (m *Mirrored) Equal(other Mirrored) bool {
	a, b := &m.Record, &other.Record
	return m.Queue == other.Queue && m.Volume == other.Volume && m.Stage == other.Stage && m.Life == other.Life && m.MinCopies == other.MinCopies &&
		a.Serial == b.Serial && a.Epoch == b.Epoch && a.ForcedAt == b.ForcedAt && a.MinCopies == b.MinCopies && a.Primary == b.Primary && slices.Equal(a.InSync, b.InSync) &&
		slices.Equal(m.Holders, other.Holders) && slices.Equal(m.Waiting, other.Waiting) && m.Cancelled == other.Cancelled &&
		m.Wanted == other.Wanted && m.Successor == other.Successor && m.Homeward == other.Homeward && m.Down == other.Down && m.Reason == other.Reason
}

func (s *scanner) mirrored() Mirrored {
	m := Mirrored{Queue: s.queueID(), Volume: VolumeID(s.number()), Stage: MirrorStage(s.number())}
	m.Record = replicate.Record{Serial: s.number(), Epoch: s.number(), ForcedAt: s.number(), MinCopies: int(s.number())}
	for range s.count() {
		m.Record.InSync = append(m.Record.InSync, s.member())
	}
	m.Record.Primary, m.Life, m.MinCopies = s.member(), Life(s.number()), int(s.number())
	m.Holders, m.Waiting, m.Cancelled = s.texts(), s.texts(), s.flag()
	m.Wanted, m.Successor, m.Homeward, m.Down, m.Reason = s.text(), s.text(), s.flag(), s.flag(), s.text()
	return m
}

func (b *builder) member(m replicate.Member) {
	b.text(m.Node)
	b.text(m.Disk)
}

func (s *scanner) member() replicate.Member { return replicate.Member{Node: s.text(), Disk: s.text()} }

// AppendUnmirrored adds an entry that gives up a queue's volume. The queue is then on home.
func AppendUnmirrored(buf []byte, id QueueID) []byte {
	b := begin(buf, kindUnmirrored)
	b.number(uint64(id))
	return b.end(0)
}

// maxForced is how many volumes' forcings are remembered. The ids are random, and the lowest goes first.
const maxForced = 1 << 15

func (c *Catalog) noteForcing(id VolumeID, epoch uint64) {
	if epoch == 0 {
		return
	}
	if c.Forced[id] = epoch; len(c.Forced) > maxForced {
		delete(c.Forced, slices.Min(slices.Collect(maps.Keys(c.Forced))))
	}
}

func forcingEntry(id VolumeID, epoch uint64) []byte {
	b := begin(nil, kindForced)
	b.number(uint64(id))
	b.number(epoch)
	return b.end(0)
}

// AppendMode adds an entry that says whether the cluster is active-active.
func AppendMode(buf []byte, activeActive bool) []byte {
	b := begin(buf, kindMode)
	b.flag(activeActive)
	return b.end(0)
}

// Clustered reports whether every node has work to do: the cluster is active-active, or has yet to come back from that.
func (c *Catalog) Clustered() bool { return c.ActiveActive || len(c.Mirrored) > 0 }
