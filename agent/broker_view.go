package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// This file tells the broker what the agent sees of the cluster.

// keepBrokerInformed passes on only what is new, since the active then looks at every mirrored queue.
func (a *agent) keepBrokerInformed(ctx context.Context, b *broker.Broker) {
	var told broker.View
	a.watch(ctx, func(view gossip.View) time.Duration {
		if next := a.brokerView(view); !reflect.DeepEqual(next, told) {
			told = next
			b.SetView(next)
		}
		if !view.Settled() { // which time alone changes
			return a.cfg.Timeouts.Heartbeat
		}
		return choreInterval
	})
}

func (a *agent) brokerView(view gossip.View) broker.View {
	record := view.Self.Record
	seen := broker.View{
		Active: record.Primary.Node, Epoch: record.Epoch, Serial: record.Serial,
		MinCopies: a.cfg.StatedMinCopies(view.Self.Roster.Copies()), Maintenance: view.InMaintenance(), Isolated: a.isolated.Load(),
	}
	for _, seat := range view.Self.Roster.Seats {
		if !seat.HoldsCopy() {
			continue
		}
		peer := view.Peer(seat.Name) // which for this node is one that is not down
		seen.Nodes = append(seen.Nodes, broker.NodeView{
			Name: seat.Name, Down: isDown(peer), Stopping: peer.Report.Role == control.RoleStopping, Standby: view.OnStandby(seat.Name),
		})
	}
	return seen
}

func isDown(peer gossip.Peer) bool {
	if peer.Contact == gossip.Heard {
		return peer.Report.Role == control.RoleHalted || peer.Report.DiskTrouble != ""
	}
	return peer.Contact != gossip.Unknown
}

func isClustered(mode *admin.ModeState) bool {
	return mode != nil && (mode.Mode == admin.ActiveActive || mode.Mirrored > 0)
}
