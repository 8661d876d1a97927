package membership

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

func half(copies int) int { return (copies + 1) / 2 }

// cluster is seen by n1, its active. Each letter is a node: "s" is in sync, "b"
// behind, "w" a witness, "d" dead, "D" dead but still in the in-sync set, and "v"
// in sync but without a vote in etcd.
func cluster(nodes string) gossip.View {
	roster := &gossip.Roster{Serial: 7, VIPs: []netip.Prefix{netip.MustParsePrefix("10.0.0.100/24")}}
	var view gossip.View
	var inSync replicate.Set
	for i, kind := range nodes {
		name := fmt.Sprint("n", i+1)
		member := replicate.Member{Node: name, Disk: name}
		roster.Seats = append(roster.Seats, gossip.Seat{Name: name, Address: fmt.Sprint("10.0.0.", i+1), Witness: kind == 'w'})
		if kind == 's' || kind == 'D' || kind == 'v' {
			inSync = append(inSync, member)
		}
		peer := gossip.Peer{Name: name, Contact: gossip.Heard, Report: gossip.Report{Member: member}}
		if kind == 'd' || kind == 'D' {
			peer.Contact = gossip.Silent
		} else if kind != 'v' {
			peer.Report.Etcd.ID = uint64(i + 1)
		}
		view.Peers = append(view.Peers, peer)
	}
	view.Self, view.Peers = view.Peers[0].Report, view.Peers[1:]
	view.Self.Charter, view.Self.Roster = new(gossip.Charter), roster
	view.Self.Record = replicate.Record{Primary: view.Self.Member, InSync: inSync, MinCopies: min(len(inSync), half(roster.Copies()))}
	return view
}

func describe(step Step, err error) string {
	switch {
	case err != nil:
		return "refused: " + err.Error()
	case step.Risk != "":
		return "asks: " + step.Risk
	case step.Next == nil:
		return "no change"
	}
	return "done"
}

func TestForget(t *testing.T) {
	for _, story := range []struct{ nodes, forget, want string }{
		{"sssd", "n4", "done"},
		{"ssw", "n3", "asks: leaves two nodes"},
		{"ssd", "n3", "asks: lowers min_copies from 2 to 1, and leaves two nodes"},
		{"ssb", "n2", "asks: lowers min_copies from 2 to 1, and leaves the only complete copy of the messages on n1"},
		{"sdw", "n2", "asks: leaves the only complete copy"},
		{"ssbb", "n2", "refused: without n2, every message is only on n1, and min_copies is 2"},
		{"sDbb", "n2", "refused: without n2, every message is only on n1"},
		{"ssd", "n2", "refused: without n2, only 1 of 2 nodes would be in touch"},
		{"ssv", "n2", "refused: without n2, only 1 of 2 nodes would be in touch and have a vote"},
		{"ssv", "n3", "asks: lowers min_copies"},
		{"ssddd", "n3", "asks: lowers min_copies from 3 to 2, and may cost etcd its quorum if n3 is in fact running"},
		{"sss", "n1", "refused: n1 is active"},
		{"s", "n1", "refused: n1 is the only node"},
		{"sss", "n9", `refused: the cluster has no node named "n9", only n1, n2 and n3`},
	} {
		if got := describe(Forget(cluster(story.nodes), story.forget, half)); !strings.HasPrefix(got, story.want) {
			t.Errorf("forgetting %s of %s: %s", story.forget, story.nodes, got)
		}
	}
}

func TestANodeGoesOnlyOnceTheSetIsRidOfIt(t *testing.T) {
	view := cluster("ssss")
	step, err := Forget(view, "n4", half)
	if err != nil {
		t.Fatal(err)
	}
	self := &view.Self
	if self.Roster = step.Next; !self.Roster.Has("n4") || self.Roster.Copies() != 3 || Settle(view) != nil {
		t.Fatalf("with n4 in sync, the roster is %+v, and then %v", self.Roster, Settle(view))
	}
	heir := view
	heir.Self.Member.Node = "n4"
	if next := Settle(heir); next.Copies() != 4 {
		t.Errorf("after n4 has taken over, the roster is %+v", next)
	}
	self.Record.InSync = self.Record.InSync[:3]
	if next := Settle(view); next.Has("n4") || next.Serial != 9 {
		t.Errorf("with n4 out of the set, the roster is %+v", next)
	}
}

