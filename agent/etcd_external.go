package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// This file is what differs when the cluster uses an etcd that Warren does not run.

// checkEtcdChoice refuses to look for the record anywhere but where the cluster
// keeps it, since two records would allow two actives.
func (a *agent) checkEtcdChoice(charter *gossip.Charter) error {
	const move = "to move, run agentctl backup, found a new cluster, and run agentctl restore there"
	switch own := a.cfg.Etcd; {
	case charter.Prefix == own.Prefix:
		return nil
	case !charter.External():
		return a.cfg.Problem("etcd.endpoints", "the cluster was founded on its embedded etcd, and cannot change to another; remove [etcd] or, %s", move)
	case !own.External():
		return a.cfg.Problem("etcd.endpoints", "the cluster was founded on an external etcd, with the prefix %q, and cannot change to the embedded one; add [etcd] or, %s", charter.Prefix, move)
	}
	return a.cfg.Problem("etcd.prefix", "the cluster was founded with %q, not %q; set it to that", charter.Prefix, a.cfg.Etcd.Prefix)
}

func (a *agent) checkEtcdFiles() error {
	if _, err := etcd.Security(a.cfg.Etcd); err != nil {
		return a.cfg.Problem("etcd", "%w; cacertfile, certfile and keyfile must be PEM files that this user may read", err)
	}
	return nil
}

// withEtcdSettings adds those that must be the same on every node.
func (a *agent) withEtcdSettings(settings map[string]string) map[string]string {
	if own := a.cfg.Etcd; own.External() {
		settings[gossip.EndpointsKey], settings["etcd.prefix"] = fmt.Sprint(own.Endpoints), own.Prefix
	}
	return settings
}

// noteEtcdAnswer takes the outcome of each read of the record.
func (a *agent) noteEtcdAnswer(ctx context.Context, err error) {
	if !a.cfg.Etcd.External() || ctx.Err() != nil {
		return
	}
	a.update(func(s *state) {
		s.report.EtcdTrouble = ""
		if replaced, ok := errors.AsType[etcd.ReplacedError](err); ok {
			s.report.Doubt = cmp.Or(s.report.Doubt, replaced.Error())
			if later := replaced.By.Generation; later.Number > s.report.Charter.Generation.Number {
				s.revivedAs = &later
			}
		} else if doubt, ok := errors.AsType[etcd.DoubtError](err); ok {
			s.report.Doubt = cmp.Or(s.report.Doubt, doubt.Error())
		} else if err != nil {
			s.report.EtcdTrouble = etcd.Trouble(err)
		}
	})
	// A minority can reach this etcd, and might not hear of the doubt from this node.
	if doubt := a.current().report.Doubt; doubt != "" && err == nil {
		_ = a.etcd.MarkDoubt(ctx, doubt) // until it is marked, the next read succeeds too
	}
}

func externalEtcdWarnings(view gossip.View) (warnings []string) {
	nodes := map[string][]string{}
	for report := range view.Current {
		if report.EtcdTrouble != "" {
			nodes[report.EtcdTrouble] = append(nodes[report.EtcdTrouble], report.Member.Node)
		}
	}
	for _, trouble := range slices.Sorted(maps.Keys(nodes)) {
		slices.Sort(nodes[trouble])
		warnings = append(warnings, fmt.Sprintf("%s cannot use the external etcd (%s), which a takeover or a change of the in-sync set needs: stop no node, and run agentctl doctor",
			english.WordSeries(nodes[trouble], "and"), trouble))
	}
	return warnings
}

func (a *agent) describeExternalEtcd(view gossip.View, status *control.Status) {
	if !a.cfg.Etcd.External() {
		return
	}
	answers := view.Self.EtcdTrouble == "" && (view.Self.Doubt != "" || !a.current().askedAt.IsZero())
	status.ExternalEtcd = &control.ExternalEtcd{Endpoints: a.cfg.Etcd.Endpoints, Prefix: a.cfg.Etcd.Prefix, Answers: answers}
	// Of two halves, etcd's record chooses one.
	if _, served := view.Active(); answers && served && 2*view.InTouch() == view.Nodes() {
		status.Quorum = true
	}
}
