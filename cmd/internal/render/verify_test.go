package render_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/cmd/internal/render"
)

func TestAThousandTroubledQueuesFitOnAScreen(t *testing.T) {
	mirrors := admin.MirrorsCheck{Copies: 1000, Unsound: 1}
	for i := range 999 {
		mirrors.Troubled = append(mirrors.Troubled, admin.MirrorTrouble{Vhost: "/", Queue: fmt.Sprint("q", i), RepairedBlocks: 1})
	}
	mirrors.Troubled = append(mirrors.Troubled, admin.MirrorTrouble{Vhost: "/", Queue: "worst", LostBlocks: 2})
	text := render.Verification(control.Verification{Copies: []control.CopyCheck{{Node: "n1", Mirrors: mirrors}}, Damage: &admin.Damage{}})
	for _, want := range []string{"1,000 copies", "1 not known to be sound", `n1: queue "worst" in vhost "/": 2 blocks bad on every node`, "and 990 more"} {
		if !strings.Contains(text, want) || strings.Count(text, "\n") > 20 {
			t.Fatalf("want a short text with %q, got\n%s", want, text)
		}
	}
}
