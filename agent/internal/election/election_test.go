package election

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

func member(name string) replicate.Member {
	return replicate.Member{Node: name, Disk: "disk of " + name}
}

// scene is three nodes in sync, with n1 active at epoch 4.
type scene struct {
	reports  map[string]*gossip.Report
	contacts map[string]gossip.Contact
	Observation
}

func newScene() *scene {
	s := &scene{reports: map[string]*gossip.Report{}, contacts: map[string]gossip.Contact{}, Observation: Observation{Turn: time.Second}}
	for _, name := range []string{"n1", "n2", "n3"} {
		s.reports[name] = &gossip.Report{Member: member(name), Eligible: true, Promised: 4, Trust: gossip.Trusts}
		s.contacts[name] = gossip.Heard
	}
	s.inSync("n1", "n2", "n3")
	s.reports["n1"].Claims, s.reports["n1"].Trust = 4, gossip.Unsure
	s.reports["n1"].LagBlocks = map[string]uint64{"n1": 0, "n2": 0, "n3": 0}
	return s
}

func (s *scene) inSync(names ...string) {
	record := replicate.Record{Serial: 9, Epoch: 4, Primary: member("n1"), MinCopies: 2}
	for _, name := range names {
		record.InSync = append(record.InSync, member(name))
	}
	for _, report := range s.reports {
		report.Record = record
	}
}

func (s *scene) lose(contact gossip.Contact) {
	s.contacts["n1"], s.reports["n2"].Trust, s.reports["n3"].Trust = contact, gossip.Doubts, gossip.Doubts
}

func (s *scene) resign(successor string) {
	s.reports["n1"].Claims, s.reports["n1"].Successor = 0, successor
}

func (s *scene) seenBy(self string) gossip.View {
	view := gossip.View{Self: *s.reports[self]}
	for _, name := range []string{"n1", "n2", "n3"} {
		if name != self {
			view.Peers = append(view.Peers, gossip.Peer{Name: name, Contact: s.contacts[name], Report: *s.reports[name]})
		}
	}
	return view
}

func TestDecide(t *testing.T) {
	for _, story := range []struct {
		name, self string
		arrange    func(*scene)
		want       string
	}{
		{"all is well", "n2", func(*scene) {}, "following n1"},
		{"behind", "n3", func(s *scene) { s.inSync("n1", "n2") }, "catching up with n1"},
		{"just started", "n2", func(s *scene) { s.contacts["n1"] = gossip.Unknown }, "listening for n1"},
		{"a crash", "n2", func(s *scene) { s.lose(gossip.Refusing) },
			"TAKE OVER: n1 refuses connections, and 2 of 3 nodes agree"},
		{"a junior waits", "n3", func(s *scene) { s.lose(gossip.Silent) },
			"waiting for n2 to take over: n1 is silent, and 2 of 3 nodes agree"},
		{"a senior has much to replay", "n3", func(s *scene) { s.lose(gossip.Silent); s.reports["n2"].Replaying = true },
			"TAKE OVER: n1 is silent, and 2 of 3 nodes agree"},
		{"a junior's turn comes", "n3", func(s *scene) { s.lose(gossip.Silent); s.VacantFor = time.Second },
			"TAKE OVER: n1 is silent, and 2 of 3 nodes agree"},
		{"the senior is stopping", "n3", func(s *scene) { s.lose(gossip.Silent); s.reports["n2"].Eligible = false },
			"TAKE OVER: n1 is silent, and 2 of 3 nodes agree"},
		{"outside the set", "n3", func(s *scene) { s.lose(gossip.Silent); s.inSync("n1", "n2"); s.VacantFor = time.Hour },
			"not taking over, although n1 is silent, and 2 of 3 nodes agree: only {n1, n2} hold every message"},
		{"a new disk under an old name", "n2", func(s *scene) { s.lose(gossip.Silent); s.reports["n2"].Member.Disk = "new" },
			"not taking over, although n1 is silent, and 2 of 3 nodes agree: only {n1, n2, n3} hold every message, and that means this node's earlier disk"},
		{"the switch is coming back", "n2", func(s *scene) { s.lose(gossip.Silent); s.Rejoining = true }, "listening for n1"},
		{"a restarted primary that learns nothing", "n2", func(s *scene) {
			s.resign("")
			s.reports["n1"].Record, s.Unleased, s.VacantFor = replicate.Record{}, true, time.Second
		},
			"TAKE OVER, keeping n1: n1 no longer leads epoch 4"},
		{"one broken link, and an etcd outage", "n2", func(s *scene) { s.contacts["n1"], s.Unleased = gossip.Silent, true },
			"waiting: n1 is silent here, but n3 still hears it"},
		{"a lapsed lease alone", "n2", func(s *scene) { s.Unleased = true }, "following n1"},
		{"alone", "n2", func(s *scene) { s.lose(gossip.Silent); s.contacts["n3"] = gossip.Silent },
			"waiting: this node is in touch with 1 of 3 nodes, and a quorum needs 2"},
		{"expiry is the backstop", "n2", func(s *scene) { s.lose(gossip.Silent); s.contacts["n3"], s.Unleased = gossip.Silent, true },
			"TAKE OVER: n1 is silent, and its lease has expired"},
		{"a doubt about an older epoch", "n2", func(s *scene) { s.lose(gossip.Silent); s.reports["n3"].Record.Epoch = 3 },
			"waiting: n1 is silent, but only 1 of 3 nodes agree"},
		{"the winner's report is late", "n2", func(s *scene) { s.reports["n1"].Claims, s.reports["n1"].Record.Epoch = 0, 3 },
			"following n1"},
		{"a handover skips seniority", "n3", func(s *scene) { s.resign("n3") }, "TAKE OVER, keeping n1: n1 handed over to n3"},
		{"a handover to another", "n2", func(s *scene) { s.resign("n3") }, "waiting for n3 to take over: n1 handed over to n3"},
		{"a handover on SIGTERM", "n2", func(s *scene) { s.resign("n2"); s.reports["n1"].Eligible = false },
			"TAKE OVER: n1 handed over to n2"},
		{"a failed handover comes back", "n1", func(s *scene) { s.resign("n3"); s.VacantFor = 2 * time.Second },
			"TAKE OVER, keeping n1: n1 handed over to n3"},
		{"a restarted active", "n1", func(s *scene) { s.resign("") }, "TAKE OVER, keeping n1: n1 no longer leads epoch 4"},
		{"a wiped active", "n2", func(s *scene) { s.reports["n1"].Member.Disk = "new" }, "TAKE OVER: n1 has a new disk"},
		{"etcd is behind a disk", "n2", func(s *scene) { s.resign("n2"); s.reports["n3"].Promised = 7 },
			"waiting for etcd to show the record of epoch 7, which n3 has met"},
	} {
		t.Run(story.name, func(t *testing.T) {
			s := newScene()
			story.arrange(s)
			s.View = s.seenBy(story.self)
			decision := Decide(s.Observation)
			got := decision.Reason
			if decision.TakeOver && decision.KeepOldPrimary {
				got = "TAKE OVER, keeping n1: " + got
			} else if decision.TakeOver {
				got = "TAKE OVER: " + got
			}
			if got != story.want {
				t.Errorf("got  %s\nwant %s", got, story.want)
			}
		})
	}
}

