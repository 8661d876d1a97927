package membership

import (
	"strings"
	"testing"
)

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
		hazards, err := StopHazards(cluster(story.nodes), story.stop)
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
