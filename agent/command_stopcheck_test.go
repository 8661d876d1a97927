package agent

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker/admin"
)

func TestAQueueThatCannotSpareACopyComesWithItsRemedy(t *testing.T) {
	// n1 is the master.
	for _, story := range []struct {
		name, kind               string
		minCopies                int
		mirrors, inSync, waiting string
		stop, remedy             string
	}{
		{"all", "classic", 2, "n2 n3", "n2 n3", "", "n1", ""},
		{"two named nodes", "classic", 1, "n2", "n2", "", "n2", ""},
		{"exactly 2, the spare node", "classic", 2, "n2", "n2", "", "n3", ""},
		{"exactly 2, the master", "classic", 2, "n2", "n2", "", "n1", widenPolicy},
		{"exactly 2, the mirror", "classic", 2, "n2", "n2", "", "n2", widenPolicy},
		{"exactly 1", "classic", 1, "", "", "", "n1", widenPolicy},
		{"a mirror catches up", "classic", 2, "n2 n3", "n2", "", "n2", awaitMirror},
		{"that mirror itself", "classic", 2, "n2 n3", "n2", "", "n3", ""},
		{"a mirror waits", "classic", 2, "n2 n3", "n2", "n3", "n2", syncMirror},
		{"a quorum queue on five nodes", "quorum", 3, "n2 n3", "n2 n3", "", "n3", widenQuorum},
	} {
		hazards := copyHazards([]admin.Queue{
			{Name: "not mirrored", Node: story.stop},
			{
				Name: "orders", Type: story.kind, Node: "n1", Mirrored: true, MinCopies: story.minCopies, Mirrors: strings.Fields(story.mirrors),
				SynchronisedMirrors: strings.Fields(story.inSync), WaitingMirrors: strings.Fields(story.waiting),
			},
		}, story.stop)
		if story.remedy == "" && hazards == nil {
			continue
		}
		if story.remedy == "" || len(hazards) != 1 || !strings.Contains(hazards[0], `"orders"`) || !strings.HasSuffix(hazards[0], story.remedy) {
			t.Errorf("%s: got %q, want the remedy %q", story.name, hazards, story.remedy)
		}
	}
}
