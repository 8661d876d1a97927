// Package history keeps the list of takeovers. It reads no clock.
package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// maxTakeovers is how many takeovers are kept.
const maxTakeovers = 200

// Merge returns the latest takeovers of two lists, the oldest first. Only the node
// that won an epoch describes it, so the lists cannot disagree.
func Merge(ours, theirs []control.Takeover) []control.Takeover {
	order := func(a, b control.Takeover) int {
		return cmp.Or(cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.To, b.To))
	}
	all := slices.Concat(ours, theirs)
	slices.SortStableFunc(all, order)
	all = slices.CompactFunc(all, func(a, b control.Takeover) bool { return order(a, b) == 0 })
	return all[max(0, len(all)-maxTakeovers):]
}

// Outage follows who served last, and until when. Its zero value has seen nothing.
type Outage struct {
	from string
	// began is zero while a node serves.
	began time.Time
	// witnessed is set once a node has been seen to serve.
	witnessed bool
}

// Observe is given each view of a passive. A silent node was last heard one silence ago.
func (o *Outage) Observe(now time.Time, view gossip.View, silence time.Duration) {
	if active, served := view.Active(); served {
		*o = Outage{from: active.Member.Node, witnessed: true}
		return
	}
	if o.began.IsZero() {
		if o.began = now; o.witnessed && view.Peer(o.from).Contact == gossip.Silent {
			o.began = now.Add(-silence)
		}
	}
	// A record that names this node may be of the takeover itself.
	if record := view.Self.Record; !o.witnessed && (record.Primary != view.Self.Member || o.from == "" && view.Self.Claims == 0) {
		o.from = record.Primary.Node
	}
}

// Begin notes that this node has stopped serving.
func (o *Outage) Begin(now time.Time, self string) {
	*o = Outage{from: self, began: now, witnessed: true}
}

// Describe fills in what the outage says of a takeover that ends now.
func (o *Outage) Describe(now time.Time, takeover control.Takeover) control.Takeover {
	takeover.At, takeover.From, takeover.AtLeast = now.UTC().Truncate(time.Millisecond), o.from, !o.witnessed
	if !o.began.IsZero() {
		takeover.Seconds = float64(now.Sub(o.began).Milliseconds()) / 1000
	}
	return takeover
}
