package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file tells peers, operators and the log who does not hear whom.

func partitions(view gossip.View) []control.Partition {
	found := []control.Partition{}
	for report := range view.Current {
		if len(report.Unheard) > 0 {
			found = append(found, control.Partition{Node: report.Member.Node, Unheard: report.Unheard})
		}
	}
	return found
}

// brokenLink is one direction of one link.
type brokenLink struct{ node, unheard string }

func (a *agent) watchPartitions(ctx context.Context) {
	began := map[brokenLink]time.Time{}
	a.watch(ctx, func(view gossip.View) time.Duration {
		if silent := view.Silent(); view.Settled() && !slices.Equal(silent, view.Self.Unheard) {
			view.Self.Unheard = silent
			a.update(func(s *state) { s.report.Unheard = silent })
		}
		for _, p := range partitions(view) {
			for _, unheard := range p.Unheard {
				if link := (brokenLink{p.Node, unheard}); began[link].IsZero() {
					began[link] = time.Now()
					a.Log.Warn(fmt.Sprintf("a partition has begun: %s does not hear %s, which is cut off or down", p.Node, unheard))
				}
			}
		}
		for link, since := range began {
			report, heard := view.Find(func(r gossip.Report) bool { return r.Member.Node == link.node })
			if heard && !slices.Contains(report.Unheard, link.unheard) {
				a.Log.Info(fmt.Sprintf("a partition has ended: %s no longer misses %s", link.node, link.unheard), "after", time.Since(since).Round(time.Second/10))
				delete(began, link)
			} else if !view.Self.Roster.Has(link.node) {
				delete(began, link)
			}
		}
		return choreInterval
	})
}
