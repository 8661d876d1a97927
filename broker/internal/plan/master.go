package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// vacancyPatience is how long clients wait for a queue that has no master before they are refused.
const vacancyPatience = 10 * time.Second

// seniorityPatience is how long a post is kept for the oldest mirror, which after a takeover of home may not be the first to answer.
const seniorityPatience = 500 * time.Millisecond

// Next returns what is to become of a volume whose post has been vacant for so long, if it is vacant.
func (c *Cluster) Next(m store.Mirrored, w Wish, vacantFor time.Duration) store.Mirrored {
	if m.Stage == store.Filling {
		return m
	}
	if why := c.vacancy(m); why != "" {
		m = c.fill(m, w, why, vacantFor)
	}
	// An awaited member would look like a lost one, as all do after a takeover of home.
	awaited := slices.ContainsFunc(m.Record.InSync, func(member replicate.Member) bool { return c.Node(member.Node).Presence == Awaited })
	if m.Life == 0 || awaited || c.Maintenance && m.Wanted == "" {
		return m
	}
	return c.place(m, w)
}

// Resigned ends the master's term. If that has failed, the members take turns, since any may have a bad copy.
func (c *Cluster) Resigned(m store.Mirrored, failed bool) store.Mirrored {
	m.Life, m.Homeward = 0, false
	if members := c.inSync(m); failed && len(members) > 0 && !c.displaced(m) {
		master := m.Record.Primary.Node
		heir := c.Node(members[(slices.Index(members, master)+1)%len(members)])
		return c.appoint(m, m.Record.TakenOver(heir.Member, true), master+" could not serve it")
	}
	return m
}

// epochAfter keeps every epoch that follows a forcing of home above all before it,
// which home may have forgotten.
func (c *Cluster) epochAfter(epoch uint64) uint64 { return max(epoch, c.Home.ForcedAt<<32) + 1 }

// displaced reports whether home was forced since the record's epoch began, so that its set may be out of date.
func (c *Cluster) displaced(m store.Mirrored) bool { return m.Record.Epoch <= c.Home.ForcedAt<<32 }

// vacancy says why the post is vacant, or is empty.
func (c *Cluster) vacancy(m store.Mirrored) string {
	name := m.Record.Primary.Node
	switch master := c.Node(name); {
	case c.displaced(m):
		return "an operator forced the cluster"
	case master.Presence == Down && master.Stopping:
		return name + " was stopped"
	case master.Presence == Down:
		return name + " is down"
	case master.Presence == Up && master.Life != m.Life && m.Life != 0:
		return name + " has restarted"
	case m.Life == 0 && m.Successor != "":
		return name + " has handed over"
	case m.Life == 0:
		return name + " has stepped down"
	}
	return ""
}

func (c *Cluster) fill(m store.Mirrored, w Wish, why string, vacantFor time.Duration) store.Mirrored {
	old := c.Node(m.Record.Primary.Node)
	awaited := c.Awaiting()
	heir, stale := c.heir(m), c.staleHeir(m)
	forces := c.displaced(m) || !c.Maintenance && (old.Stopping && w.ForceOnShutdown || !old.Stopping && w.ForceOnFailure)
	switch {
	case heir != "" && vacantFor < seniorityPatience && c.awaitsSenior(m, heir):
		m.Reason = why + ", and an older mirror than " + heir + " may be about to answer"
	case heir != "" && !c.displaced(m):
		// The old master stays in the set until its successor drops it, in case that disk has gone back in time.
		return c.appoint(m, m.Record.TakenOver(c.Node(heir).Member, true), why)
	case forces && !awaited && heir != "":
		return c.Force(m, heir, why)
	case forces && !awaited && stale != "":
		return c.Force(m, stale, why+", and no mirror was in sync")
	case c.Maintenance:
		m.Reason = why + ", and maintenance is on"
	default:
		m.Reason = fmt.Sprintf("%s, and no node of its in-sync set %s is up", why, m.Record.InSync)
	}
	m.Life, m.Homeward, m.Down = 0, false, m.Down || vacantFor >= vacancyPatience
	return m
}

// heir is the member that is to take a vacant post, or none.
func (c *Cluster) heir(m store.Mirrored) string {
	members := c.inSync(m)
	if slices.Contains(members, m.Successor) { // even on standby, home's primary must have a queue to move it
		return m.Successor
	}
	unforced := filter([]string{m.Wanted, m.Record.Primary.Node}, among(members))
	if !c.Maintenance {
		unforced = append(unforced, members...)
	}
	if fit := filter(unforced, func(name string) bool { return c.mayLead(c.Node(name)) }); len(fit) > 0 {
		return fit[0]
	} else if len(unforced) > 0 {
		return unforced[0]
	}
	return ""
}

// awaitsSenior reports whether an heir is that only because an older mirror is Awaited.
func (c *Cluster) awaitsSenior(m store.Mirrored, heir string) bool {
	if heir == m.Successor || heir == m.Wanted || heir == m.Record.Primary.Node {
		return false
	}
	seniors := m.Record.InSync[:slices.Index(m.Record.InSync, c.Node(heir).Member)]
	return slices.ContainsFunc(seniors, func(senior replicate.Member) bool {
		return senior != m.Record.Primary && c.Node(senior.Node).Presence == Awaited
	})
}

// staleHeir prefers a node that has some of the messages to one that has none.
func (c *Cluster) staleHeir(m store.Mirrored) string {
	for _, name := range slices.Concat(m.Holders, m.Waiting) {
		if c.Node(name).Presence == Up {
			return name
		}
	}
	return ""
}

// Force makes any node that is up the master and the only member, by rule 10.
func (c *Cluster) Force(m store.Mirrored, node, why string) store.Mirrored {
	m = c.appoint(m, m.Record.Forced(c.Node(node).Member), why+", so "+node+" was forced")
	m.Record.ForcedAt, m.Stage = m.Record.Epoch, store.Founding
	m.Waiting = filter(m.Waiting, func(name string) bool { return name != node })
	return m
}

func (c *Cluster) appoint(m store.Mirrored, next replicate.Record, why string) store.Mirrored {
	next.Epoch = c.epochAfter(m.Record.Epoch)
	m.Record, m.Life, m.Reason = next, c.Node(next.Primary.Node).Life, why
	m.Holders, m.Successor, m.Homeward, m.Down = distinct(m.Holders, []string{next.Primary.Node}), "", false, false
	return m
}