func TestAMarkedNodeKeepsAVoteThatTheRestNeed(t *testing.T) {
	view := cluster("sbd") // n3 has died since n2 was marked
	mark := func(name string) {
		seat := view.Self.Roster.Seat(name)
		seat.Leaving = true
		view.Self.Roster = view.Self.Roster.With(seat)
	}
	mark("n2")
	if next := Settle(view); next != nil {
		t.Fatalf("etcd would be left to %v", next)
	}
	mark("n3")
	view.Self.Roster, view.Peers = Settle(view), view.Peers[:1]
	if roster := view.Self.Roster; roster.Has("n3") || !roster.Has("n2") || Settle(view).Has("n2") {
		t.Errorf("the roster is %v, and then %v", roster, Settle(view))
	}
}

func TestAdmit(t *testing.T) {
	for _, story := range []struct {
		nodes string
		seat  gossip.Seat
		want  string
	}{
		{"ss", gossip.Seat{Name: "w", Address: "host", Witness: true}, "done"},
		{"sd", gossip.Seat{Name: "n2", Address: "10.0.0.2"}, "no change"},
		{"sd", gossip.Seat{Name: "n2", Address: "10.0.0.9"}, "refused: the cluster has n2 at 10.0.0.2 already"},
		{"ssw", gossip.Seat{Name: "n3", Address: "10.0.0.3"}, "refused: the cluster has the witness n3"},
		{"sd", gossip.Seat{Name: "x", Address: "10.0.0.2"}, "refused: 10.0.0.2 is the address of n2"},
		{"s", gossip.Seat{Name: "x", Address: "10.0.0.100"}, "refused: 10.0.0.100 is a floating address"},
		{"s", gossip.Seat{Name: "x", Address: "127.0.0.1"}, "refused: x at 127.0.0.1 cannot reach n1"},
		{"s", gossip.Seat{Name: "w", Address: "host", Witness: true}, "refused: a witness helps only"},
		{"sssssssss", gossip.Seat{Name: "x", Address: "host"}, "refused: the cluster has 9 nodes"},
	} {
		if got := describe(Admit(cluster(story.nodes).Self.Roster, story.seat)); !strings.HasPrefix(got, story.want) {
			t.Errorf("admitting %s to %s: %s", story.seat, story.nodes, got)
		}
	}
}

func TestANameThatIsUsedAgainIsAnotherSeat(t *testing.T) {
	roster := cluster("ssd").Self.Roster
	old := roster.Seat("n3")
	moved, moveErr := Move(roster, "n3", "10.0.0.33")
	again, admitErr := Admit(roster.Without("n3"), old)
	if moveErr != nil || admitErr != nil || !again.Next.Has("n3") {
		t.Fatalf("the move ended with %v, and the replacement with %+v, %v", moveErr, again.Next, admitErr)
	}
	if !moved.Next.Keeps(old) || again.Next.Keeps(old) {
		t.Errorf("after a move the roster is %+v, and after a replacement %+v", moved.Next, again.Next)
	}
}

func TestTheSecondVoterHoldsEveryMessage(t *testing.T) {
	view := cluster("bsd")
	view.Self.Etcd.ID = 0
	if MayVote(view) {
		t.Error("a node that is still copying would be the second voter")
	}
	view.Peers[1].Contact, view.Peers[1].Report.Etcd.ID = gossip.Heard, 3
	if !MayVote(view) {
		t.Error("a third voter has to wait")
	}
}

func TestRenumberingKeepsTheMembers(t *testing.T) {
	stored := cluster("ssw").Self.Roster
	file := &gossip.Roster{Seats: []gossip.Seat{{Name: "gone", Address: "x"}, {Name: "n1", Address: "a"}, {Name: "n2", Address: "b"}}}
	if _, err := Renumber(stored, file); err == nil || !strings.Contains(err.Error(), "lacks n3") {
		t.Errorf("got %v", err)
	}
	next, err := Renumber(stored, file.With(gossip.Seat{Name: "n3", Address: "c"}))
	if err != nil || next.Serial != stored.Serial || next.String() != "{n1 at a, n2 at b, the witness n3 at c}" {
		t.Errorf("got %+v, %v", next, err)
	}
}
