package membership

import (
	"fmt"
	"slices"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

var steadyRoles = []control.Role{control.RoleActive, control.RolePassive, control.RoleWitness}

// StopHazards, given the active's view, has a sentence for each reason why the rest could not carry on if a node stopped now.
func StopHazards(view gossip.View, name string) (hazards []string, err error) {
	record := view.Self.Record
	if view.Self.Roster.Seat(name).Name == "" {
		return nil, unknown(view.Self.Roster, name)
	}
	external := view.Self.Charter.External()
	var voters, copies int
	for report := range view.Current {
		node := report.Member.Node
		if node == name && report.HasSpool {
			hazards = append(hazards, name+" has a spool of confirmed messages that are on no other disk yet")
		}
		if node == name || !slices.Contains(steadyRoles, report.Role) {
			continue
		}
		if report.Etcd.ID != 0 || external && report.EtcdTrouble == "" {
			voters++
		}
		_, linked := view.Self.LagBlocks[node]
		if record.OnSharedDisk() {
			linked = report.Eligible
		}
		if record.InSync.Has(report.Member) && report.DiskTrouble == "" && (linked || report.Member == record.Primary) {
			copies++
		}
	}
	needed := view.Majority()
	if external { // which breaks a tie
		needed = (view.Nodes() + 1) / 2
	}
	if voters < needed {
		hazards = append(hazards, fmt.Sprintf("without %s, %d of %d nodes would be in touch and have a vote, and it takes %d", name, voters, view.Nodes(), needed))
	}
	if copies == 0 && record.OnSharedDisk() {
		hazards = append(hazards, fmt.Sprintf("without %s, no node could serve from the shared disk", name))
	} else if copies < record.MinCopies {
		hazards = append(hazards, fmt.Sprintf("without %s, %d of the nodes would be in sync, and min_copies is %d", name, copies, record.MinCopies))
	}
	if name == record.Primary.Node && view.InMaintenance() {
		hazards = append(hazards, name+" is active, and in maintenance no node would take over: run agentctl failover first")
	}
	return hazards, nil
}
