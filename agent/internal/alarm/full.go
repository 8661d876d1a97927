package alarm

import "github.com/warrenmq/warren/agent/internal/gossip"

// Withdraws decides whether a node whose disk is full should stop copying.
//
// A member does if enough others have room, so that publishers need not wait for
// it. If too few have, it stays, and lives off its reserve while consumers free space.
func Withdraws(view gossip.View) bool {
	self := view.Self
	if !self.Full {
		return false
	}
	working, roomy := 0, 0
	for report := range view.Current {
		if report.Member != self.Member && self.Record.InSync.Has(report.Member) && report.DiskTrouble == "" {
			if working++; !report.Full {
				roomy++
			}
		}
	}
	if self.Record.InSync.Has(self.Member) {
		return roomy >= max(self.Record.MinCopies, self.MinCopies)
	}
	// Starting afresh gives back all that its copy takes.
	active, found := view.Active()
	obsolete := found && active.Log != nil && self.Log != nil && active.Log.First > self.Log.End+1
	return working >= self.Record.MinCopies && !obsolete
}
