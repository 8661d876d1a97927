package beetle_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/beetle"
)

// site is some brokers, which clients know as b0, b1 and so on, and perhaps a store.
type site struct {
	t     *testing.T
	nodes []*node
	store *store
	hosts sync.Map // to net.Addr
}

func newSite(t *testing.T, brokers int) *site {
	s := &site{t: t}
	for i := range brokers {
		s.nodes = append(s.nodes, nil)
		s.replace(i)
	}
	return s
}

// replace puts a blank broker at an address.
func (s *site) replace(i int) {
	s.nodes[i] = startNode(s.t)
	s.hosts.Store(host(i), must(net.ResolveTCPAddr("tcp", s.nodes[i].address)))
}

func (s *site) destroy(i int) {
	s.hosts.Delete(host(i))
	s.nodes[i].destroy()
}

func host(i int) string { return fmt.Sprint("b", i) }

func urls(brokers ...int) (all []string) {
	for _, i := range brokers {
		all = append(all, "amqp://guest:guest@"+host(i))
	}
	return all
}

func (s *site) dial(ctx context.Context, _, address string) (net.Conn, error) {
	name, _, _ := net.SplitHostPort(address)
	target, known := s.hosts.Load(name)
	if !known {
		return nil, fmt.Errorf("%s is down", name)
	}
	return new(net.Dialer).DialContext(ctx, target.(net.Addr).Network(), target.(net.Addr).String())
}

// client is patient, so that a starved machine does not look like a fault.
func (s *site) client(edits ...func(*beetle.Config)) *beetle.Client {
	cfg := beetle.Config{
		Queues: []beetle.Queue{{Name: queue}}, Dial: s.dial, Timeout: patience, Patience: patience, Reconnect: 20 * time.Millisecond,
		Log: slog.New(slog.NewTextHandler(s.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	for i := range s.nodes {
		cfg.Servers = append(cfg.Servers, urls(i)...)
	}
	if s.store != nil {
		cfg.Store = s.store.url
	}
	for _, edit := range edits {
		edit(&cfg)
	}
	c := must(beetle.New(cfg))
	s.t.Cleanup(func() { check(c.Close()) })
	return c
}

func (s *site) depths() string {
	var depths []int
	for _, n := range s.nodes {
		depths = append(depths, max(n.depth(), 0))
	}
	return fmt.Sprint(depths)
}

// drained waits until every copy is acknowledged.
func (s *site) drained() {
	s.t.Helper()
	eventually(s.t, "the queues are empty", func() bool { return s.depths() == fmt.Sprint(make([]int, len(s.nodes))) })
}

func (s *site) publish(c *beetle.Client, m beetle.Message, wantCopies int) {
	s.t.Helper()
	m.Exchange = queue
	copies, err := c.Publish(s.t.Context(), m)
	wantError(s.t, err, nil)
	equal(s.t, "copies", copies, wantCopies)
}

// subscriber notes what its handler is given, and what is dropped.
type subscriber struct {
	stop  func()
	mu    sync.Mutex
	runs  map[string]int
	drops []error
}

func (s *site) subscribe(c *beetle.Client, options beetle.Options, handler beetle.Handler) *subscriber {
	sub := &subscriber{runs: make(map[string]int)}
	options.Dropped = func(_ beetle.Message, reason error) {
		sub.mu.Lock()
		defer sub.mu.Unlock()
		sub.drops = append(sub.drops, reason)
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		err := c.Subscribe(ctx, queue, func(ctx context.Context, m beetle.Message) error {
			sub.mu.Lock()
			sub.runs[m.ID]++
			sub.mu.Unlock()
			return handler(ctx, m)
		}, options)
		if err != nil {
			s.t.Error(err)
		}
	})
	sub.stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(sub.stop)
	return sub
}

func (s *subscriber) ran(id string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[id]
}

func (s *subscriber) dropped() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.drops...)
}

func succeed(context.Context, beetle.Message) error { return nil }

var errHandler = errors.New("the handler fails")

func fail(context.Context, beetle.Message) error { return errHandler }
