package engine

import (
	"math/rand/v2"
	"time"

	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

const (
	// maxMirrored is how many queues may have volumes. Any more stay on home.
	maxMirrored = 10_000
	// maxMoves is how many queues move between home and their volumes at once.
	maxMoves = 8
	// absenceGrace is how long a node that is heard may take to attend, before it counts as down.
	absenceGrace = 3 * time.Second
	// steeringInterval is how often a queue is looked at that is not as it should be.
	steeringInterval = time.Second
)

// placementState is the part of home's primary that commits the planner's decisions.
type placementState struct {
	planner     plan.Cluster
	nodeRecords map[string]*nodeRecord
	// mirrorable are the queues that are mirrored or should be. Those that are due are to be looked at.
	mirrorable, due map[*liveQueue]struct{}
	allDue          bool
	steer           reminder
	steeredSince    time.Duration
	// underway are the queues that are moving from or to home.
	underway map[*liveQueue]struct{}
	// spread is the last definition that the replicas have been told of.
	spread uint64
}

// queuePlacement is what a front knows of one queue's mirroring.
type queuePlacement struct {
	wish plan.Wish
	// migrating is as of when the planner last looked.
	migrating bool
	// These are of uptime. vacantSince is zero while the queue has a master.
	vacantSince, restUntil time.Duration
}

func (e *Engine) startSteering() {
	e.nodeRecords, e.underway, e.steeredSince = map[string]*nodeRecord{}, map[*liveQueue]struct{}{}, e.uptime
	e.planner = plan.Cluster{Locator: e.node.Locator, Random: rand.IntN, Home: e.home.Blocks.Status().Record}
	e.steer.work = e.steerDue
	if e.mirrorable == nil {
		e.mirrorable = map[*liveQueue]struct{}{}
	}
}

func (e *Engine) reconsider(q *liveQueue) {
	if e.mirrorable == nil {
		e.mirrorable = map[*liveQueue]struct{}{}
	}
	if e.mirrorable[q] = struct{}{}; e.steer.work == nil {
		return
	}
	if e.due == nil {
		e.due = map[*liveQueue]struct{}{}
	}
	e.due[q] = struct{}{}
	e.remind(&e.steer, 0)
}

func (e *Engine) reconsiderAll() {
	if e.role == leader && e.shares {
		e.allDue = true
		e.remind(&e.steer, 0)
	}
}

// updatePlanner brings the planner's picture of the cluster up to date.
func (e *Engine) updatePlanner() *plan.Cluster {
	c := &e.planner
	if record := e.home.Blocks.Status().Record; record.Serial >= c.Home.Serial {
		c.Home = record
	}
	c.MinCopies, c.Maintenance, c.Nodes = e.view.MinCopies, e.view.Maintenance, c.Nodes[:0]
	for _, seen := range e.view.Nodes {
		a := e.nodeRecords[seen.Name]
		if a == nil {
			a = &nodeRecord{since: e.steeredSince}
		}
		n := plan.Node{Member: replicate.Member{Node: seen.Name}, Stopping: seen.Stopping || a.leaving}
		switch n.Yields = n.Stopping || seen.Standby; {
		case seen.Down:
			n.Presence = plan.Down
		case a.present != nil:
			n.Presence, n.Disk, n.Life = plan.Up, a.disk, a.life
		case e.uptime-a.since >= absenceGrace:
			n.Presence = plan.Down
		}
		c.Nodes = append(c.Nodes, n)
	}
	return c
}

func (e *Engine) wishOf(q *liveQueue) plan.Wish {
	wish := q.placement.wish
	if !e.catalog.ActiveActive {
		wish.Mode = ""
	}
	return wish
}

func (e *Engine) steerDue() {
	if len(e.view.Nodes) == 0 { // the agent has said nothing yet
		return
	}
	c, due := e.updatePlanner(), e.due
	if e.due = map[*liveQueue]struct{}{}; e.allDue {
		due, e.allDue = e.mirrorable, false
		e.dropOrphans(c)
	}
	for q := range due {
		if !q.deleted && !e.steerQueue(c, q) {
			e.due[q] = struct{}{}
		}
	}
	e.allDue = (c.Awaiting() || c.Home.Serial < e.view.Serial) && e.catalog.Clustered()
	if len(e.due) > 0 || e.allDue {
		e.remind(&e.steer, steeringInterval)
	}
}

// dropOrphans deletes the exclusive queues of engines that are gone.
func (e *Engine) dropOrphans(c *plan.Cluster) {
	for _, q := range e.queues {
		if !q.Exclusive() || q.Owner.Host == e.self {
			continue
		}
		if n := c.Node(q.Owner.Node); n.Presence == plan.Down || n.Presence == plan.Up && n.Life != q.Owner.Life {
			e.deleteQueue(q)
		}
	}
}

// steerQueue reports false if time alone may change what is to be done.
func (e *Engine) steerQueue(c *plan.Cluster, q *liveQueue) bool {
	wish := e.wishOf(q)
	m, mirrored := e.catalog.Mirrored[q.ID]
	switch {
	case mirrored:
		return e.steerVolume(c, q, m)
	case q.placement.wish.Mode == "":
		delete(e.mirrorable, q)
		return true
	case wish.Mode == "" || c.Maintenance:
		return true
	case !e.mayMove(q) || len(e.catalog.Mirrored) >= maxMirrored || c.Node(e.self.Node).Life != e.self.Life || c.Awaiting():
		return false
	default:
		e.amendVolume(q, e.newVolume(q, c.Lift(wish)))
		return true
	}
}

func (e *Engine) mayMove(q *liveQueue) bool {
	return len(e.underway) < maxMoves && e.uptime >= q.placement.restUntil && e.Alarm() == nil
}

// steerVolume is steerQueue for one that has a volume, of which m is the account.
func (e *Engine) steerVolume(c *plan.Cluster, q *liveQueue, m store.Mirrored) bool {
	if m.Life != 0 || q.placement.vacantSince == 0 {
		q.placement.vacantSince = e.uptime
	}
	next := c.Next(m, e.wishOf(q), e.uptime-q.placement.vacantSince)
	putOff := next.Homeward && !m.Homeward && !e.mayMove(q)
	if next.Homeward = next.Homeward && !putOff; next.Life != 0 {
		q.placement.vacantSince = 0
	}
	q.placement.migrating = next.Life != 0 && c.Migrating(next, e.wishOf(q))
	e.amendVolume(q, next)
	return !putOff && (next.Life != 0 || next.Down)
}

func (e *Engine) newVolume(q *liveQueue, m store.Mirrored) store.Mirrored {
	m.Queue, m.Volume = q.ID, store.VolumeID(randomID())
	return m
}

// foundMirrored gives a new queue a volume, if it should have one and enough nodes are ready. If not, it may move to one later.
func (e *Engine) foundMirrored(q *liveQueue, client string) bool {
	wish := e.wishOf(q)
	if wish.Mode == "" || len(e.catalog.Mirrored) >= maxMirrored {
		return false
	}
	m, placed := e.updatePlanner().Found(wish, client)
	if placed = placed && len(m.Record.InSync) >= m.MinCopies; placed {
		e.amendVolume(q, e.newVolume(q, m))
	}
	return placed
}

// amendVolume appends the account of a queue's volume, if that has changed.
func (e *Engine) amendVolume(q *liveQueue, next store.Mirrored) {
	old, existed := e.catalog.Mirrored[q.ID]
	next = plan.Amended(old, next)
	if existed && old.Equal(next) {
		return
	}
	if existed {
		e.planner.Count(old, -1)
	}
	if next.Record.Epoch != old.Record.Epoch && existed && next.Life != 0 {
		e.log.Info("a queue has a new master", "vhost", q.Vhost, "queue", q.Name, "master", next.Record.Primary.Node, "because", next.Reason)
	} else if next.Down && !old.Down {
		e.log.Error("a queue has no master", "vhost", q.Vhost, "queue", q.Name, "because", next.Reason)
	}
	e.planner.Count(next, +1)
	e.catalog.Mirrored[q.ID] = next
	e.append(e.home, store.AppendMirrored(e.entry[:0], next), nil)
	e.noteUnderway(q, next.Stage == store.Filling || next.Homeward)
	e.reconsider(q)
}

func (e *Engine) noteUnderway(q *liveQueue, moving bool) {
	if _, was := e.underway[q]; moving {
		e.underway[q] = struct{}{}
	} else if was {
		delete(e.underway, q)
		e.remind(&e.steer, 0)
	}
}

// unmirror gives up a queue's volume.
func (e *Engine) unmirror(q *liveQueue) {
	e.append(e.home, store.AppendUnmirrored(e.entry[:0], q.ID), nil)
	e.forgetVolume(q)
	e.reconsider(q)
}

func (e *Engine) forgetVolume(q *liveQueue) {
	if e.role == leader {
		e.planner.Count(e.catalog.Mirrored[q.ID], -1)
		e.noteUnderway(q, false)
	}
	delete(e.catalog.Mirrored, q.ID)
}
