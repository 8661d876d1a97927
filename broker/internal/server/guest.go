package server

import (
	"context"
	"log/slog"
	"net"
	"sync"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// ServeGuest serves another front's lane or tap, until that or the engine ends. It has no handshake.
func ServeGuest(host *engine.Engine, stream net.Conn, greeting peer.Greeting, log *slog.Logger) {
	s := &Server{engine: host, log: log, life: host.Life()}
	c := s.newConnection(stream)
	defer c.end(nil)
	context.AfterFunc(c.life, func() { _ = stream.Close() })
	c.guest, c.frameMax, c.frames = true, peer.MaxFrameBytes, wire.NewReader(c, peer.MaxFrameBytes)
	var err error
	if c.session, err = host.Admit(c.life, greeting, c); err != nil {
		return
	}
	defer c.session.Release()
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() { c.end((&writer{connection: c}).run()) })
	c.end(c.readFrames())
}
