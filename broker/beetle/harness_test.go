package beetle_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/beetle"
	"github.com/warrenmq/warren/replicate"
)

// patience is how long a test waits for something that must happen.
const patience = 60 * time.Second

// queue is the one that every client has, unless a test says otherwise.
const queue = "orders"

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// node is a broker in this process.
type node struct {
	t        testing.TB
	address  string
	service  *broker.Service
	serving  sync.WaitGroup
	destroy  func()
	injector *amqp.Channel
}

type soleRecords struct{}

func (soleRecords) Swap(_ context.Context, _, next replicate.Record) (replicate.Record, error) {
	return next, nil
}

func startNode(t testing.TB) *node {
	dir, self := t.TempDir(), replicate.Member{Node: "n1", Disk: "n1"}
	volume := must(replicate.Open(replicate.Config{
		Dir: filepath.Join(dir, "home"), Cluster: "test", Self: self, Records: soleRecords{},
		Timing: replicate.Timing{Silence: patience, Stall: patience},
	}))
	b := broker.New(volume, broker.Config{ScratchDir: filepath.Join(dir, "scratch"), Version: "test", MaxMessageBytes: 1 << 20})
	writer := must(volume.Lead(t.Context(), replicate.Record{Serial: 1, Epoch: 1, Primary: self, InSync: replicate.Set{self}, MinCopies: 1}))
	n := &node{t: t, service: must(b.Activate(t.Context(), writer))}
	n.address = n.listen(n.service.Serve)
	n.destroy = sync.OnceFunc(func() {
		check(volume.Close())
		n.service.Close("destroyed")
		n.serving.Wait()
		b.Close()
	})
	t.Cleanup(n.destroy)
	return n
}

func (n *node) listen(serve func(net.Listener) error) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	n.serving.Go(func() { check(serve(listener)) })
	return listener.Addr().String()
}

// depth counts unacknowledged messages too. It is -1 if there is no such queue.
func (n *node) depth() int {
	for _, q := range must(n.service.Admin().Queues(n.t.Context(), "/")) {
		if q.Name == queue {
			return q.Messages
		}
	}
	return -1
}

func (n *node) channel() *amqp.Channel {
	conn := must(amqp.Dial("amqp://guest:guest@" + n.address))
	n.t.Cleanup(func() { _ = conn.Close() })
	channel := must(conn.Channel())
	check(channel.Confirm(false))
	return channel
}

// inject publishes as another library would.
func (n *node) inject(p amqp.Publishing) {
	if n.injector == nil {
		n.injector = n.channel()
	}
	channel := n.injector
	must(channel.QueueDeclare(queue, true, false, false, false, nil))
	equal(n.t, "confirmed", must(channel.PublishWithDeferredConfirm("", queue, true, false, p)).Wait(), true)
}

// asTheGem is a message in Beetle's format.
func asTheGem(id, flags string, expires time.Time) amqp.Publishing {
	return amqp.Publishing{MessageId: id, Headers: amqp.Table{"format_version": "1", "flags": flags, "expires_at": strconv.FormatInt(expires.Unix(), 10)}}
}

func tomorrow() time.Time { return time.Now().Add(24 * time.Hour) }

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

// tap decides what becomes of each write to a host.
type tap func(conn net.Conn, data []byte) error

type tapped struct {
	net.Conn
	tap tap
}

func (c tapped) Write(data []byte) (int, error) {
	if err := c.tap(c.Conn, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

func pass(conn net.Conn, data []byte) error {
	_, err := conn.Write(data)
	return err
}

func tapping(host string, with tap) func(*beetle.Config) {
	return func(cfg *beetle.Config) {
		dial := cfg.Dial
		cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if name, _, _ := net.SplitHostPort(address); err == nil && name == host {
				conn = tapped{conn, with}
			}
			return conn, err
		}
	}
}
