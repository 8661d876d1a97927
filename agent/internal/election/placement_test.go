package election

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// order is known to one node only, as just after it was given.
func (s *scene) order(at string, subject gossip.Subject, order gossip.Order) {
	if s.reports[at].Orders == nil {
		s.reports[at].Orders = gossip.Orders{}
	}
	order.Count = max(order.Count, 1)
	s.reports[at].Orders[subject] = order
}

func (s *scene) maintain()            { s.order("n3", gossip.Maintenance, gossip.Order{On: true}) }
func (s *scene) standBy(node string)  { s.order("n3", gossip.Standby(node), gossip.Order{On: true}) }
func (s *scene) unreached(at string)  { s.reports[at].Unreached = true }
func (s *scene) unplugged(at string)  { s.reports[at].LinkTrouble = "no carrier" }
func (s *scene) lockedOut(at string)  { s.reports[at].EtcdTrouble = "wrong password" }
func (s *scene) failedOnce(at string) { s.reports[at].Failures = &control.Failures{Count: 1} }

func (s *scene) bar(nodes ...string) {
	for _, node := range nodes {
		s.reports[node].Failures = &control.Failures{Count: 3, Barred: true}
	}
}

func TestCandidates(t *testing.T) {
	for _, story := range []struct {
		name    string
		arrange func(*scene)
		want    string
	}{
		{"seniority", func(*scene) {}, "n1 n2 n3"},
		{"priority", func(s *scene) { s.reports["n3"].Priority, s.reports["n1"].Priority = 1, -1 }, "n3 n2 n1"},
		{"health comes before priority", func(s *scene) { s.reports["n1"].Priority = 9; s.unreached("n1") }, "n2 n3 n1"},
		{"the worse the fault, the later the turn", func(s *scene) { s.unplugged("n1"); s.bar("n2"); s.unreached("n3") }, "n3 n2 n1"},
		{"the last turn without etcd", func(s *scene) { s.lockedOut("n1"); s.unplugged("n2") }, "n3 n2 n1"},
		{"barred nodes are better than none", func(s *scene) { s.bar("n1", "n2", "n3") }, "n1 n2 n3"},
		{"standby", func(s *scene) { s.standBy("n2") }, "n1 n3"},
		{"a restart goes before priority", func(s *scene) { s.reports["n3"].Priority = 1; s.resign("n1") }, "n1 n3 n2"},
		{"maintenance", (*scene).maintain, "n1"},
		{"maintenance outweighs standby", func(s *scene) { s.maintain(); s.standBy("n1") }, "n1"},
		{"a handover in maintenance", func(s *scene) { s.maintain(); s.resign("n3") }, "n3 n1"},
		{"a death in maintenance", func(s *scene) { s.maintain(); s.lose(gossip.Silent) }, ""},
		{"and an operator's answer", func(s *scene) {
			s.maintain()
			s.lose(gossip.Silent)
			s.order("n3", gossip.Move, gossip.Order{To: "n3", Epoch: 4})
		}, "n3"},
		{"which is good for one epoch", func(s *scene) { s.maintain(); s.order("n3", gossip.Move, gossip.Order{To: "n3", Epoch: 3}) }, "n1"},
		{"a revival outweighs standby", func(s *scene) {
			s.standBy("n1")
			self := s.reports["n2"]
			self.Record.ForcedAt = 4
			self.Charter = &gossip.Charter{First: self.Record}
		}, "n1 n2 n3"},
	} {
		s := newScene()
		story.arrange(s)
		if got := strings.Join(Candidates(s.seenBy("n2")), " "); got != story.want {
			t.Errorf("%s: got %q, want %q", story.name, got, story.want)
		}
	}
}

func TestOrdersKeepANodeFromTakingOver(t *testing.T) {
	for want, arrange := range map[string]func(*scene){
		"maintenance is on, so the service waits for n1": func(s *scene) {
			s.order("n2", gossip.Maintenance, gossip.Order{Count: 2}) // from before it went away
			s.order("n3", gossip.Maintenance, gossip.Order{Count: 3, On: true})
		},
		"n2 is on standby until agentctl unstandby n2": func(s *scene) { s.standBy("n2") },
		"hears too few others to know":                 func(s *scene) { s.contacts["n3"], s.Unleased, s.OutOfTouch = gossip.Silent, true, true },
	} {
		s := newScene()
		s.lose(gossip.Silent)
		arrange(s)
		s.View, s.VacantFor = s.seenBy("n2"), time.Hour
		if decision := Decide(s.Observation); decision.TakeOver || !strings.Contains(decision.Reason, want) {
			t.Errorf("got %+v, want %q", decision, want)
		}
	}
}

