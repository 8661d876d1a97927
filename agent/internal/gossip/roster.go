package gossip

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// Roster is who belongs to a cluster, and which addresses float. It changes by a
// compare-and-swap in etcd that raises Serial by one. Rosters are compared only
// under one charter, and one that has been shared is never changed.
type Roster struct {
	// Serial is 0 for what a blank node has from its configuration.
	Serial uint64 `json:"serial"`
	// Seats are in the order of their names.
	Seats []Seat         `json:"seats"`
	VIPs  []netip.Prefix `json:"vips,omitempty"`
}

// Seat is one node's place in a roster.
type Seat struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Witness is a node that votes, and holds no copy.
	Witness bool `json:"witness,omitempty"`
	// Since is the serial of the roster that admitted the node, or 0 for a founder.
	// It tells a forgotten node from a later one of the same name.
	Since uint64 `json:"since,omitempty"`
	// Leaving is set while the node is being forgotten. It gets no more blocks.
	Leaving bool `json:"leaving,omitempty"`
}

// HoldsCopy reports whether the volume is shipped to the node.
func (s Seat) HoldsCopy() bool { return s.Name != "" && !s.Witness && !s.Leaving }

// Seat returns the zero Seat for a name that is not listed, and from a nil roster.
func (r *Roster) Seat(name string) Seat {
	if r != nil {
		for _, seat := range r.Seats {
			if seat.Name == name {
				return seat
			}
		}
	}
	return Seat{}
}

// Has reports whether a node of that name is listed.
func (r *Roster) Has(name string) bool { return r.Seat(name).Name != "" }

// Keeps reports whether a seat of an earlier roster is still in this one.
func (r *Roster) Keeps(seat Seat) bool {
	return r.Has(seat.Name) && r.Seat(seat.Name).Since == seat.Since
}

// Names lists the nodes in order.
func (r *Roster) Names() []string {
	names := make([]string, len(r.Seats))
	for i, seat := range r.Seats {
		names[i] = seat.Name
	}
	return names
}

// Copies counts the nodes that the volume is shipped to.
func (r *Roster) Copies() (count int) {
	for _, seat := range r.Seats {
		if seat.HoldsCopy() {
			count++
		}
	}
	return count
}

// Follows reports whether r is later than another roster under the same charter.
func (r *Roster) Follows(other *Roster) bool {
	return r != nil && other != nil && r.Serial > other.Serial
}

// Equal also takes nil rosters.
func (r *Roster) Equal(other *Roster) bool {
	if r == nil || other == nil {
		return r == other
	}
	return r.Serial == other.Serial && slices.Equal(r.Seats, other.Seats) && slices.Equal(r.VIPs, other.VIPs)
}

// With returns the next roster, in which a seat is added or replaces that of its name.
func (r *Roster) With(seat Seat) *Roster {
	next := r.Without(seat.Name)
	next.Seats = append(next.Seats, seat)
	slices.SortFunc(next.Seats, func(a, b Seat) int { return cmp.Compare(a.Name, b.Name) })
	return next
}

// Without returns the next roster, which lacks the node.
func (r *Roster) Without(name string) *Roster {
	seats := slices.DeleteFunc(slices.Clone(r.Seats), func(seat Seat) bool { return seat.Name == name })
	return &Roster{Serial: r.Serial + 1, Seats: seats, VIPs: r.VIPs}
}

// WithVIPs returns the next roster, in which these addresses float.
func (r *Roster) WithVIPs(vips []netip.Prefix) *Roster {
	return &Roster{Serial: r.Serial + 1, Seats: r.Seats, VIPs: vips}
}

func (s Seat) String() string {
	if s.Witness {
		return "the witness " + s.Name + " at " + s.Address
	}
	return s.Name + " at " + s.Address
}

func (r *Roster) String() string {
	var parts []string
	for _, seat := range r.Seats {
		parts = append(parts, seat.String())
	}
	for _, vip := range r.VIPs {
		parts = append(parts, "the VIP "+vip.String())
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
