package mesh

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

const (
	// maxStreams is how many a peer may have open, and acceptBacklog how many it may be opening.
	maxStreams    = 1 << 18
	acceptBacklog = 1024
	// maxWindowBytes is the most that waits for one stream's reader. A window starts at 256 KiB, and grows while it is the bottleneck.
	maxWindowBytes = 4 << 20
	// stuckAfter is for a peer that is heard, and yet reads nothing.
	stuckAfter = 30 * time.Second
)

// trunk is one connection that carries many streams. Each has a window of its
// own, so one that is not read holds up no other.
type trunk struct {
	conn    *batcher
	session *yamux.Session
}

func newTrunk(conn net.Conn, dialled bool) *trunk {
	cfg := yamux.DefaultConfig()
	cfg.MaxIncomingStreams, cfg.AcceptBacklog, cfg.MaxStreamWindowSize = maxStreams, acceptBacklog, maxWindowBytes
	cfg.EnableKeepAlive, cfg.ConnectionWriteTimeout, cfg.ReadBufSize, cfg.LogOutput = false, stuckAfter, 0, io.Discard
	start := yamux.Server
	if dialled {
		start = yamux.Client
	}
	t := &trunk{conn: newBatcher(conn)}
	var err error
	if t.session, err = start(t.conn, cfg, nil); err != nil {
		panic(err) // only the settings above can be at fault
	}
	return t
}

// cut breaks every stream, and does not wait.
func (t *trunk) cut() { t.conn.stop() }

func (t *trunk) open(ctx context.Context) (net.Conn, error) {
	opened, err := t.session.OpenStream(ctx)
	if err != nil {
		return nil, err
	}
	return &stream{Conn: opened, halves: opened}, nil
}

// accept returns when the connection has broken.
func (t *trunk) accept(serve func(net.Conn)) {
	defer t.session.Close()
	for {
		accepted, err := t.session.AcceptStream()
		if err != nil {
			return
		}
		go serve(&stream{Conn: accepted, halves: accepted})
	}
}

// stream behaves as a socket does, where yamux's own would not.
type stream struct {
	net.Conn
	halves  *yamux.Stream
	writing sync.Mutex
	closing sync.Once
}

func (s *stream) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.Conn.Write(p)
}

// Close ends this side's reads and writes at once, even if the connection is congested. The
// peer reads all that was written. The reset then fails its writes, which would wait for ever.
func (s *stream) Close() error {
	s.closing.Do(func() {
		_ = s.SetDeadline(time.Unix(1, 0))
		go func() { _, _ = s.halves.CloseWrite(), s.halves.Reset() }()
	})
	return nil
}