func TestSuccessor(t *testing.T) {
	for _, story := range []struct {
		wanted  string
		arrange func(*scene)
		want    string
	}{
		{"", func(*scene) {}, "n2"},
		{"n3", func(*scene) {}, "n3"},
		{"", func(s *scene) { s.contacts["n2"] = gossip.Silent }, "n3"},
		{"", func(s *scene) { s.inSync("n1", "n2"); delete(s.reports["n1"].LagBlocks, "n2") }, "no other node is in sync and ready to take over"},
		{"n1", func(*scene) {}, "n1 is active already"},
		{"n9", func(*scene) {}, `the cluster has no node named "n9"`},
		{"n3", func(s *scene) { s.contacts["n3"] = gossip.Refusing }, "n3 is not in sync: n1 is not in touch with it"},
		{"n3", func(s *scene) { s.inSync("n1", "n2"); s.reports["n1"].LagBlocks["n3"] = 70 },
			"n3 is not in sync: it lacks 70 blocks, so try again when it has caught up"},
		{"n3", func(s *scene) { s.reports["n3"].Eligible, s.reports["n3"].Reason = false, "shutting down" },
			"n3 is not ready to take over: shutting down"},
	} {
		s := newScene()
		story.arrange(s)
		got, err := Successor(s.seenBy("n1"), story.wanted)
		if err != nil {
			got = err.Error()
		}
		if got != story.want {
			t.Errorf("got  %s\nwant %s", got, story.want)
		}
	}
}

func TestFound(t *testing.T) {
	for _, story := range []struct {
		self        string
		arrange     func(*scene)
		found, join bool
		want        string
	}{
		{"n1", func(*scene) {}, true, false, "founding a cluster: every node is blank"},
		{"n2", func(*scene) {}, false, false, "waiting for n1 to found the cluster"},
		{"n1", func(s *scene) { s.contacts["n3"] = gossip.Silent }, false, false,
			"waiting for n3: a new cluster needs every node to say that it is blank"},
		{"n1", func(s *scene) { s.reports["n3"].Settings = map[string]string{"nodes": "others"} }, false, false,
			"waiting: the settings of n3 differ from this node's"},
		{"n1", func(s *scene) { s.reports["n3"].Charter = &gossip.Charter{Cluster: "a"} }, false, true, "joining the cluster of n3"},
		{"n1", func(s *scene) {
			s.reports["n2"].Charter, s.reports["n3"].Charter = &gossip.Charter{Cluster: "a"}, &gossip.Charter{Cluster: "b"}
		}, false, false, "waiting: n2 and n3 belong to different clusters"},
	} {
		s := newScene()
		story.arrange(s)
		got := Found(s.seenBy(story.self))
		if got.Reason != story.want || (len(got.Founders) == 3) != story.found || (got.Join != nil) != story.join {
			t.Errorf("got %+v, want %s", got, story.want)
		}
	}
}
