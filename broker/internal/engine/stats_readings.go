package engine

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
)

// Readings waits for no commit and asks no other node.
func (e *Engine) Readings(withQueues bool) admin.Readings {
	r := admin.Readings{NodeTotals: e.Totals(), Damage: e.Damage()}
	// A queue that moves meanwhile, or is deleted and declared again, may be met twice.
	met := map[[2]string]bool{}
	read := func(holder *Engine) {
		for _, q := range holder.queues {
			name := [2]string{q.Vhost, q.Name}
			if q.away || holder.phase == stopped || q.Vhost == "" || met[name] { // the monitor's virtual host has no name
				continue
			}
			one := admin.QueueReading{
				Vhost: q.Vhost, Name: q.Name, Messages: int64(q.held()), Ready: int64(q.Ready()), Unacked: int64(q.unacked),
				ReadyBytes: q.ReadyBytes(), Consumers: int64(len(q.consumers.members)), Keys: q.keyCount(),
			}
			if r.AllQueues.Add(one); withQueues {
				r.Queues, met[name] = append(r.Queues, one), true
			}
		}
	}
	e.mu.Lock()
	read(e)
	masters := slices.Collect(maps.Values(e.masters))
	e.mu.Unlock()
	for _, m := range masters {
		m.mu.Lock()
		if read(m); m.phase != stopped && m.home.Blocks.Status().Short {
			r.ShortOfCopies++
		}
		m.mu.Unlock()
	}
	return r
}
