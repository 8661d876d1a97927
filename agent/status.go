package agent

import (
	"slices"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// status is built from the heartbeats alone, so it needs no quorum.
func (a *agent) status() control.Status {
	a.reportVolume()
	view := a.view()
	record := view.Self.Record
	status := control.Status{
		Node:        a.cfg.Node,
		Epoch:       max(record.Epoch, view.Self.Promised),
		Mode:        "active-passive",
		Quorum:      view.HasQuorum(),
		MinCopies:   record.MinCopies,
		InSyncKnown: record.Serial > 0,
		Warnings:    append([]string{}, a.warnings(view)...),
	}
	active, heard := view.Active()
	if heard {
		status.Active = active.Member.Node
	} else if view.Peer(record.Primary.Node).Contact != gossip.Heard {
		// Across one broken link, another passive's word has to do.
		if _, vouched := view.Find(func(r gossip.Report) bool { return r.Trust == gossip.Trusts && r.Record.Epoch == record.Epoch }); vouched {
			status.Active = record.Primary.Node
		}
	}
	if leader, found := view.Find(func(r gossip.Report) bool { return r.Etcd.Leads }); found {
		status.EtcdLeader = leader.Member.Node
	}

	for _, name := range a.nodeNames() {
		row := nodeStatus(view, name)
		row.Address = a.cfg.Nodes[name]
		if lag, known := active.LagBlocks[name]; known {
			row.LagBlocks = &lag
		}
		status.Nodes = append(status.Nodes, row)
		if peer := view.Peer(name); peer.Contact == gossip.Heard {
			status.Warnings = append(status.Warnings, slices.Concat(peer.Report.Alarms, peer.Report.Warnings)...)
		}
	}
	return status
}

func nodeStatus(view gossip.View, name string) control.NodeStatus {
	// The founders' set says nothing about a cluster whose record is not known yet.
	var inSync replicate.Set
	if record := view.Self.Record; record.Serial > 0 {
		inSync = record.InSync
	}
	row := control.NodeStatus{Name: name, VIPs: []string{}, Alarms: []string{}}
	if report, heard := view.Find(func(r gossip.Report) bool { return r.Member.Node == name }); heard {
		row.Role, row.Reason, row.InSync = report.Role, report.Reason, inSync.Has(report.Member)
		row.VIPs = append(row.VIPs, report.VIPs...)
		row.Alarms, row.Certificate = append(row.Alarms, report.LowOn...), report.Certificate
		return row
	}
	row.Role, row.Reason = control.RoleUnreachable, "not heard by "+view.Self.Member.Node
	if view.Peer(name).Contact == gossip.Refusing {
		row.Reason = "its peer port is closed: is warrend running there?"
	}
	row.InSync = slices.ContainsFunc(inSync, func(m replicate.Member) bool { return m.Node == name })
	return row
}
