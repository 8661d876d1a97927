package broker

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/server"
	"github.com/warrenmq/warren/replicate"
)

// greetingTimeout is how long a peer may take to say what its stream is for.
const greetingTimeout = 10 * time.Second

type (
	// View is the cluster as the node's agent sees it.
	View = engine.View
	// NodeView is one of a View's nodes.
	NodeView = engine.NodeView
)

// SetView must be called whenever the view changes. A stale one costs time, and never a message.
func (b *Broker) SetView(view View) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.view = view; b.service != nil {
		b.service.engine.SetView(view)
	}
}

func (b *Broker) currentService() *Service {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.service
}

func (b *Broker) node() engine.Node {
	return engine.Node{Name: b.cfg.Node, Disk: b.cfg.Mirrors.Self.Disk, Dial: b.dial, Locator: b.cfg.MasterLocator, Spooled: HasSpool(b.cfg.SpoolDir)}
}

func (b *Broker) dial(ctx context.Context, node string) (net.Conn, error) {
	switch {
	case node == b.cfg.Node:
		near, far := net.Pipe()
		go b.ServePeer(node, far)
		return near, nil
	case b.cfg.Dial == nil:
		return nil, errors.New("this broker has no peers")
	}
	return b.cfg.Dial(ctx, node)
}

// ServePeer serves a stream that the named node has opened with its Config.Dial, and
// closes it. The node must have been authenticated as a member of the same cluster.
func (b *Broker) ServePeer(node string, stream net.Conn) {
	defer stream.Close()
	defer context.AfterFunc(b.life, func() { _ = stream.Close() })()
	impatience := time.AfterFunc(greetingTimeout, func() { _ = stream.Close() })
	g, err := peer.ReadGreeting(stream)
	if impatience.Stop(); err != nil {
		return
	}
	if g.From.Node = node; g.Purpose == peer.Copy {
		b.copies.Accept(b.life, stream, g)
		return
	} else if g.Purpose == peer.Compare {
		peer.Serve(stream, stamper{b}, func() {})
		return
	}
	s := b.currentService()
	if s == nil || !s.enter() {
		return
	}
	defer s.tasks.Done()
	switch host := s.engine.Host(g.To); {
	case host == nil:
	case g.Purpose == peer.Attend && g.To.Home:
		host.Attend(stream, g)
	case g.Purpose == peer.Inquire:
		host.Respond(stream)
	case g.Purpose == peer.Backup && g.To.Volume != 0:
		host.SendBackup(stream)
	case g.Purpose == peer.Publish || g.Purpose == peer.Tap:
		server.ServeGuest(host, stream, g, b.cfg.Log)
	}
}

// Mirror is this node's copy of a mirrored queue.
type Mirror struct {
	Vhost, Queue string
	// ID is the same on every node, and no other volume has it.
	ID     uint64
	Volume *replicate.Volume
	// Record is the last that this node has learnt of.
	Record replicate.Record
}

// Mirrors returns the copies that are open, in no order. Any may be closed at any time.
func (b *Broker) Mirrors() (mirrors []Mirror) {
	for _, c := range b.copies.All() {
		mirrors = append(mirrors, Mirror{Vhost: c.Definition.Vhost, Queue: c.Definition.Name, ID: uint64(c.Volume), Volume: c.Blocks, Record: c.Record})
	}
	return mirrors
}

// SetAside lists the directories that hold what forced takeovers have displaced from mirrored queues.
func (b *Broker) SetAside() []string { return b.copies.SetAside() }
