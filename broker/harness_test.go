package broker_test

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/replicate"
)

// patience is how long a test waits for something that must happen.
const patience = 60 * time.Second

func TestMain(m *testing.M) {
	// The clock behind regexp2's time-outs runs on for a second after a match.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

// must unwraps a result that no test expects to fail.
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

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value, ok := <-from:
		if !ok {
			t.Fatal("the channel is closed")
		}
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// node is a volume and its broker.
type node struct {
	t      testing.TB
	dir    string
	self   replicate.Member
	volume *replicate.Volume
	broker *broker.Broker
	traits

	writer  *replicate.Writer
	service *broker.Service
	address string
	// wrap, if set, goes around the listener.
	wrap    func(net.Listener) net.Listener
	serving sync.WaitGroup
}

// traits are how a node differs from the usual one.
type traits struct {
	// cramped has it checkpoint, page and trim after kilobytes.
	cramped bool
	// copies is how many nodes it knows of.
	copies int
	// member is set if it is in a cluster.
	member *member
	// silence is how long the volumes of a cluster wait for a member, if not for 5 s.
	silence time.Duration
	// tune, if set, has the last word on its settings.
	tune func(*broker.Config)
}

const crampedStepBytes = 64 << 10

func newNode(t testing.TB) *node { return newNodeWith(t, "n1", traits{}) }

func newNodeWith(t testing.TB, name string, traits traits) *node {
	n := &node{t: t, dir: t.TempDir(), self: replicate.Member{Node: name, Disk: name}, traits: traits}
	n.open()
	t.Cleanup(n.crash)
	return n
}

// start returns a node that serves alone.
func start(t testing.TB) *node {
	if *throughFollower != "" {
		return startThroughFollower(t)
	}
	n := newNode(t)
	n.lead(1)
	return n
}

func (n *node) open() {
	volume := replicate.Config{
		Dir: n.path("home"), Cluster: "test", Self: n.self, Copies: n.copies, Records: agreeable{},
		Timing: replicate.Timing{Silence: patience, Stall: patience},
	}
	cfg := broker.Config{ScratchDir: n.path("scratch"), Version: "test"}
	if n.cramped {
		volume.SegmentBytes = crampedStepBytes / 2
		cfg = cfg.WithBudgets(128, crampedStepBytes)
		cfg.CheckpointDir = n.path("checkpoint")
	}
	if n.member != nil {
		n.member.configure(n, &volume, &cfg)
	}
	if n.tune != nil {
		n.tune(&cfg)
	}
	n.volume = must(replicate.Open(volume))
	n.broker = broker.New(n.volume, cfg)
}

// agreeable is a store of records that has no other writer.
type agreeable struct{}

func (agreeable) Swap(_ context.Context, _, next replicate.Record) (replicate.Record, error) {
	return next, nil
}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

// lead takes an epoch that can commit only with all of the others.
func (n *node) lead(epoch uint64, others ...replicate.Member) {
	set := append(replicate.Set{n.self}, others...)
	n.writer = must(n.volume.Lead(n.t.Context(), replicate.Record{Serial: epoch, Epoch: epoch, Primary: n.self, InSync: set, MinCopies: len(set)}))
	n.activate()
}

func (n *node) activate() {
	service := must(n.broker.Activate(n.t.Context(), n.writer))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	n.service, n.address = service, listener.Addr().String()
	if n.wrap != nil {
		listener = n.wrap(listener)
	}
	n.serving.Go(func() { check(service.Serve(listener)) })
}

// crash ends the volume first, so that the broker can write nothing on its way out.
func (n *node) crash() {
	if n.volume == nil {
		return
	}
	check(n.volume.Close())
	if n.service != nil {
		n.service.Close("crash")
	}
	n.serving.Wait()
	n.broker.Close()
	n.volume, n.service = nil, nil
}

func (n *node) restart(epoch uint64) {
	n.crash()
	n.open()
	n.lead(epoch)
}

// background runs work until the returned function is called or the test ends.
func background(t testing.TB, work ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, w := range work {
		running.Go(func() { w(ctx) })
	}
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func (n *node) follow() (stop func()) {
	b := n.broker
	return background(n.t, func(ctx context.Context) { check(b.Follow(ctx)) })
}

func link(a, b *node) (cut func()) {
	left, right := net.Pipe()
	volumeA, volumeB := a.volume, b.volume
	return background(a.t,
		func(ctx context.Context) { _ = volumeA.Link(ctx, b.self, left) },
		func(ctx context.Context) { _ = volumeB.Link(ctx, a.self, right) })
}

// pair is an active node and a passive one that it cannot commit without.
type pair struct {
	active, passive    *node
	cut, stopFollowing func()
}

func startPair(t testing.TB) *pair { return startPairWith(t, traits{}) }

func startPairWith(t testing.TB, traits traits) *pair {
	p := &pair{active: newNodeWith(t, "n1", traits), passive: newNodeWith(t, "n2", traits)}
	p.cut, p.stopFollowing = link(p.active, p.passive), p.passive.follow()
	p.active.lead(1, p.passive.self)
	return p
}

func (p *pair) failOver() *node {
	p.active.crash()
	p.stopFollowing()
	p.passive.lead(2)
	return p.passive
}

func (n *node) dial() *amqp.Connection {
	connection := must(amqp.Dial("amqp://guest:guest@" + n.address))
	n.t.Cleanup(func() { _ = connection.CloseDeadline(time.Now().Add(time.Second)) })
	return connection
}

// client is a channel in confirm mode on a connection of its own.
type client struct {
	*amqp.Channel
	t          testing.TB
	connection *amqp.Connection
}

func (n *node) client() client {
	connection := n.dial()
	c := client{must(connection.Channel()), n.t, connection}
	check(c.Confirm(false))
	return c
}

func (c client) declare(queues ...string) {
	for _, queue := range queues {
		must(c.QueueDeclare(queue, true, false, false, false, nil))
	}
}

func (c client) ready(queue string) int {
	return must(c.QueueDeclarePassive(queue, false, false, false, false, nil)).Messages
}

func (c client) exists(queue string) bool {
	channel := must(c.connection.Channel())
	defer channel.Close()
	_, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
	refusal, _ := errors.AsType[*amqp.Error](err)
	return refusal == nil || refusal.Code != amqp.NotFound
}

func (c client) confirmed(confirmation *amqp.DeferredConfirmation) bool {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	return must(confirmation.WaitContext(ctx))
}

func (c client) send(exchange, key string, message amqp.Publishing) {
	c.t.Helper()
	equal(c.t, "confirmed", c.confirmed(must(c.PublishWithDeferredConfirm(exchange, key, false, false, message))), true)
}

// fill publishes the numbers from 0 to count-1 and waits for the last confirm.
func (c client) fill(queue string, count int) {
	c.t.Helper()
	for i := range count - 1 {
		check(c.Publish("", queue, false, false, numbered(i)))
	}
	c.send("", queue, numbered(count-1))
}

func (c client) consume(queue string, prefetch int) <-chan amqp.Delivery {
	check(c.Qos(prefetch, 0, false))
	return must(c.Consume(queue, "", false, false, false, false, nil))
}

func (c client) get(queue string) amqp.Delivery {
	c.t.Helper()
	delivery, ok, err := c.Get(queue, false)
	check(err)
	equal(c.t, "a message is in "+queue, ok, true)
	return delivery
}

func numbered(i int) amqp.Publishing { return amqp.Publishing{Body: []byte(strconv.Itoa(i))} }

func number(d amqp.Delivery) int { return must(strconv.Atoi(string(d.Body))) }
