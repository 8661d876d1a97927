package history

import (
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

func TestMergeKeepsTheLatestOnce(t *testing.T) {
	var all []control.Takeover
	for epoch := range uint64(maxTakeovers + 9) {
		all = append(all, control.Takeover{Generation: 1, Epoch: epoch})
	}
	all = append(all, control.Takeover{Generation: 2, Epoch: 3})
	if got := Merge(all[50:], all[:70]); !slices.Equal(got, all[10:]) {
		t.Errorf("got %d takeovers, from %+v to %+v", len(got), got[0], got[len(got)-1])
	}
}

func TestOutage(t *testing.T) {
	n1, n2 := replicate.Member{Node: "n1"}, replicate.Member{Node: "n2"}
	view := func(contact gossip.Contact, primary replicate.Member) gossip.View {
		return gossip.View{
			Self:  gossip.Report{Member: n2, Record: replicate.Record{Epoch: 1, Primary: primary}},
			Peers: []gossip.Peer{{Name: "n1", Contact: contact, Report: gossip.Report{Member: n1, Role: control.RoleActive, Claims: 1}}},
		}
	}
	for name, story := range map[string]struct {
		first, then gossip.Contact
		seconds     float64
		atLeast     bool
	}{
		"a crash":                       {gossip.Heard, gossip.Refusing, 2, false},
		"silence is noticed late":       {gossip.Heard, gossip.Silent, 2.5, false},
		"it began before this node did": {gossip.Unknown, gossip.Silent, 3, true},
	} {
		var o Outage
		for second, seen := range []gossip.View{view(story.first, n1), view(story.then, n1), view(story.then, n2)} {
			o.Observe(time.Unix(int64(second), 0), seen, 500*time.Millisecond)
		}
		if got := o.Describe(time.Unix(3, 0), control.Takeover{}); got.From != "n1" || got.Seconds != story.seconds || got.AtLeast != story.atLeast {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
