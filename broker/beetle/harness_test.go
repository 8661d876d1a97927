package beetle_test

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

func (n *node) take() amqp.Delivery {
	n.t.Helper()
	d, found, err := n.channel().Get(queue, true)
	check(err)
	equal(n.t, "a message is there", found, true)
	return d
}

// asTheGem is a message in Beetle's format.
func asTheGem(id, flags string, expires time.Time) amqp.Publishing {
	return amqp.Publishing{MessageId: id, Headers: amqp.Table{"format_version": "1", "flags": flags, "expires_at": strconv.FormatInt(expires.Unix(), 10)}}
}

func tomorrow() time.Time { return time.Now().Add(24 * time.Hour) }
