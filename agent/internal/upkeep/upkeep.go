// Package upkeep decides when the embedded etcd is compacted and defragmented, and says why.
package upkeep

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

const (
	// maxRevisions of history are kept, and fewer if they take maxBytesInUse.
	maxRevisions  = 1000
	maxBytesInUse = etcd.QuotaBytes / 8
	// maxWasteBytes of a member's file may be unused.
	maxWasteBytes = etcd.QuotaBytes / 8
)

// Chore is one step of the upkeep.
type Chore int

const (
	// Rest does nothing.
	Rest Chore = iota
	// Compact drops the history before the present revision.
	Compact
	// Queue says that this member needs defragmenting, and waits.
	Queue
	// Defragment rewrites this member's file.
	Defragment
	// ClearAlarm lets etcd take writes again.
	ClearAlarm
)

// Decide takes the revision to which this process last compacted. It must be called
// at intervals that are long enough for a report to reach every node.
func Decide(view gossip.View, space etcd.Space, compacted int64) (chore Chore, reason string) {
	history, waste := space.Revision-compacted, space.Bytes-space.BytesInUse
	switch {
	case space.Leads && history > maxRevisions:
		return Compact, fmt.Sprintf("compacting etcd, which has had more than %d changes", maxRevisions)
	case space.Leads && history > 0 && (space.Alarm || space.BytesInUse > maxBytesInUse):
		return Compact, "compacting etcd, which holds " + size(space.BytesInUse)
	// Freed pages count as in use until later writes release them, and under an alarm none come.
	case waste > maxWasteBytes, space.Alarm && space.Bytes >= etcd.QuotaBytes/2:
		if wait := obstacle(view, space); wait != "" {
			return Queue, "waiting to defragment etcd: " + wait
		}
		return Defragment, fmt.Sprintf("defragmenting this node's etcd member, which uses %s of %s", size(space.BytesInUse), size(space.Bytes))
	}
	_, busy := view.Find(func(r gossip.Report) bool { return r.Member != view.Self.Member && r.Defragment != "" })
	if space.Alarm && space.Leads && !busy && space.Bytes < etcd.QuotaBytes/2 {
		return ClearAlarm, "clearing etcd's NOSPACE alarm, since it is down to " + size(space.Bytes)
	}
	return Rest, ""
}

// obstacle lets the members go by name. Each has said for a whole interval that it
// waits, so of two that are ready, the later always knows of the earlier.
func obstacle(view gossip.View, space etcd.Space) string {
	self := view.Self
	if ahead, found := view.Find(func(r gossip.Report) bool {
		return r.Member != self.Member && (r.Defragment == gossip.Defragmenting || r.Defragment != "" && r.Member.Node < self.Member.Node)
	}); found {
		return ahead.Member.Node + " goes first"
	}
	if self.Defragment == "" {
		return "the other nodes must hear of it first"
	}
	if space.Alarm { // no takeover can happen until it is done
		return ""
	}
	_, voteless := view.Find(func(r gossip.Report) bool { return r.Etcd.ID == 0 })
	if _, served := view.Active(); !served || voteless || view.InTouch() < view.Nodes() {
		return "a takeover may need every member"
	}
	return ""
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
