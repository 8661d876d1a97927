package broker_test

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/broker"
)

// wiring knows the streams between brokers, and can break them.
type wiring struct {
	mu      sync.Mutex
	streams map[[2]string][]*fragile
}

// fragile is the dialling end of a stream.
type fragile struct {
	net.Conn
	broken, swallows, swallowed atomic.Bool
}

func (f *fragile) Write(p []byte) (int, error) {
	if f.swallows.Load() {
		f.swallowed.Store(true)
		return len(p), nil
	}
	return f.Conn.Write(p)
}

func (f *fragile) Close() error {
	if f.broken.Load() {
		return nil
	}
	return f.Conn.Close()
}

func (w *wiring) tune(cfg *broker.Config) {
	from, dial := cfg.Node, cfg.Dial
	cfg.Dial = func(ctx context.Context, to string) (net.Conn, error) {
		conn, err := dial(ctx, to)
		if err != nil {
			return nil, err
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.streams == nil {
			w.streams = map[[2]string][]*fragile{}
		}
		stream, pair := &fragile{Conn: conn}, [2]string{from, to}
		w.streams[pair] = append(w.streams[pair], stream)
		return stream, nil
	}
}

// sever breaks the streams that one node has opened to another, which does not notice until it is told.
func (w *wiring) sever(from, to *member) (tell func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	pair := [2]string{from.self.Node, to.self.Node}
	streams := w.streams[pair]
	delete(w.streams, pair)
	for _, stream := range streams {
		stream.broken.Store(true)
		_ = stream.SetDeadline(time.Unix(1, 0))
	}
	return func() {
		for _, stream := range streams {
			_ = stream.Conn.Close()
		}
	}
}

// swallow has the streams that one node has opened to another carry nothing more that way.
func (w *wiring) swallow(from, to *member) (swallowed func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	streams := w.streams[[2]string{from.self.Node, to.self.Node}]
	for _, stream := range streams {
		stream.swallows.Store(true)
	}
	return func() bool { return slices.ContainsFunc(streams, func(f *fragile) bool { return f.swallowed.Load() }) }
}
