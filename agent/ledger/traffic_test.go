package ledger

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// network is a Dial whose connections can be cut, or frozen so that writes block.
type network struct {
	mu      sync.Mutex
	sockets []*socket
}

type socket struct {
	net.Conn
	frozen, closed chan struct{}
	closeOnce      sync.Once
}

func (n *network) dial(ctx context.Context, protocol, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, protocol, address)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: conn, frozen: make(chan struct{}), closed: make(chan struct{})}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sockets = append(n.sockets, s)
	return s, nil
}

func (n *network) each(do func(*socket)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.sockets {
		do(s)
	}
}

func (s *socket) Write(data []byte) (int, error) {
	select {
	case <-s.frozen:
		<-s.closed
	default:
	}
	return s.Conn.Write(data)
}

func (s *socket) Close() error {
	s.closeOnce.Do(func() { close(s.closed) })
	return s.Conn.Close()
}

func start(t *testing.T, options Options) (*Run, *amqp.Channel) {
	t.Helper()
	url := "amqp://guest:guest@" + startBroker(t) + "/"
	options.URLs, options.DeleteQueue = []string{url}, true
	r := must(Start(bounded(t), options))(t)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Minute)
		defer cancel()
		check(t, r.Close(ctx))
	})
	bystander := must(amqp.Dial(url))(t)
	t.Cleanup(func() { _ = bystander.Close() })
	check(t, r.Await(bounded(t), 100))
	return r, must(bystander.Channel())(t)
}

func TestCutConnectionsLoseNothing(t *testing.T) {
	for _, hold := range []bool{false, true} {
		const cuts = 5
		var n network
		r, bystander := start(t, Options{Dial: n.dial, HoldConsumer: hold})
		for range cuts {
			r.TakeGap()
			n.each(func(s *socket) { _ = s.Close() })
			check(t, r.Await(bounded(t), 300))
			if gap := r.TakeGap(); gap < reconnectPause {
				t.Errorf("a cut left a gap of only %s", gap)
			}
		}
		report := must(r.Finish(bounded(t)))(t)
		check(t, report.Err())
		if report.Received != report.Confirmed || report.Confirmed < cuts*300 || report.Nacks != 0 || report.Reconnects < cuts {
			t.Errorf("got %+v", report)
		}

		connections := r.Connections()
		if len(connections) != cuts+1 {
			t.Fatalf("got %d connections", len(connections))
		}
		for i, c := range connections[:cuts] {
			if !c.LastConfirm.After(c.Opened) || c.LastConfirm.After(connections[i+1].Opened) {
				t.Errorf("connection %d of %+v", i, connections)
			}
		}
		if _, err := bystander.QueueDeclarePassive(r.options.Queue, true, false, false, false, nil); err == nil {
			t.Error("the queue is still there")
		}
	}
}

func TestTamperingIsCaught(t *testing.T) {
	type meddler struct {
		takeFirst func() amqp.Delivery
		publish   func(body []byte)
	}
	for want, tamper := range map[string]func(meddler) error{
		"confirmed messages lost: 1, starting with [1]": func(m meddler) error {
			return m.takeFirst().Ack(false)
		},
		"deliveries corrupted or invented: 1": func(m meddler) error {
			m.publish([]byte("not from this run"))
			return nil
		},
		"first deliveries out of order: 1": func(m meddler) error {
			first := m.takeFirst()
			m.publish(first.Body)
			return first.Ack(false)
		},
		"repeats not marked as redelivered: 1": func(m meddler) error {
			first := m.takeFirst()
			m.publish(first.Body)
			return first.Reject(true)
		},
	} {
		r, bystander := start(t, Options{HoldConsumer: true, Rate: 2000})
		queue := r.options.Queue
		check(t, bystander.Confirm(false))
		check(t, tamper(meddler{
			takeFirst: func() amqp.Delivery {
				first, _, err := bystander.Get(queue, false)
				check(t, err)
				return first
			},
			publish: func(body []byte) {
				if !must(bystander.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{Body: body}))(t).Wait() {
					t.Fatal("the meddler's message was not confirmed")
				}
			},
		}))
		// The answer shows that the broker has dealt with the ack or the reject.
		must(bystander.QueueDeclarePassive(queue, true, false, false, false, nil))(t)

		if err := must(r.Finish(bounded(t)))(t).Err(); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAVanishedQueueIsLossAndNotAHang(t *testing.T) {
	r, bystander := start(t, Options{HoldConsumer: true, Rate: 2000})
	must(bystander.QueueDelete(r.options.Queue, false, false, false))(t)
	if report := must(r.Finish(bounded(t)))(t); report.Lost < 100 || report.Received != 0 {
		t.Errorf("got %+v", report)
	}
}

func TestFinishDoesNotWaitForABlockedWrite(t *testing.T) {
	var n network
	r, _ := start(t, Options{Dial: n.dial})
	n.each(func(s *socket) { close(s.frozen) })

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if report, err := r.Finish(ctx); !errors.Is(err, context.DeadlineExceeded) || report.Err() == nil {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestRefusedLogin(t *testing.T) {
	_, err := Start(bounded(t), Options{URLs: []string{"amqp://guest:hunter2@" + startBroker(t) + "/"}})
	if !errors.Is(err, ErrRefused) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