func (m Move) summary() string {
	if m == (Move{}) {
		return "stay"
	}
	return fmt.Sprintf("%s after %s: %s", m.To, m.After, m.Reason)
}

func TestRelocate(t *testing.T) {
	prefer := func(s *scene) { s.reports["n3"].Priority = 1 }
	for _, story := range []struct {
		name     string
		failback time.Duration
		arrange  func(*scene)
		want     string
	}{
		{"no failback by default", 0, prefer, "stay"},
		{"failback", time.Minute, prefer, "n3 after 1m0s: n3 has a higher priority, and has been ready for 1m0s"},
		{"not among equals", time.Minute, func(*scene) {}, "stay"},
		{"not to a node that has failed", time.Minute, func(s *scene) { prefer(s); s.failedOnce("n3") }, "stay"},
		{"nor to one that is behind", time.Minute, func(s *scene) { prefer(s); s.inSync("n1", "n2") }, "stay"},
		{"nor to one that cannot use the external etcd", time.Minute, func(s *scene) { prefer(s); s.lockedOut("n3") }, "stay"},
		{"nor to one with no vote in the embedded one", time.Minute, func(s *scene) { prefer(s); s.reports["n1"].Etcd.ID = 1 }, "stay"},
		{"nor in maintenance", time.Minute, func(s *scene) { prefer(s); s.maintain() }, "stay"},
		{"standby", 0, func(s *scene) { s.standBy("n1"); s.standBy("n2") }, "n3 after 0s: n1 is on standby"},
		{"standby with nowhere to go", 0, func(s *scene) { s.standBy("n1"); s.inSync("n1") }, "stay"},
		{"or with nobody who could take over", 0, func(s *scene) { s.standBy("n1"); s.lockedOut("n2"); s.lockedOut("n3") }, "stay"},
		{"a hung disk, even to a barred node", 0, func(s *scene) { s.reports["n1"].DiskTrouble = "hung"; s.bar("n2", "n3") }, "n2 after 0s: hung"},
		{"but not in maintenance", 0, func(s *scene) { s.reports["n1"].DiskTrouble = "hung"; s.maintain() }, "stay"},
		{"pings", 0, func(s *scene) { s.unreached("n1"); s.unreached("n2") }, "n3 after 3s: n1 reaches none of its ping targets, and n3 does"},
		{"no node reaches them", 0, func(s *scene) { s.unreached("n1"); s.unreached("n2"); s.unreached("n3") }, "stay"},
		{"only barred nodes do", 0, func(s *scene) { s.unreached("n1"); s.bar("n2", "n3") }, "stay"},
		{"a link, even to a barred node", 0, func(s *scene) { s.unplugged("n1"); s.unplugged("n2"); s.bar("n3") }, "n3 after 3s: no carrier"},
		{"no node has a link", 0, func(s *scene) { s.unplugged("n1"); s.unplugged("n2"); s.unplugged("n3") }, "stay"},
		{"a link that fails wherever the service goes", 0, func(s *scene) { s.unplugged("n1"); s.bar("n1", "n2", "n3") }, "stay"},
	} {
		s := newScene()
		story.arrange(s)
		if got := Relocate(s.seenBy("n1"), Patience{Network: 3 * time.Second, Failback: story.failback}).summary(); got != story.want {
			t.Errorf("%s: got %q, want %q", story.name, got, story.want)
		}
	}
}

func TestRecover(t *testing.T) {
	for _, story := range []struct {
		name     string
		mayRetry bool
		arrange  func(*scene)
		want     string
	}{
		{"below the threshold", false, func(s *scene) { s.failedOnce("n1") }, "n1 after 0s: it broke"},
		{"at it", false, func(s *scene) { s.bar("n1", "n2") }, "n3 after 0s: its fail count has reached 3: it broke"},
		{"everywhere", false, func(s *scene) { s.bar("n1", "n2", "n3") }, "stay"},
		{"everywhere, and for long", true, func(s *scene) { s.bar("n1", "n2", "n3") }, "n1 after 0s: no other node is a better place: it broke"},
		{"the rest are unfit", false, func(s *scene) { s.bar("n1"); s.standBy("n2"); s.unplugged("n3") }, "stay"},
		{"in maintenance", true, func(s *scene) { s.bar("n1"); s.maintain() }, "stay"},
	} {
		s := newScene()
		story.arrange(s)
		if got := Recover(s.seenBy("n1"), "it broke", story.mayRetry).summary(); got != story.want {
			t.Errorf("%s: got %q, want %q", story.name, got, story.want)
		}
	}
}
