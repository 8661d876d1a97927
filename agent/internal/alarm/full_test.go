package alarm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

func TestAFullNodeWithdrawsOnlyIfItIsNotNeeded(t *testing.T) {
	// The first node decides. The second is active, and has trimmed up to block 50.
	for nodes, want := range map[string]bool{
		"roomy; roomy; roomy":                 false,
		"full; roomy; roomy":                  true,
		"full; full; roomy":                   false,
		"full; full; full":                    false,
		"full; roomy; roomy silent":           false,
		"full; roomy; roomy outside":          false,
		"full; roomy; roomy failing":          false,
		"full outside; roomy; roomy":          true,
		"full outside; full; full":            true,
		"full outside; roomy; roomy silent":   false,
		"full outside obsolete; roomy; roomy": false,
	} {
		var view gossip.View
		record := replicate.Record{MinCopies: 2}
		for i, traits := range strings.Split(nodes, ";") {
			is := func(trait string) bool { return strings.Contains(traits, trait) }
			peer := gossip.Peer{Contact: gossip.Heard}
			report := &peer.Report
			report.Member.Node, report.Full, report.Log = string(rune('a'+i)), is("full"), &gossip.Log{First: 50, End: 60}
			if !is("outside") {
				record.InSync = append(record.InSync, report.Member)
			}
			switch {
			case is("silent"):
				peer.Contact = gossip.Silent
			case is("failing"):
				report.DiskTrouble = "it fails"
			case is("obsolete"):
				report.Log = &gossip.Log{First: 1, End: 40}
			case i == 1:
				report.Role = control.RoleActive
			}
			view.Peers = append(view.Peers, peer)
		}
		view.Self, view.Peers = view.Peers[0].Report, view.Peers[1:]
		if view.Self.Record = record; Withdraws(view) != want {
			t.Errorf("%s: got %t", nodes, !want)
		}
	}
}

// Otherwise a node that had withdrawn would come back, and block all publishers.
func TestFullDiskIsRememberedAcrossARestart(t *testing.T) {
	cfg := &config.Config{DataDir: t.TempDir(), DiskFreeLimit: config.Limit{Absolute: 1 << 60}}
	want := func(full bool, when string) {
		t.Helper()
		w := NewWatcher(cfg)
		if err := w.TendBallast(); err != nil || w.Full() != full {
			t.Errorf("%s, full is %t, and the error %v", when, w.Full(), err)
		}
	}
	want(false, "on a disk that is only low")
	if err := os.WriteFile(filepath.Join(cfg.DataDir, "ballast"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	want(true, "with the ballast given up")
	cfg.DiskFreeLimit.Absolute = 1 << 20
	want(false, "with room")
	cfg.DiskFreeLimit.Absolute = 1 << 60
	want(false, "with the ballast back")
}
