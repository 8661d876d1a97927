package page

import (
	"slices"
	"strings"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
)

// judgesEachState gives the page's own code the states that would take long to bring about.
func judgesEachState(s site) {
	lose := func(n *control.NodeStatus) { n.Role, n.LagBlocks = control.RoleUnreachable, nil }
	for _, c := range []struct {
		want   string
		stale  bool
		change func(*control.Status)
	}{
		{"good: Safe", false, func(*control.Status) {}},
		{"unknown: Reconnecting", true, func(*control.Status) {}},
		{"good: Safe", false, func(s *control.Status) { s.Nodes[1].Standby = true }},
		{"warn: Degraded", false, func(s *control.Status) { s.Nodes[1].Standby, s.Nodes[2].Standby = true, true }},
		{"warn: Degraded", false, func(s *control.Status) { lose(&s.Nodes[2]) }},
		{"warn: Degraded", false, func(s *control.Status) { s.Nodes[2].InSync = false }},
		{"warn: Degraded", false, func(s *control.Status) { s.EtcdLeader = "" }},
		{"warn: Degraded", false, func(s *control.Status) { s.ExternalEtcd = &control.ExternalEtcd{} }},
		{"warn: In maintenance", false, func(s *control.Status) {
			s.Maintenance, s.MaintenanceSince = true, s.MaintenanceSince.AddDate(2025, 0, 0)
		}},
		{"warn: n1 is serving, with no other node", false, func(s *control.Status) { s.Nodes, s.MinCopies = s.Nodes[:1], 1 }},
		{"warn: n1 is serving, with 1 warning", false, func(s *control.Status) { s.Warnings = []string{"a certificate expires"} }},
		{"warn: Degraded", false, func(s *control.Status) {
			s.Partitions = []control.Partition{{Node: "n2", Unheard: []string{"n3"}}, {Node: "n3", Unheard: []string{"n2"}}}
		}},
		{"good: Safe: n1 is serving, and another node is ready", false, func(s *control.Status) { s.SharedDisk, s.Nodes[2].Standby = "san", true }},
		{"warn: n1 is serving, with 1 warning", false, func(s *control.Status) { s.Mirroring = &admin.ModeState{Unsynchronised: 1} }},
		{"bad: 1 queue has no master", false, func(s *control.Status) { s.Mirroring = &admin.ModeState{Down: 1} }},
		{"bad: Not confirming", false, func(s *control.Status) { lose(&s.Nodes[1]); s.Nodes[2].InSync = false }},
		{"bad: Not serving", false, func(s *control.Status) { s.Active = "" }},
		{"bad: Not serving", false, func(s *control.Status) { s.Nodes[0].AcceptsClients = false }},
		{"bad: No quorum", false, func(s *control.Status) { s.Quorum = false }},
		{"bad: Alarm: n2 is low on disk", false, func(s *control.Status) { s.Nodes[1].Alarms = []string{"disk"} }},
		{"bad: At risk", false, func(s *control.Status) { s.Nodes[2].Spooled = 4 }},
	} {
		status := healthyStatus()
		c.change(&status)
		got, err := evaluate[string](s.browser, `async feed => {
			const {level, headline} = (await import('./core/verdict.js')).judge(feed);
			return level + ': ' + headline;
		}`, map[string]any{"data": status, "fresh": !c.stale, "at": 0})
		if must(s.t, err); !strings.HasPrefix(got, c.want) {
			s.t.Errorf("got %q, want %q, for %+v", got, c.want, status)
		}
	}
}

func asksNothingWhileHidden(s site) {
	loads, err := evaluate[[]int](s.browser, `async () => {
		const {Feed} = await import('./core/feed.js');
		let count = 0;
		Object.defineProperty(document, 'hidden', {value: true, configurable: true});
		const feed = new Feed(() => count++);
		await feed.refresh();
		const whileHidden = count;
		delete document.hidden;
		document.dispatchEvent(new Event('visibilitychange'));
		feed.stop();
		return [whileHidden, count];
	}`)
	if must(s.t, err); !slices.Equal(loads, []int{0, 1}) {
		s.t.Errorf("the loads while hidden, and then on being shown, were %v", loads)
	}
}

func healthyStatus() control.Status {
	status := control.Status{Node: "n1", Active: "n1", EtcdLeader: "n2", Quorum: true, InSyncKnown: true, MinCopies: 2, Partitions: []control.Partition{}}
	for _, name := range []string{"n1", "n2", "n3"} {
		status.Nodes = append(status.Nodes, control.NodeStatus{Name: name, Role: control.RolePassive, InSync: true, LagBlocks: new(uint64), Alarms: []string{}})
	}
	status.Nodes[0].Role, status.Nodes[0].AcceptsClients = control.RoleActive, true
	return status
}
