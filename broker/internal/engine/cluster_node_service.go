package engine

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
)

// This file lets home's primary call the other nodes. Most calls stand in the files of their topics, as methods of nodeService.

// askNodesPatience is how long a list waits for a node.
const askNodesPatience = 3 * time.Second

// nodeService serves one stream from the active. Its exported methods are the calls.
type nodeService struct{ engine *Engine }

// ServeNodeCalls answers the active until the stream or the engine ends.
func (e *Engine) ServeNodeCalls(conn net.Conn) {
	defer context.AfterFunc(e.life, func() { _ = conn.Close() })()
	peer.Serve(conn, nodeService{e}, func() {})
}

// askNodes asks each node that attends, this one included, and returns the answers that came in time.
func askNodes[Answer any](ctx context.Context, e *Engine, method string, args any) (answers []Answer) {
	ctx, cancel := context.WithTimeout(ctx, askNodesPatience)
	defer cancel()
	sites := []peer.Site{{Host: e.self}}
	e.mu.Lock()
	for node, a := range e.nodeRecords {
		if a.present != nil && node != e.self.Node {
			sites = append(sites, peer.Site{Host: store.Host{Node: node, Life: a.life}})
		}
	}
	e.mu.Unlock()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, site := range sites {
		asking.Go(func() {
			if answer, err := peer.Ask[Answer](ctx, e.node.Dial, e.greeting(peer.Inquire, site), method, args); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers = append(answers, answer)
			}
		})
	}
	asking.Wait()
	return answers
}

func (e *Engine) sharing() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.shares && e.role == leader
}

// CatchUp returns once this node has learnt all the definitions so far.
func (r nodeService) CatchUp(_ struct{}, at *Position) (err error) {
	ctx, cancel := context.WithTimeout(r.engine.life, askNodesPatience)
	defer cancel()
	*at, err = r.engine.Sync(ctx)
	return err
}

// Evict disconnects all of this node's clients.
func (r nodeService) Evict(reason string, _ *bool) error {
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	r.engine.evict(reason, func(s *Session) bool { return s.guest == nil })
	return nil
}
