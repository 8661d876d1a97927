package election

import (
	"testing"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

func TestWhenAFollowerTakesClients(t *testing.T) {
	cutOff := func(f *Follower) { f.Minority, f.Autoheal, f.Current = true, true, false }
	for name, test := range map[string]struct {
		edit     func(*Follower)
		refusal  string
		isolated bool
	}{
		"active-active":  {func(*Follower) {}, "", false},
		"active-passive": {func(f *Follower) { f.Clustered = false }, "this node is passive", false},
		"behind":         {func(f *Follower) { f.Current = false }, "this node cannot keep up with an active", false},
		"paused":         {func(f *Follower) { f.Minority = true }, "this node is in a minority", false},
		"autoheal":       {func(f *Follower) { cutOff(f); f.Clustered = false }, "", true},
		"with no log":    {func(f *Follower) { cutOff(f); f.Self.Log = &gossip.Log{} }, "this node is in a minority", false},
		"with no disk":   {func(f *Follower) { cutOff(f); f.Self.DiskTrouble = "hung" }, "this node is in a minority", false},
		"healing":        {func(f *Follower) { f.Clustered, f.Self.Accepts, f.Self.HasSpool = false, true, true }, "", false},
		"an old spool":   {func(f *Follower) { f.Clustered, f.Self.HasSpool = false, true }, "this node is passive", false},
		"on standby": {func(f *Follower) {
			cutOff(f)
			f.Self.Orders = gossip.Orders{gossip.Standby("n1"): {Count: 1, On: true}}
		}, "this node is on standby", true},
	} {
		f := Follower{Clustered: true, Current: true}
		f.Self.Member.Node, f.Self.Log = "n1", &gossip.Log{Committed: 1}
		if test.edit(&f); f.Refusal() != test.refusal || f.Isolated() != test.isolated {
			t.Errorf("%s: the refusal is %q, and isolated is %t", name, f.Refusal(), f.Isolated())
		}
	}
}
