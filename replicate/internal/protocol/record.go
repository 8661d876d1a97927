package protocol

import (
	"slices"
	"strings"
)

// Member is a disk that may hold a copy. A node with a new disk is a stranger.
type Member struct {
	Node string `json:"node"`
	Disk string `json:"disk"`
}

// Set lists members by seniority, the longest in sync first.
type Set []Member

// Has reports whether m is in the set.
func (s Set) Has(m Member) bool { return slices.Contains(s, m) }

func (s Set) String() string {
	names := make([]string, len(s))
	for i, m := range s {
		names[i] = m.Node
	}
	return "{" + strings.Join(names, ", ") + "}"
}

// Record says who may write a volume and who holds all that it has committed.
// It changes only by a compare-and-swap that raises Serial by one.
type Record struct {
	Serial  uint64 `json:"serial"`
	Epoch   uint64 `json:"epoch"`
	Primary Member `json:"primary"`
	// InSync includes Primary, and has at least MinCopies members.
	InSync    Set `json:"in_sync"`
	MinCopies int `json:"min_copies"`
	// ForcedAt is the last epoch that an operator gave to a node by force, or 0.
	ForcedAt uint64 `json:"forced_at,omitempty"`
	// Shared is zero unless the volume has one copy, on a disk that the members take turns to mount.
	Shared SharedDisk `json:"shared,omitzero"`
}

// DiskKind says how nodes share a disk.
type DiskKind string

// SharedDisk is a record's part about such a disk. No Machine reads it.
type SharedDisk struct {
	Kind DiskKind `json:"kind"`
	// Block was committed in Epoch, so a disk that ends before it has gone back in time.
	Epoch uint64 `json:"epoch"`
	Block uint64 `json:"block"`
}

// OnSharedDisk reports whether the members have no copies of their own.
func (r Record) OnSharedDisk() bool { return r.Shared.Kind != "" }

// TakenOver returns the record that makes a member primary. The old primary
// leaves the set, unless it is to be kept or MinCopies needs it.
func (r Record) TakenOver(by Member, keepOldPrimary bool) Record {
	if !r.InSync.Has(by) {
		panic("protocol: takeover by " + by.Node + " from outside " + r.InSync.String())
	}
	next := r
	next.Serial, next.Epoch, next.Primary = r.Serial+1, r.Epoch+1, by
	if !keepOldPrimary && r.Primary != by && len(r.InSync) > r.MinCopies {
		next.InSync = slices.DeleteFunc(slices.Clone(r.InSync), func(m Member) bool { return m == r.Primary })
	}
	return next
}

// Forced returns the record that makes any disk primary and the only member, by
// rule 10. What it lacks of the committed log may be lost.
func (r Record) Forced(by Member) Record {
	return Record{Serial: r.Serial + 1, Epoch: r.Epoch + 1, Primary: by, InSync: Set{by}, MinCopies: 1, ForcedAt: r.Epoch + 1, Shared: SharedDisk{Kind: r.Shared.Kind}}
}
