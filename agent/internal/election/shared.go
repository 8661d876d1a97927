package election

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// This file is what the record means on a shared disk. Its set is still the nodes that
// may take over: on a SAN all of them, and with DRBD those whose disks have every write.

// SharedSet is called by the active. It returns the set that the record should have.
// currentPeers are the ids that its own DRBD has just called connected and up to date.
// A peer's word would not do, since a peer may be the last to notice a broken link.
func SharedSet(view gossip.View, currentPeers []string) replicate.Set {
	self := view.Self
	if self.Shared.Detached && len(currentPeers) == 0 && len(self.Record.InSync) == 2 {
		return self.Record.InSync // nothing can be written, and the peer has the only copy
	}
	set := slices.Clone(self.Record.InSync)
	for _, peer := range view.Peers {
		if peer.Contact == gossip.Heard && peer.Report.SameEtcd(self) && !set.Has(peer.Report.Member) {
			set = append(set, peer.Report.Member)
		}
	}
	return slices.DeleteFunc(set, func(member replicate.Member) bool {
		peer := view.Peer(member.Node)
		heard, replica := peer.Contact == gossip.Heard, peer.Report.Shared
		switch {
		case member == self.Member:
			return false
		case !self.Roster.Seat(member.Node).HoldsCopy() || heard && peer.Report.Member != member:
			return true
		case self.Record.Shared.Kind == replicate.SAN:
			return false
		}
		// One that is in the set may not have seen the new primary yet. One that is not must show that it is this resource's peer.
		return peer.Report.Member != member || !slices.Contains(currentPeers, replica.PeerID) || !replica.Follows && !self.Record.InSync.Has(member)
	})
}

// Unformatted reports whether a cluster has yet to serve from its shared disk.
func Unformatted(record replicate.Record) bool {
	return record.Shared.Epoch == 0 && record.ForcedAt == 0
}

// ForcedOnDisk reports whether an operator has forced the node, and it has yet to serve.
func ForcedOnDisk(self gossip.Report) bool {
	return self.Record.ForcedAt != 0 && self.Record.Shared.Epoch == 0 && self.Record.Primary == self.Member
}

// RevivedOnDisk reports whether that forcing was a revival. Its etcd is new, so a disk that is ahead casts no doubt on it.
func RevivedOnDisk(self gossip.Report) bool {
	return ForcedOnDisk(self) && self.Record.ForcedAt == self.Charter.First.ForcedAt
}

// Stale returns an error if the volume on a shared disk ends before a block that is known to have
// been committed. The record knows of one from each epoch, and the heartbeats of a later one.
func Stale(view gossip.View, lastEpoch, end uint64) error {
	record := view.Self.Record
	known := gossip.SharedDisk{Epoch: record.Shared.Epoch, Block: record.Shared.Block}
	reports := []gossip.Report{view.Self}
	for _, peer := range view.Peers { // a dead active's last report counts most of all
		reports = append(reports, peer.Report)
	}
	for _, report := range reports {
		said := report.Shared
		ours := report.Charter != nil && report.Charter.Cluster == view.Self.Charter.Cluster
		if ours && said.Epoch >= record.ForcedAt && cmp.Or(cmp.Compare(said.Epoch, known.Epoch), cmp.Compare(said.Block, known.Block)) > 0 {
			known = said
		}
	}
	if lastEpoch >= known.Epoch && end >= known.Block {
		return nil
	}
	return fmt.Errorf("the shared disk ends at block %d of epoch %d, and block %d of epoch %d was committed, so it is a snapshot or has gone back in time; "+
		"attach the right one and run agentctl cleanup %s, or accept the loss with agentctl failover --force", end, lastEpoch, known.Block, known.Epoch, view.Self.Member.Node)
}

// restoredShared is rule 9's record. The disks may have missed a swap that dropped a DRBD
// peer, so only the last primary is sure to have every write. ok is false if that is gone.
func restoredShared(view gossip.View, record replicate.Record) (_ replicate.Record, ok bool) {
	var set replicate.Set
	for report := range view.Current {
		anyWillDo := record.Shared.Kind == replicate.SAN || record.Epoch == 0
		if report.Member == record.Primary || anyWillDo && !view.Self.Roster.Seat(report.Member.Node).Witness {
			set = append(set, report.Member)
		}
	}
	if len(set) == 0 {
		return record, false
	}
	if record.Serial, record.InSync = record.Serial+1, set; !set.Has(record.Primary) {
		record.Primary = set[0]
	}
	return record, true
}

func sharedLoss(self gossip.Report) string {
	if self.Record.Shared.Kind == replicate.DRBD {
		return fmt.Sprintf("Whatever was confirmed while the DRBD disk of %s was not connected is lost. If that disk is Outdated or Inconsistent, it is refused all the same.", self.Member.Node)
	}
	return fmt.Sprintf("%s serves from the shared disk as it finds it. Nothing is lost, unless that is a snapshot or has gone back in time.", self.Member.Node)
}

// inReach reports whether the active could hand over to a member of the set.
func inReach(self gossip.Report, node string) bool {
	_, linked := self.LagBlocks[node]
	return linked || self.Record.OnSharedDisk()
}
