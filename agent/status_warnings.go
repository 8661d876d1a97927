package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/internal/custody"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/mesh"
)

// This file gathers what needs an operator, for status and for the log.

// warningDelay keeps what clears by itself, as much does at start, out of the log.
const warningDelay = time.Second

func (a *agent) logWarnings(ctx context.Context) {
	var warnings debouncer
	every(ctx, warningDelay/2, func() {
		for _, warning := range warnings.observe(warningDelay*3/4, a.warnings(a.view())...) {
			a.Log.Warn(warning)
		}
	})
}

// warnings are what this node finds that needs an operator.
func (a *agent) warnings(view gossip.View) []string {
	return slices.Concat(
		view.Self.Alarms,
		view.Self.Warnings,
		a.copyWarnings(view),
		lifecycleWarnings(view),
		a.serviceWarnings(view),
		externalEtcdWarnings(view),
		custody.Warnings(view, a.isWitness),
		a.rosterWarnings(view),
		cookieWarnings(view),
		mirroringWarnings(view),
		a.sharedDiskWarnings(view),
		a.etcdMemberWarnings(),
		diskWarnings(view),
		voteWarnings(view),
		a.peerWarnings(view),
	)
}

func (a *agent) etcdMemberWarnings() []string {
	if err := a.current().etcdTrouble; err != nil {
		return []string{fmt.Sprintf("the etcd member of %s is down: %v", a.cfg.Node, err)}
	}
	return nil
}

func diskWarnings(view gossip.View) (warnings []string) {
	for report := range view.Current {
		if report.DiskTrouble != "" {
			warnings = append(warnings, report.DiskTrouble)
		}
	}
	return warnings
}

func voteWarnings(view gossip.View) (warnings []string) {
	if _, working := view.Find(func(r gossip.Report) bool { return r.Etcd.Leads }); !working {
		return nil
	}
	for report := range view.Current {
		if report.Charter != nil && !report.Forgotten && report.Etcd.ID == 0 {
			warnings = append(warnings, fmt.Sprintf("%s has no vote in etcd at present: stop no other node until this warning clears", report.Member.Node))
		}
	}
	return warnings
}

// peerWarnings are about peers whose configuration does not fit this node's.
func (a *agent) peerWarnings(view gossip.View) (warnings []string) {
	troubles, outvoted := a.mesh.Troubles(), a.mesh.Outvoted()
	for _, peer := range view.Peers {
		// A node that is outvoted stops, with an error that blames its own cookie.
		if trouble := troubles[peer.Name]; trouble != nil && !slices.Contains(outvoted, peer.Name) {
			warnings = append(warnings, a.peerProblem(peer.Name, trouble).Error())
		}
		for _, key := range slices.Sorted(maps.Keys(view.Self.Settings)) {
			if ours, theirs := view.Self.Settings[key], peer.Report.Settings[key]; peer.Contact == gossip.Heard && ours != theirs {
				warnings = append(warnings, a.cfg.Problem(key, "it is %s on %s and %s on %s; make it the same on every node", ours, a.cfg.Node, cmp.Or(theirs, "not set"), peer.Name).Error())
			}
		}
	}
	return warnings
}

func (a *agent) peerProblem(name string, trouble error) error {
	if errors.Is(trouble, mesh.ErrOtherCookie) {
		return a.cfg.Problem("cookie_file", "%s has another cookie than %s here; give every node a copy of the same file, and restart those that you change", name, a.cfg.CookiePath())
	}
	if wrong, ok := errors.AsType[mesh.WrongNodeError](trouble); ok {
		return a.cfg.Problem("nodes."+name, "the node at %s calls itself %q; correct the address here, or the key node there", a.host(name), wrong.Name)
	}
	return fmt.Errorf("%s is ignored: %w", name, trouble)
}

// debouncer picks out sentences that have held for a while, once each.
type debouncer struct {
	// since is zero for a sentence that has been picked.
	since map[string]time.Time
}

func (d *debouncer) observe(while time.Duration, sentences ...string) (picked []string) {
	before := d.since
	d.since = map[string]time.Time{}
	for _, sentence := range sentences {
		since, known := before[sentence]
		switch {
		case !known:
			since = time.Now()
		case !since.IsZero() && time.Since(since) >= while:
			picked, since = append(picked, sentence), time.Time{}
		}
		d.since[sentence] = since
	}
	return picked
}

func (a *agent) serviceWarnings(view gossip.View) []string {
	warnings := election.PlacementWarnings(view)
	if err := a.roleCommand.Trouble(); err != nil {
		warnings = append(warnings, err.Error())
	}
	return warnings
}

// lifecycleWarnings are about rules 9 and 10.
func lifecycleWarnings(view gossip.View) (warnings []string) {
	self := view.Self
	if self.Charter == nil {
		return nil
	}
	if self.Forgotten {
		return []string{self.Member.Node + " is refused: " + forgotten}
	}
	if later := self.Superseded; later != nil {
		return []string{self.Member.Node + " is of an old generation: " + supersededBy(later)}
	}
	if step := election.Compare(view); step.Stuck {
		warnings = append(warnings, "no node may take over: "+step.Reason)
	} else if step.Awaited != nil {
		warnings = append(warnings, "no node may take over: "+step.Reason+"; if a node is lost for good, see agentctl failover --force")
	}
	own := self.Charter.Generation
	for _, peer := range view.Peers {
		switch theirs := peer.Foreign; {
		case theirs == nil:
		case theirs.Number < own.Number:
			warnings = append(warnings, fmt.Sprintf("%s is refused: it is of generation %d, and the cluster was revived as generation %d; run agentctl reset on %[1]s", peer.Name, theirs.Number, own.Number))
		case theirs.Number == own.Number:
			warnings = append(warnings, fmt.Sprintf("%s is refused: the cluster was revived both on %s and on %s; run agentctl reset on the nodes of the side that you give up", peer.Name, own.By, theirs.By))
		}
	}
	return warnings
}
