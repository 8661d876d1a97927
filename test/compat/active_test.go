package compat

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

// balanced is where a spread cluster's clients connect, on the client's host.
const balanced = "127.0.0.1:5672"

// spread is an active-active cluster that mirrors every queue, and puts masters on any node.
// Each connection goes to the node after the last one's.
type spread struct {
	*lab.Cluster
	t     *testing.T
	turns atomic.Int64
	last  atomic.Pointer[lab.Node]
}

func startSpread(t *testing.T, edit func(lab.Config)) *spread {
	t.Helper()
	s := &spread{t: t, Cluster: lab.New(t, lab.WithPlainDisks(), lab.WithConfig(func(_ *lab.Node, config lab.Config) {
		delete(config, "vip")
		config.Set("queue_master_locator", "random")
		edit(config)
	}))}
	active := s.WaitHealthy()
	// It is an operator policy, so that a suite's own policies do not displace it.
	_, err := active.Ctl("set_operator_policy", "--priority=-1", "--apply-to", "queues", "mirror", ".*", `{"ha-mode": "all"}`)
	must(t, err)
	_, err = active.Ctl("mode", "active-active", "--yes")
	must(t, err)
	s.waitAllAccept()
	s.balance()
	return s
}

func (s *spread) waitAllAccept() {
	for _, node := range s.Nodes {
		s.WaitFor(node.Name+" to accept clients", func() bool {
			conn, err := dialOn(s.t.Context(), node)
			return err == nil && conn.Close() == nil
		})
	}
}

// dialOn connects from the node's own loopback, as the user guest must.
func dialOn(ctx context.Context, node *lab.Node) (net.Conn, error) {
	return node.DialContext(ctx, "tcp", "127.0.0.1:5672")
}

func (s *spread) dial(ctx context.Context) (_ net.Conn, failures error) {
	for range s.Nodes {
		node := s.Nodes[int(s.turns.Add(1))%len(s.Nodes)]
		conn, err := dialOn(ctx, node)
		if err == nil {
			s.last.Store(node)
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

func (s *spread) balance() {
	listener, err := s.Client.Listen("tcp", balanced)
	must(s.t, err)
	var relays sync.WaitGroup
	s.t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relays.Go(func() { s.relay(client) })
		}
	})
}

func (s *spread) relay(client net.Conn) {
	defer client.Close()
	broker, err := s.dial(s.t.Context())
	if err != nil {
		return
	}
	hangUp := func() { _, _ = client.Close(), broker.Close() }
	defer context.AfterFunc(s.t.Context(), hangUp)()
	var back sync.WaitGroup
	back.Go(func() {
		_, _ = io.Copy(client, broker)
		hangUp()
	})
	_, _ = io.Copy(broker, client)
	hangUp()
	back.Wait()
}

// killLast kills the node of the latest connection.
func (s *spread) killLast() { s.last.Load().Kill() }
