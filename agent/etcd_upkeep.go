package agent

import (
	"context"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/upkeep"
)

const (
	// The embedded etcd's size is looked at seldom, and often while any member has work to do.
	upkeepInterval     = 5 * time.Second
	busyUpkeepInterval = time.Second
)

// keepEtcdSmall compacts the embedded etcd, and defragments this node's member.
func (a *agent) keepEtcdSmall(ctx context.Context) {
	say := func(place gossip.Defragment) { a.update(func(s *state) { s.report.Defragment = place }) }
	defer say("")
	var compacted int64
	for wait := upkeepInterval; ctx.Err() == nil; {
		pause(ctx, max(wait, a.cfg.Timeouts.Silence))
		space, err := a.etcd.Space(ctx)
		// etcd exits if it cannot write the new file.
		if wait = upkeepInterval; err != nil || !a.dir.HasRoom(2*uint64(space.BytesInUse)) || a.current().diskTrouble() != nil {
			say("")
			continue
		}
		chore, reason := upkeep.Decide(a.view(), space, compacted)
		if chore != upkeep.Rest || space.Alarm {
			wait = busyUpkeepInterval
		}
		var place gossip.Defragment
		switch chore {
		case upkeep.Rest:
		case upkeep.Queue:
			place = gossip.AwaitsDefragment
		case upkeep.Compact:
			if err = a.etcd.Compact(ctx, space.Revision); err == nil {
				compacted = space.Revision
			}
		case upkeep.Defragment:
			say(gossip.Defragmenting)
			err = a.etcd.Defragment(ctx)
		case upkeep.ClearAlarm:
			err = a.etcd.ClearAlarm(ctx)
		}
		if say(place); err != nil && ctx.Err() == nil {
			a.Log.Warn("failed at "+reason, "error", err)
			wait = upkeepInterval
		} else if chore != upkeep.Rest && chore != upkeep.Queue {
			a.Log.Info(reason)
		}
	}
}
