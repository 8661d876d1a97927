package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// This file keeps the cluster told of how the broker's store is doing.

const (
	storeInterval = 500 * time.Millisecond
	// longReplayBytes is more than a takeover should have to wait for.
	longReplayBytes = 256 << 20
	lossShownFor    = 24 * time.Hour
	maxLossesShown  = 3
	// maxClusterNameRunes ride on each heartbeat.
	maxClusterNameRunes = 255
	// asideInterval is long, since there may be a directory to read for each mirrored queue.
	asideInterval = 5 * time.Second
)

func (a *agent) watchStore(ctx context.Context, b *broker.Broker) {
	defer a.update(func(s *state) {
		s.storeWarnings, s.report.Replaying, s.report.Mode, s.report.Spooled = nil, false, nil, 0
	})
	a.watchAsides(ctx, b)
	every(ctx, storeInterval, func() {
		var warnings []string
		if err := b.CheckpointTrouble(); err != nil {
			warnings = append(warnings, fmt.Sprintf("%s saves no checkpoints, so its memory grows and a restart will take longer: %v", a.cfg.Node, err))
		}
		warnings = append(warnings, damageWarnings(b.Damage(), time.Now())...)
		replaying := a.current().report.Role == control.RolePassive && b.Unreplayed() > longReplayBytes
		a.update(func(s *state) { s.storeWarnings, s.report.Replaying = warnings, replaying })
		a.reportBroker()
	})
}

// reportBroker tells the peers of the mode, and of the spool.
func (a *agent) reportBroker() {
	a.reportingBroker.Lock()
	defer a.reportingBroker.Unlock()
	var mode *admin.ModeState
	var spooled int
	var yielding []string
	var name string
	if s := a.anyBroker(); s != nil {
		view := a.view()
		for _, node := range a.nodeNames() {
			if view.OnStandby(node) {
				yielding = append(yielding, node)
			}
		}
		mode, spooled = new(s.service.ModeState()), s.service.Spooled()
		name = fmt.Sprintf("%.*s", maxClusterNameRunes, s.service.ClusterName())
	}
	a.update(func(s *state) {
		s.report.Mode, s.report.Spooled, s.report.Yielding, s.report.ClusterName = mode, spooled, yielding, name
	})
}

// watchAsides does not wait for a disk that hangs.
func (a *agent) watchAsides(ctx context.Context, b *broker.Broker) {
	go every(ctx, asideInterval, func() {
		aside := b.SetAside()
		a.update(func(s *state) { s.queuesAside = aside })
	})
}

func mirroringWarnings(view gossip.View) (warnings []string) {
	if active, _ := view.Active(); active.Mode != nil {
		warnings = slices.Clone(active.Mode.Ailing)
		if more := active.Mode.Down - len(warnings); more > 0 {
			warnings = append(warnings, fmt.Sprintf("there is no master for %s either: see agentctl list_queues name state", english.Plural(more, "more queue", "")))
		}
	}
	for report := range view.Current {
		if report.HasSpool {
			warnings = append(warnings, fmt.Sprintf("at risk: %s has a spool of messages that it confirmed in a minority, and that are on no other disk until it has passed them on to a majority", report.Member.Node))
		}
	}
	return warnings
}

func damageWarnings(damage admin.Damage, now time.Time) (warnings []string) {
	if count := damage.UnreadableMessages; count > 0 {
		warnings = append(warnings, fmt.Sprintf("damage holds back %s: bring back the nodes that are away, which may have a good copy", english.Plural(count, "message", "")))
	}
	var recent []string
	for _, loss := range damage.Losses {
		if now.Sub(loss.Found) < lossShownFor {
			recent = append(recent, loss.String())
		}
	}
	if len(recent) == 0 {
		return warnings
	}
	if more := len(recent) - maxLossesShown; more > 0 {
		recent = append(recent[:maxLossesShown], fmt.Sprintf("and %d more", more))
	}
	return append(warnings, fmt.Sprintf("damage has destroyed %s so far; found in the last day: %s",
		english.Plural(int(damage.LostMessages), "message", ""), strings.Join(recent, "; ")))
}
