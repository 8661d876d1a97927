package membership

import (
	"fmt"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// StopHazards has a sentence for each reason why the rest could not carry on if a node stopped now.
func StopHazards(view gossip.View, name string) (hazards []string, err error) {
	record := view.Self.Record
	if view.Self.Roster.Seat(name).Name == "" {
		return nil, unknown(view.Self.Roster, name)
	}
	voters, needed := votersBesides(view, name), view.Majority()
	if view.Self.Charter.External() { // which breaks a tie
		needed = (view.Nodes() + 1) / 2
	}
	if voters < needed {
		hazards = append(hazards, fmt.Sprintf("without %s, %d of %d nodes would be in touch and have a vote, and it takes %d", name, voters, view.Nodes(), needed))
	}

	var copies int
	for report := range view.Current {
		node := report.Member.Node
		if node != name && record.InSync.Has(report.Member) && report.DiskTrouble == "" {
			copies++
		}
		if node == name && report.HasSpool {
			hazards = append(hazards, name+" has a spool of confirmed messages that are on no other disk yet")
		}
		if node != name && report.EtcdTrouble != "" {
			hazards = append(hazards, "the external etcd does not answer "+node)
		}
	}
	if copies < record.MinCopies {
		hazards = append(hazards, fmt.Sprintf("without %s, %d of the nodes would be in sync, and min_copies is %d", name, copies, record.MinCopies))
	}
	if name == record.Primary.Node && view.InMaintenance() {
		hazards = append(hazards, name+" is active, and in maintenance no node would take over: run agentctl failover first")
	}
	return hazards, nil
}
