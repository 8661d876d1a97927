package agent

import (
	"fmt"
	"slices"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/election"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/replicate"
)

// status is built from the heartbeats alone, so it needs no quorum.
func (a *agent) status() control.Status {
	a.reportVolume()
	view := a.view()
	record := view.Self.Record
	status := control.Status{
		Node:       a.cfg.Node,
		Epoch:      max(record.Epoch, view.Self.Promised),
		Mode:       string(modeOf(view)),
		Partitions: partitions(view),
		Quorum:     view.HasQuorum(),
		MinCopies:  record.MinCopies,
		Awaited:    []string{},
		VIPs:       a.vips(),
		Warnings:   append([]string{}, a.warnings(view)...),
	}
	if status.SharedDisk = string(record.Shared.Kind); !record.OnSharedDisk() && a.minCopies() != record.MinCopies {
		status.MinCopiesSetting = a.minCopies()
	}
	if charter := view.Self.Charter; charter != nil {
		status.Generation, status.Awaited = charter.Generation.Number, append(status.Awaited, election.Compare(view).Awaited...)
	}
	if order := view.Order(gossip.Maintenance); order.On {
		status.Maintenance, status.MaintenanceSince = true, order.At
	}
	active, heard := view.Active()
	status.Active = activeName(view)
	if heard && isClustered(active.Mode) {
		status.Mirroring = active.Mode
	}
	if leader, found := view.Find(func(r gossip.Report) bool { return r.Etcd.Leads }); found {
		status.EtcdLeader = leader.Member.Node
	}
	a.describeExternalEtcd(view, &status)
	a.describeCustody(view, &status)
	// A record that was only read from a disk may be long out of date.
	status.InSyncKnown = record.Serial > 0 && (status.Active != "" || !a.current().askedAt.IsZero())
	a.describeNodes(view, &status)
	return status
}

// activeName is empty if no node is known to serve.
func activeName(view gossip.View) string {
	if active, heard := view.Active(); heard {
		return active.Member.Node
	}
	// Across one broken link, another passive's word has to do.
	primary := view.Self.Record.Primary.Node
	if primary != view.Self.Member.Node && view.Peer(primary).Contact != gossip.Heard && primaryIsTrusted(view) {
		return primary
	}
	return ""
}

// primaryIsTrusted reports whether any node in touch still hears the record's primary lead.
func primaryIsTrusted(view gossip.View) bool {
	_, trusted := view.Find(func(r gossip.Report) bool {
		return r.Trust == gossip.Trusts && r.Record.Epoch == view.Self.Record.Epoch
	})
	return trusted
}

// describeNodes adds a row for each node, and the warnings of those that are heard.
func (a *agent) describeNodes(view gossip.View, status *control.Status) {
	var inSync replicate.Set
	if status.InSyncKnown {
		inSync = view.Self.Record.InSync
	}
	active, _ := view.Active()
	for _, name := range a.nodeNames() {
		row := nodeStatus(view, inSync, name)
		if resync, running := active.Resyncs[name]; running {
			row.Resync = &resync
		}
		row.Address, row.Witness = a.host(name), a.isWitness(name)
		if lag, known := active.LagBlocks[name]; known {
			row.LagBlocks = &lag
		}
		status.Nodes = append(status.Nodes, row)
		if peer := view.Peer(name); peer.Contact == gossip.Heard {
			status.Warnings = append(status.Warnings, slices.Concat(peer.Report.Alarms, peer.Report.Warnings)...)
		}
	}
}

// modeOf goes by the active, or else by any node that runs a broker.
func modeOf(view gossip.View) admin.Mode {
	report, _ := view.Active()
	if report.Mode == nil {
		report, _ = view.Find(func(r gossip.Report) bool { return r.Mode != nil })
	}
	if report.Mode == nil {
		return admin.ActivePassive
	}
	return report.Mode.Mode
}

func nodeStatus(view gossip.View, inSync replicate.Set, name string) control.NodeStatus {
	row := control.NodeStatus{Name: name, Placement: nodePlacement(view, name), VIPs: []string{}, Alarms: []string{}}
	if report, heard := view.Find(func(r gossip.Report) bool { return r.Member.Node == name }); heard {
		row.Role, row.Reason, row.InSync = report.Role, report.Reason, inSync.Has(report.Member) && report.Shared.Unusable == ""
		row.VIPs, row.Verifying = append(row.VIPs, report.VIPs...), report.Verifying
		row.Version, row.AcceptsClients, row.Spooled = report.Version, report.Accepts, report.Spooled
		row.Alarms, row.Certificate = append(row.Alarms, report.LowOn...), report.Certificate
		return row
	}
	row.Role, row.Reason = control.RoleUnreachable, "not heard by "+view.Self.Member.Node
	if view.Peer(name).Contact == gossip.Refusing {
		row.Reason = "its peer port is closed: is warrend running there?"
	} else if foreign := view.Peer(name).Foreign; foreign != nil {
		row.Reason = fmt.Sprintf("it belongs to generation %d", foreign.Number)
	}
	row.InSync = gossip.Names(inSync, name)
	return row
}

func nodePlacement(view gossip.View, name string) control.Placement {
	report, _ := view.Find(func(r gossip.Report) bool { return r.Member.Node == name })
	return control.Placement{Standby: view.OnStandby(name), Priority: report.Priority, Failures: report.Failures}
}
