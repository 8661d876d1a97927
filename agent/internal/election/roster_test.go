package election

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// seat gives every node the same roster, with these witnesses.
func (s *scene) seat(witnesses string) *gossip.Roster {
	roster := &gossip.Roster{Serial: 3}
	for _, name := range []string{"n1", "n2", "n3"} {
		roster.Seats = append(roster.Seats, gossip.Seat{Name: name, Address: "host-" + name, Witness: strings.Contains(witnesses, name)})
	}
	for name, report := range s.reports {
		if report.Roster = roster; roster.Seat(name).Witness {
			report.Log, report.Promised = nil, 0
		}
	}
	return roster
}

func TestCompareUnderARoster(t *testing.T) {
	pair := func(s *scene) { s.seat("n1"); s.inSync("n2", "n3"); s.oneCopyIsEnough() }
	for _, story := range []struct {
		name    string
		arrange func(*scene)
		want    string
	}{
		{"a witness draws up the charter", pair, "roster 3, founders {n1, n2, n3}, in sync {n2, n3}"},
		{"a node knows a later roster", func(s *scene) {
			later := s.seat("")
			s.reports["n3"].Roster = later.With(gossip.Seat{Name: "n4"})
		}, "waiting for n3 to compare records"},
		{"a node was renumbered otherwise", func(s *scene) {
			other := s.seat("").With(gossip.Seat{Name: "n1", Address: "typo"})
			other.Serial, s.reports["n2"].Roster = 3, other
		}, "waiting for n2 to compare records"},
		{"a forgotten member and a lost disk may have confirmed alone", func(s *scene) {
			s.seat("")
			s.inSync("n1", "n2", "n4")
			s.wipe("n1")
		}, "waiting for the earlier disks of n1 and n4"},
		{"the disks missed that min_copies fell", func(s *scene) {
			s.seat("")
			s.reports["n2"].MinCopies = 1
			s.wipe("n1")
		}, "waiting for the earlier disks of n1,"},
	} {
		s := restarted()
		s.halt()
		story.arrange(s)
		step := Compare(s.seenBy("n1"))
		got := step.Reason
		if next := step.Adopt; next != nil {
			got = fmt.Sprintf("roster %d, founders %s, in sync %s", next.Roster.Serial, next.Founders, next.First.InSync)
		}
		if !strings.HasPrefix(got, story.want) {
			t.Errorf("%s: %s", story.name, got)
		}
	}
}

func TestABlankNodeJoinsOnlyInItsOwnSeat(t *testing.T) {
	for want, arrange := range map[string]func(*scene, *gossip.Roster){
		"joining the cluster of n1": func(*scene, *gossip.Roster) {},
		"waiting: the cluster of n2 has no seat for n3 at host-n3; run agentctl join_cluster host-n2 here": func(s *scene, r *gossip.Roster) {
			s.reports["n2"].Roster = r.Without("n3")
		},
		"waiting: the cluster of n1 has no seat for n3 at elsewhere": func(s *scene, r *gossip.Roster) {
			s.reports["n3"].Roster = r.With(gossip.Seat{Name: "n3", Address: "elsewhere"})
		},
		"waiting for a member of the cluster that has given this node a seat": func(s *scene, _ *gossip.Roster) {
			s.reports["n1"].Charter, s.reports["n2"].Charter = nil, nil
		},
	} {
		s := restarted()
		s.reports["n3"].Charter = nil
		arrange(s, s.seat(""))
		if got := Found(s.seenBy("n3")); !strings.HasPrefix(got.Reason, want) || (got.Join != nil) != strings.HasPrefix(want, "joining") {
			t.Errorf("got %q, want %q", got.Reason, want)
		}
	}
}

func TestAWitnessCannotBeForced(t *testing.T) {
	s := restarted()
	s.seat("n3")
	if _, err := Force(s.seenBy("n3"), ForceFacts{}); err == nil || !strings.Contains(err.Error(), "n3 is a witness") {
		t.Errorf("got %v", err)
	}
}
