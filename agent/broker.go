package agent

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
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
)

func (a *agent) watchStore(ctx context.Context, b *broker.Broker) {
	defer a.update(func(s *state) { s.storeWarnings, s.report.Replaying = nil, false })
	every(ctx, storeInterval, func() {
		var warnings []string
		if err := b.CheckpointTrouble(); err != nil {
			warnings = append(warnings, fmt.Sprintf("%s saves no checkpoints, so its memory grows and a restart will take longer: %v", a.cfg.Node, err))
		}
		if s := a.serving.Load(); s != nil {
			warnings = append(warnings, damageWarnings(s.service.Damage(), time.Now())...)
		}
		replaying := a.current().report.Role == control.RolePassive && b.Unreplayed() > longReplayBytes
		a.update(func(s *state) { s.storeWarnings, s.report.Replaying = warnings, replaying })
	})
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
