package broker

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/server"
)

// greetingTimeout is how long a peer may take to say what its stream is for.
const greetingTimeout = 10 * time.Second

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
		host.ServeHomeCalls(stream, g)
	case g.Purpose == peer.Inquire:
		host.ServeNodeCalls(stream)
	case g.Purpose == peer.Backup && g.To.Volume != 0:
		host.SendBackup(stream)
	case g.Purpose == peer.Publish || g.Purpose == peer.Tap:
		server.ServeGuest(host, stream, g, b.cfg.Log)
	}
}
