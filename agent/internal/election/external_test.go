package election

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// aloneWithExternalEtcd is what n2 sees once it has lost n1, and n3 if there are three nodes.
func aloneWithExternalEtcd(nodes int, contact gossip.Contact) Observation {
	s := newScene()
	s.lose(contact)
	s.contacts["n3"] = gossip.Silent
	s.View, s.EtcdAnswers = s.seenBy("n2"), true
	s.Peers, s.Self.Record.InSync, s.Self.Record.MinCopies = s.Peers[:nodes-1], s.Self.Record.InSync[:nodes], nodes-1
	s.Self.Charter, s.Self.Roster, s.Self.Log = &gossip.Charter{Prefix: "/warren/"}, &gossip.Roster{}, &gossip.Log{End: 7}
	return s.Observation
}

func TestExternalEtcdAsArbiter(t *testing.T) {
	for _, story := range []struct {
		nodes             int
		contact           gossip.Contact
		answers, unleased bool
		want              string
	}{
		{2, gossip.Refusing, true, false, "true: n1 refuses connections, and the external etcd breaks the tie"},
		{2, gossip.Silent, true, false, "false: waiting: n1 is silent, but still holds its lease in the external etcd"},
		{2, gossip.Silent, true, true, "true: n1 is silent, and its lease has expired"},
		{2, gossip.Refusing, false, false, "false: waiting: this node is in touch with 1 of 2 nodes, and a quorum needs 2"},
		{3, gossip.Silent, true, true, "false: waiting: this node is in touch with 1 of 3 nodes, and a quorum needs 2"},
	} {
		o := aloneWithExternalEtcd(story.nodes, story.contact)
		o.EtcdAnswers, o.Unleased = story.answers, story.unleased
		if decision := Decide(o); fmt.Sprintf("%t: %s", decision.TakeOver, decision.Reason) != story.want {
			t.Errorf("got %+v\nwant %s", decision, story.want)
		}
	}
}

func TestLastOfThreeIsForcedThroughTheExternalEtcd(t *testing.T) {
	view := aloneWithExternalEtcd(3, gossip.Silent).View
	if plan, err := Force(view, ForceFacts{EtcdAnswers: true}); err != nil || plan.Revive || !strings.HasPrefix(plan.Loss, "Nothing is lost") {
		t.Errorf("got %+v, %v", plan, err)
	}
	if _, err := Force(view, ForceFacts{}); !strings.Contains(fmt.Sprint(err), "the external etcd does not answer") {
		t.Errorf("without etcd, got %v", err)
	}
}

func TestRecordsAreComparedOnlyOnceAllNameOneEtcd(t *testing.T) {
	s := newScene()
	for _, report := range s.reports {
		report.Charter, report.Settings = &gossip.Charter{Prefix: "/warren/"}, map[string]string{gossip.EndpointsKey: "old"}
	}
	s.reports["n2"].Settings[gossip.EndpointsKey], s.reports["n2"].Doubt = "new", "etcd is empty"
	if step := Compare(s.seenBy("n1")); step.Halt != "" || fmt.Sprint(step.Awaited) != "[n2]" {
		t.Errorf("got %+v", step)
	}
}
