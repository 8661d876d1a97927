package election

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// restarted is three members with equal logs, of which none leads.
func restarted() *scene {
	s := newScene()
	for _, r := range s.reports {
		r.Charter = &gossip.Charter{Cluster: "c", Generation: gossip.Generation{Number: 1}}
		r.Log, r.Trust, r.Claims = &gossip.Log{LastEpoch: 4, End: 50, Committed: 49}, gossip.Doubts, 0
	}
	return s
}

func (s *scene) halt() {
	for _, r := range s.reports {
		r.Doubt, r.Halted = "etcd is behind", true
	}
}

func (s *scene) wipe(name string) {
	r := s.reports[name]
	r.Member.Disk, r.Log, r.Promised = "new", &gossip.Log{}, 0
}

func (s *scene) oneCopyIsEnough() {
	for _, r := range s.reports {
		r.Record.MinCopies = 1
	}
}

func TestBehind(t *testing.T) {
	knew := *restarted().reports["n1"]
	for want, change := range map[string]func(*replicate.Record){
		"": func(r *replicate.Record) { r.Serial++ },
		"etcd has gone back to record 8, and n1 knows record 9": func(r *replicate.Record) { r.Serial-- },
		"etcd has gone back to epoch 3, and n1 has met epoch 4": func(r *replicate.Record) { r.Serial, r.Epoch = 12, 3 },
		"etcd's record 9 is not the one that n1 knows":          func(r *replicate.Record) { r.InSync = r.InSync[:2] },
	} {
		stored := knew.Record
		change(&stored)
		if got := Behind(stored, knew); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNobodyTakesOverWhileEtcdIsInDoubt(t *testing.T) {
	s := restarted()
	s.contacts["n3"], s.reports["n2"].Doubt = gossip.Silent, "etcd is behind"
	got := Decide(Observation{View: s.seenBy("n1"), Unleased: true})
	if got.TakeOver || got.Reason != "waiting for n3 to compare records, because etcd is behind" {
		t.Errorf("got %+v", got)
	}
}

func TestCompare(t *testing.T) {
	for _, story := range []struct {
		name    string
		arrange func(*scene)
		want    string
	}{
		{"one member's data is lost", func(s *scene) { s.reports["n2"].EtcdData = gossip.EtcdDataLost }, ""},
		{"a majority's is", func(s *scene) {
			s.reports["n2"].EtcdData, s.reports["n3"].EtcdData = gossip.EtcdDataLost, gossip.EtcdDataLost
		}, "stopping to compare records, because etcd has lost its data on n2 and n3"},
		{"one still runs", func(s *scene) { s.halt(); s.reports["n2"].Halted = false }, "waiting for n2 to compare records, because etcd is behind"},
		{"equal logs", (*scene).halt, "record 10, epoch 4: [{n1 disk of n1} {n2 disk of n2} {n3 disk of n3}]"},
		{"the disks missed a takeover and a drop", func(s *scene) {
			s.halt()
			s.reports["n2"].Log, s.reports["n3"].Log = &gossip.Log{LastEpoch: 5, End: 48, Committed: 47}, &gossip.Log{LastEpoch: 5, End: 49, Committed: 48}
			s.reports["n1"].Log.Committed, s.reports["n2"].Promised = 40, 6
		}, "record 10, epoch 6: [{n3 disk of n3} {n2 disk of n2}]"},
		{"the runner-up lacks a committed block", func(s *scene) {
			s.halt()
			s.reports["n2"].Log = &gossip.Log{LastEpoch: 4, End: 60, Committed: 59}
		}, "record 10, epoch 4: [{n2 disk of n2} {n1 none}]"},
		{"one disk is new", func(s *scene) { s.halt(); s.wipe("n1") }, "record 10, epoch 4: [{n2 disk of n2} {n3 disk of n3}]"},
		{"the runner-up may lack what only the best and a lost disk confirmed", func(s *scene) {
			s.halt()
			s.wipe("n3")
			s.reports["n2"].Log = &gossip.Log{LastEpoch: 4, End: 51, Committed: 50}
		}, "record 10, epoch 4: [{n2 disk of n2} {n1 none}]"},
		{"a passive is new, and one copy was enough", func(s *scene) { s.halt(); s.oneCopyIsEnough(); s.wipe("n2") },
			"record 10, epoch 4: [{n1 disk of n1} {n3 disk of n3}]"},
		{"the primary is new, and may have confirmed alone", func(s *scene) { s.halt(); s.oneCopyIsEnough(); s.wipe("n1") },
			"waiting for the earlier disks of n1, which may hold messages that no other does: put them back, or run agentctl failover --force"},
		{"a new node may have taken over", func(s *scene) { s.halt(); s.oneCopyIsEnough(); s.wipe("n2"); s.reports["n3"].Promised = 5 },
			"waiting for the earlier disks of n2, which may hold messages that no other does: put them back, or run agentctl failover --force"},
		{"another cluster has a later charter", func(s *scene) {
			s.reports["n3"].Charter = &gossip.Charter{Cluster: "other", Generation: gossip.Generation{Number: 1}, Refounded: 1}
		}, ""},
		{"two are new", func(s *scene) { s.halt(); s.wipe("n2"); s.wipe("n3") },
			"waiting for the earlier disks of n2 and n3, which may hold messages that no other does: put them back, or run agentctl failover --force"},
	} {
		s := restarted()
		story.arrange(s)
		step := Compare(s.seenBy("n1"))
		got := step.Reason
		if next := step.Adopt; next != nil {
			got = fmt.Sprintf("record %d, epoch %d: %v", next.First.Serial, next.First.Epoch, []replicate.Member(next.First.InSync))
		}
		if got != story.want {
			t.Errorf("%s:\n got %s\nwant %s", story.name, got, story.want)
		}
		if Compare(s.seenBy("n2")).Adopt != nil {
			t.Errorf("%s: a second node draws up a charter", story.name)
		}
	}
}

func TestMaintenanceOutlastsANewEtcd(t *testing.T) {
	s := restarted()
	s.halt()
	s.maintain()
	for _, r := range s.reports {
		r.Record.Primary = member("n3")
	}
	next := Compare(s.seenBy("n1")).Adopt
	for _, r := range s.reports {
		r.Charter, r.Record = next, next.First
	}
	if got := fmt.Sprint(Candidates(s.seenBy("n1")), next.First.InSync); got != "[n3] "+(replicate.Set{member("n3"), member("n1"), member("n2")}).String() {
		t.Errorf("the candidates and the set are %s", got)
	}
}

func TestForce(t *testing.T) {
	outsider := func(s *scene) {
		s.inSync("n1")
		s.contacts["n1"], s.reports["n3"].Log.End = gossip.Silent, 55
	}
	leading := func(s *scene) {
		s.inSync("n1", "n2")
		for _, r := range s.reports {
			r.Record.Primary = member("n2")
		}
		s.contacts["n1"], s.reports["n2"].Claims, s.reports["n3"].Trust = gossip.Silent, 4, gossip.Trusts
	}
	answers := ForceFacts{EtcdAnswers: true}
	for _, story := range []struct {
		arrange func(*scene)
		sight   ForceFacts
		want    string
	}{
		{outsider, answers, "revive false, best n3, off [n1]: Whatever {n1} confirmed after block 50 is lost"},
		{func(s *scene) { s.contacts["n1"], s.contacts["n3"] = gossip.Silent, gossip.Refusing }, ForceFacts{}, "revive true, best n2, off [n1]: n2 was in sync"},
		{func(s *scene) { s.contacts["n1"], s.reports["n3"].Doubt = gossip.Refusing, "behind" }, answers, "revive true, best n2, off []"},
		{func(s *scene) { s.reports["n1"].Claims = 4 }, answers, "n1 is active"},
		{func(s *scene) { outsider(s); s.reports["n3"].Trust = gossip.Trusts }, answers, "n3 still hears the active, n1"},
		{outsider, ForceFacts{EtcdAnswers: true, Leased: true}, "n1 still holds its lease"},
		{func(s *scene) { s.inSync("n1", "n3"); s.contacts["n1"] = gossip.Silent }, answers, "there is no need: n3 is in sync"},
		{leading, ForceFacts{EtcdAnswers: true, Leased: true}, "n2 is active"},
		{leading, ForceFacts{EtcdAnswers: true, Leased: true, Stuck: true}, "revive false, best n2, off []: n2 leads, but can confirm nothing"},
		{func(s *scene) { leading(s); s.reports["n3"].Doubt = "behind" }, ForceFacts{Stuck: true}, "revive true, best n2, off [n1]"},
		{outsider, ForceFacts{}, "there is no need: 2 of 3 nodes are up"},
		{(*scene).halt, ForceFacts{}, "there is no need: all nodes are in touch"},
		{func(s *scene) { outsider(s); s.reports["n2"].Log.Partial = true }, answers, "n2 was still getting its first copy"},
	} {
		s := restarted()
		story.arrange(s)
		plan, err := Force(s.seenBy("n2"), story.sight)
		got := fmt.Sprintf("revive %t, best %s, off %v: %s", plan.Revive, plan.BestLog, plan.MustBeOff, plan.Loss)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, story.want) {
			t.Errorf("\n got %s\nwant %s", got, story.want)
		}
	}
}

// n1 was revived, and so was n2, which n3 has joined. The operator gives up n2's side.
func TestRivalRevivals(t *testing.T) {
	s := restarted()
	kept, givenUp := Revive(s.seenBy("n1"), "a"), Revive(s.seenBy("n2"), "b")
	s.reports["n1"].Charter, s.reports["n2"].Charter, s.reports["n3"].Charter = kept, givenUp, givenUp
	deafToN1 := func() gossip.View {
		view := s.seenBy("n2")
		view.Peers[0] = gossip.Peer{Name: "n1", Contact: gossip.Silent, Foreign: &kept.Generation}
		return view
	}
	if later := Superseding(deafToN1()); later != nil {
		t.Errorf("n2 yields to %+v unasked", later)
	}
	if plan, err := Reset(deafToN1()); err != nil || plan.RevivedOn != "n1" {
		t.Errorf("the reset is %+v, %v", plan, err)
	}

	s.reports["n2"].Charter = nil
	justStarted := s.seenBy("n2")
	justStarted.Peers[0] = gossip.Peer{Name: "n1"}
	for when, view := range map[string]gossip.View{"before n1's next report": deafToN1(), "after a restart": justStarted, "hearing both": s.seenBy("n2")} {
		if step := Found(view); step.Join != nil {
			t.Errorf("%s, n2 is %s", when, step.Reason)
		}
	}
	s.reports["n3"].Charter = nil
	if step := Found(s.seenBy("n2")); step.Join == nil || step.Join.Charter != kept {
		t.Errorf("with n3 reset too, n2 is %s", step.Reason)
	}
}
