package election

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gossip"
)

// Successor is called by the active. It checks the node that an operator wants
// to hand over to, or chooses one if wanted is empty. The error is the reason
// for a refusal.
func Successor(view gossip.View, wanted string) (string, error) {
	self := view.Self
	if doubt := Doubt(view); doubt != "" {
		return "", fmt.Errorf("no node may take over until all have compared their records, because %s", doubt)
	}
	var candidates []string
	for _, target := range linkedTargets(view) {
		candidates = append(candidates, target.Member.Node)
	}
	peer := view.Peer(wanted)
	switch {
	case wanted == "" && len(candidates) > 0:
		return candidates[0], nil
	case slices.Contains(candidates, wanted):
		return wanted, nil
	case wanted == "":
		return "", errNoOther(view)
	case wanted == self.Member.Node:
		return "", fmt.Errorf("%s is active already", wanted)
	case self.Roster.Seat(wanted).Witness:
		return "", fmt.Errorf("%s is a witness, and holds no messages", wanted)
	case peer.Name == "":
		return "", fmt.Errorf("the cluster has no node named %q", wanted)
	case view.OnStandby(wanted):
		return "", errOnStandby(wanted)
	}

	switch lag := self.LagBlocks[wanted]; {
	case peer.Contact != gossip.Heard || !inReach(self, wanted):
		return "", fmt.Errorf("%s is not in sync: %s is not in touch with it", wanted, self.Member.Node)
	case peer.Report.Shared.Unusable != "":
		return "", fmt.Errorf("%s cannot use the shared disk: %s", wanted, peer.Report.Shared.Unusable)
	case !self.Record.InSync.Has(peer.Report.Member) && self.Record.OnSharedDisk():
		return "", fmt.Errorf("%s is not in sync: its disk is not known to have every write, so try again when agentctl status shows that it has", wanted)
	case !self.Record.InSync.Has(peer.Report.Member):
		return "", fmt.Errorf("%s is not in sync: it lacks %d blocks, so try again when it has caught up", wanted, lag)
	case peer.Report.EtcdTrouble != "":
		return "", errWithoutEtcd(peer.Report)
	default:
		return "", fmt.Errorf("%s is not ready to take over: %s", wanted, cmp.Or(peer.Report.DiskTrouble, peer.Report.Reason))
	}
}
