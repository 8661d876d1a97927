package custody

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

func report(node string) gossip.Report { return gossip.Report{Member: replicate.Member{Node: node}} }

func TestJudge(t *testing.T) {
	type change func(*Case)
	var (
		heard       = func(c *Case) { c.Peers[0].Contact = gossip.Heard }
		stuck       = func(c *Case) { heard(c); c.Peers[0].Report.Custody.Stuck = "files did not stop" }
		unknown     = func(c *Case) { c.Peers[0].Contact = gossip.Unknown }
		watched     = func(c *Case) { c.Holder.GoneAfter = 20 * time.Second }
		late        = func(c *Case) { c.SeenFor = time.Hour }
		deviceless  = func(c *Case) { c.HasDevice = false }
		failed      = func(c *Case) { c.Failure = errors.New("no answer") }
		off         = func(c *Case) { c.ConfirmedOff = true }
		suspected   = func(c *Case) { c.Holder.Epoch = 0 }
		alone       = func(c *Case) { c.Peers[1].Contact = gossip.Silent }
		otherShoots = func(c *Case) { c.Peers[1].Report.Custody.Fencing = []string{"n1"} }
		forgotten   = func(c *Case) { c.Peers = c.Peers[1:] }
		maintenance = func(c *Case) { c.Self.Orders = gossip.Orders{gossip.Maintenance: {Count: 1, On: true}} }
	)
	for _, test := range []struct {
		changes []change
		act     Act
		// says is part of Blocked if blocked is set, and else of Reason.
		says    string
		blocked bool
	}{
		{nil, Fence, "fencing n1, since it is not heard", false},
		{[]change{late}, Fence, "fencing n1", false},
		{[]change{forgotten}, Fence, "fencing n1", false},
		{[]change{off}, Unlist, "confirmed off", false},
		{[]change{unknown}, Wait, "listening for n1", false},
		{[]change{heard}, Wait, "waiting for n1 to stop", false},
		{[]change{heard, late}, Fence, "in time", false},
		{[]change{stuck}, Fence, "files did not stop", false},
		{[]change{otherShoots}, Wait, "waiting for n3 to fence n1", false},
		{[]change{failed}, Fence, "(no answer): mend the device", true},
		{[]change{deviceless, late}, Wait, "agentctl fence --confirm n1", true},
		{[]change{watched}, Fence, "fencing n1", false},
		{[]change{watched, deviceless}, Wait, "waiting 20s for the watchdog of n1", false},
		{[]change{watched, deviceless, late}, Unlist, "has had 20s", false},
		{[]change{watched, deviceless, late, stuck}, Wait, "--confirm n1", true},
		{[]change{maintenance}, Wait, "during maintenance: run agentctl fence n1, or", true},
		{[]change{suspected}, Fence, "fencing n1", false},
		{[]change{suspected, alone}, Wait, "without a majority", true},
		{[]change{alone}, Fence, "fencing n1", false}, // half of a pair, chosen by an external etcd
	} {
		c := Case{
			View: gossip.View{Self: report("n2"), Peers: []gossip.Peer{
				{Name: "n1", Contact: gossip.Silent, Report: report("n1")}, {Name: "n3", Contact: gossip.Heard, Report: report("n3")},
			}},
			Holder: etcd.Holder{Node: "n1", Epoch: 4, Revision: 9}, SeenFor: time.Second, Patience: time.Minute, HasDevice: true,
		}
		for _, change := range test.changes {
			change(&c)
		}
		got := Judge(c)
		said := got.Reason
		if test.blocked {
			said = got.Blocked
		}
		if got.Act != test.act || !strings.Contains(said, test.says) || test.blocked != (got.Blocked != "") {
			t.Errorf("got %+v, want act %d and %q", got, test.act, test.says)
		}
	}
}
