package membership

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// steady is a cluster whose nodes have their roles, and are linked to the active.
func steady(nodes string) gossip.View {
	view := cluster(nodes)
	view.Self.Role, view.Self.LagBlocks = control.RoleActive, map[string]uint64{}
	for i, peer := range view.Peers {
		view.Peers[i].Report.Role, view.Self.LagBlocks[peer.Name] = control.RolePassive, 0
	}
	return view
}

func TestANodeOnItsWayOutIsNotCountedOn(t *testing.T) {
	stopping, unlinked := steady("sss"), steady("sss")
	stopping.Peers[1].Report.Role = control.RoleStopping
	delete(unlinked.Self.LagBlocks, "n3")
	for _, view := range []gossip.View{stopping, unlinked} {
		if hazards, _ := StopHazards(view, "n2"); len(hazards) == 0 {
			t.Errorf("n2 may stop in %+v", view)
		}
	}
}

func TestStopHazards(t *testing.T) {
	const vote, copies = "have a vote", "min_copies"
	for _, story := range []struct {
		nodes, stop string
		want        []string
	}{
		{"sss", "n1", nil},
		{"sss", "n3", nil},
		{"ssw", "n2", nil},
		{"ssd", "n3", nil},
		{"ssssd", "n2", nil},
		{"ssb", "n3", nil},
		{"ssb", "n2", []string{copies}},
		{"ssv", "n2", []string{vote}},
		{"ssD", "n2", []string{vote, copies}},
		{"ss", "n2", []string{vote}},
		{"s", "n1", []string{vote, copies}},
	} {
		hazards, err := StopHazards(steady(story.nodes), story.stop)
		matches := err == nil && len(hazards) == len(story.want)
		for i := 0; matches && i < len(hazards); i++ {
			matches = strings.Contains(hazards[i], story.want[i])
		}
		if !matches {
			t.Errorf("stopping %s of %q: got %q and %v, want %q", story.stop, story.nodes, hazards, err, story.want)
		}
	}
	if _, err := StopHazards(cluster("sss"), "n4"); err == nil {
		t.Error("a node that is not in the cluster may stop")
	}
}
