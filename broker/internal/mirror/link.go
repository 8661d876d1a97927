package mirror

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// link joins an open copy to another holder's, whoever is master. Of two nodes, the one whose name sorts first dials.
type link struct {
	volume *replicate.Volume
	node   string
	life   context.Context
	end    context.CancelFunc
}

// relink makes the links those of the duty. A master drops a member that has none from the set.
func (r *replica) relink() {
	self := r.cfg.Volume.Self.Node
	wanted := func(node string) bool {
		return r.volume != nil && node != self && holds(r.duty, self) && holds(r.duty, node)
	}
	for node, l := range r.links {
		if !wanted(node) {
			l.end()
			delete(r.links, node)
		}
	}
	for _, node := range r.duty.Holders {
		if r.links[node] != nil || !wanted(node) {
			continue
		}
		l := &link{volume: r.volume, node: node}
		l.life, l.end = context.WithCancel(r.life)
		if r.links[node] = l; self < node {
			r.tasks.Go(func() { r.keepDialled(l) })
		}
		r.announce(r.id)
	}
}

func (r *replica) greeting(to string) peer.Greeting {
	self := r.cfg.Volume.Self
	return peer.Greeting{Purpose: peer.Copy, From: store.Host{Node: self.Node}, Disk: self.Disk, To: peer.Site{Host: store.Host{Node: to}, Volume: r.id}}
}

func (r *replica) keepDialled(l *link) {
	for try := 0; peer.Pause(l.life, try); try++ {
		ctx, hangUp := context.WithCancel(l.life)
		conn, err := r.cfg.Dial.Open(ctx, r.greeting(l.node))
		var theirs peer.Greeting
		if err == nil {
			theirs, err = peer.ReadGreeting(conn)
		}
		if began := time.Now(); err == nil {
			if l.serve(conn, theirs.Disk); time.Since(began) > retryInterval {
				try = 0
			}
		}
		hangUp()
	}
}

// serve leaves it to the volume to say what a broken link means.
func (l *link) serve(conn net.Conn, disk string) {
	_ = l.volume.Link(l.life, replicate.Member{Node: l.node, Disk: disk}, conn)
}

// Accept serves a link that a peer has dialled, until that breaks.
func (c *Copies) Accept(ctx context.Context, conn net.Conn, g peer.Greeting) {
	patience := time.NewTimer(acceptTimeout)
	defer patience.Stop()
	for {
		c.mu.Lock()
		r := c.open[g.To.Volume]
		if r != nil && r.links[g.From.Node] != nil {
			l := r.links[g.From.Node]
			c.mu.Unlock()
			if peer.Greet(conn, r.greeting(g.From.Node)) == nil {
				l.serve(conn, g.Disk)
			}
			return
		}
		if c.awaited[g.To.Volume] == nil {
			c.awaited[g.To.Volume] = make(chan struct{})
		}
		news := c.awaited[g.To.Volume]
		c.mu.Unlock()
		select {
		case <-news:
			continue
		case <-patience.C:
		case <-ctx.Done():
		}
		c.mu.Lock()
		c.announce(g.To.Volume)
		c.mu.Unlock()
		return
	}
}

func (c *Copies) announce(id store.VolumeID) {
	if news := c.awaited[id]; news != nil {
		close(news)
		delete(c.awaited, id)
	}
}

func holds(duty engine.Duty, node string) bool { return slices.Contains(duty.Holders, node) }
