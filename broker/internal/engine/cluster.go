package engine

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
)

const (
	// firstPrivateID is above every id that home gives.
	firstPrivateID = 1 << 48
	// openingPatience is how long a guest waits for an engine that is about to start.
	openingPatience = 5 * time.Second
)

// Node is what a front knows of the node that it runs on.
type Node struct {
	Name, Disk string
	Dial       peer.Dialer
	// Locator places the first master of a queue that does not say.
	Locator string
	// Spooled is set if the node has a spool from before.
	Spooled bool
}

// View is the cluster as the node's agent sees it.
type View struct {
	// Active is home's primary in Epoch. It is empty if there is none.
	Active string
	Epoch  uint64
	// Serial is that of home's record.
	Serial uint64
	// Nodes are those that may hold copies.
	Nodes []NodeView
	// MinCopies is the setting, or zero for the default.
	MinCopies   int
	Maintenance bool
	// Isolated has publishes go to the spool, and clients served by the definitions as they last were.
	Isolated bool
}

// NodeView is one of a View's nodes.
type NodeView struct {
	Name string
	// Down is a node that is silent or cannot use its disk. Stopping says that it was told to stop.
	Down, Stopping, Standby bool
}

func (v *View) hears(node string) bool {
	return slices.ContainsFunc(v.Nodes, func(n NodeView) bool { return n.Name == node && !n.Down })
}

// frontState is the part of a front that deals with other engines.
type frontState struct {
	node Node
	self store.Host
	view View
	// shares is set once other nodes route by home's definitions, which then include the transient ones.
	shares      bool
	quiesced    bool
	owners      map[uint64]*Session
	lastSession uint64

	caller    peer.Caller
	attending bool
	followerState
	placementState
	lanes
	taps map[*tap]struct{}

	masters map[store.VolumeID]*Engine
	spool   *Engine
	// spooling is set in a minority, and for as long as the spool is needed after that.
	spooling, spoolNeeded bool
	openings              map[peer.Site]*broadcast

	// moves counts what has changed a queue's site, besides the entries that home's store counts. All up to resited have been acted on.
	moves, resited uint64
	replaced       broadcast
	// unsealing is for the end of any queue's seal.
	unsealing broadcast
}

func randomID() uint64 { return rand.Uint64() | 1<<63 }

func (e *Engine) join(node Node, scratch Volume) {
	e.node, e.self = node, store.Host{Node: node.Name, Life: store.Life(randomID())}
	e.spooling, e.spoolNeeded = node.Spooled, node.Spooled
	e.caller = peer.Caller{Dial: node.Dial, Greeting: e.greeting(peer.Attend, peer.Site{})}
	e.owners, e.taps = map[uint64]*Session{}, map[*tap]struct{}{}
	e.masters, e.openings = map[store.VolumeID]*Engine{}, map[peer.Site]*broadcast{}
	e.attach(e.scratch, "scratch", scratch)
	e.scratch.lastQueueID = firstPrivateID
}

// Self names this run of the engine.
func (e *Engine) Self() store.Host { return e.self }

func (e *Engine) greeting(purpose peer.Purpose, to peer.Site) peer.Greeting {
	return peer.Greeting{Purpose: purpose, From: e.self, Disk: e.node.Disk, To: to}
}

// SetView takes what the agent now sees.
func (e *Engine) SetView(view View) {
	e.mu.Lock()
	defer e.mu.Unlock()
	view.Isolated = view.Isolated && e.role == follower
	e.view, e.spooling = view, view.Isolated || e.spoolNeeded
	e.caller.Aim(e.homeSite())
	e.moves++
	e.refreshed.notify()
	e.reconsiderAll()
	e.flush()
}

func (e *Engine) homeSite() peer.Site {
	if e.role == leader {
		return peer.Site{Host: store.Host{Node: e.self.Node}, Home: true}
	}
	return peer.Site{Host: store.Host{Node: e.view.Active}, Home: true, Epoch: e.view.Epoch}
}

func masterSite(m store.Mirrored) peer.Site {
	return peer.Site{Host: store.Host{Node: m.Record.Primary.Node, Life: m.Life}, Volume: m.Volume, Epoch: m.Record.Epoch}
}

// committed is the catalog that other engines go by.
func (e *Engine) committed() *store.Catalog {
	if e.role == leader {
		return &e.home.Store.Catalog
	}
	return e.catalog
}

// siteOf returns where a queue is served, and whether clients are to be refused for want of a master.
func (e *Engine) siteOf(q *liveQueue) (site peer.Site, down bool) {
	if q.Exclusive() {
		return peer.Site{Host: q.Owner.Host}, q.forReplies && !e.view.hears(q.Owner.Node)
	}
	if m, mirrored := e.committed().Mirrored[q.ID]; mirrored && m.Stage != store.Filling {
		return masterSite(m), m.Down
	}
	return e.homeSite(), false
}

func (e *Engine) siteChanges() uint64 {
	if e.role == leader && e.home.Store != nil {
		return e.moves + e.home.Store.MirroringChanges()
	}
	return e.moves
}

// resite ends the streams that no longer lead to their queues.
func (e *Engine) resite() {
	changes := e.siteChanges()
	if changes != e.resited {
		e.resited, e.lanesInDoubt = changes, true
		for t := range e.taps {
			t.checkSite()
		}
		e.replaced.notify()
	}
	if e.lanesInDoubt {
		e.lanesInDoubt = false
		e.redirectLanes()
	}
}

// dropFromCluster is for a queue that has been deleted.
func (e *Engine) dropFromCluster(q *liveQueue) {
	if _, mirrored := e.catalog.Mirrored[q.ID]; mirrored {
		e.forgetVolume(q)
		e.moves++
	}
	delete(e.mirrorable, q)
	for t := range q.remote.taps {
		t.checkSite()
	}
	e.lanesInDoubt = e.lanesInDoubt || q.away && len(e.bySite) > 0
	e.unsealing.notify()
}

// opening is the broadcast for the start of the engine at a site, which has no host or epoch.
func (e *Engine) opening(key peer.Site) *broadcast {
	if e.openings[key] == nil {
		e.openings[key] = &broadcast{}
	}
	return e.openings[key]
}

func (e *Engine) opened(at peer.Site) {
	e.opening(at).notify()
	delete(e.openings, at)
}

// Host returns the engine of this node that a guest has asked for, or nil if none starts soon.
func (e *Engine) Host(at peer.Site) (host *Engine) {
	ctx, cancel := context.WithTimeout(e.life, openingPatience)
	defer cancel()
	e.mu.Lock()
	defer e.mu.Unlock()
	key := peer.Site{Volume: at.Volume, Home: at.Home, Spool: at.Spool}
	for ctx.Err() == nil {
		switch m := e.masters[at.Volume]; {
		case at.Life != 0 && at.Life != e.self.Life:
			return nil
		case at.Spool:
			host = e.spool
		case m != nil && m.epoch > at.Epoch: // a purge that waited here may have been repeated elsewhere, and answered
			return nil
		case m != nil && m.epoch == at.Epoch:
			host = m
		case at.Volume == 0 && (!at.Home || e.role == leader):
			host = e
		}
		if host != nil {
			return host
		}
		opening := e.opening(key)
		_ = e.awaitOn(ctx, opening, func() bool { return e.openings[key] != opening })
	}
	e.opened(key) // so that it is forgotten, unless others wait for it
	return nil
}
