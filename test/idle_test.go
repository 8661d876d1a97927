package test

import (
	"context"
	"net"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

// idleConsumer sends nothing, so only the broker's side can tell it of a failover.
// It holds one message unacknowledged, and so gets it again after each reconnect.
type idleConsumer struct {
	t        testing.TB
	received chan time.Time
}

func startIdleConsumer(t testing.TB, c *lab.Cluster) idleConsumer {
	t.Helper()
	const queue = "idle"
	publishAll(t, c, queue, "")

	idle := idleConsumer{t: t, received: make(chan time.Time)}
	session := func() {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, channel, err := connect(ctx, c, lab.VIP4.Addr())
		if err != nil {
			return
		}
		deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
		if err != nil {
			return
		}
		for range deliveries {
			select {
			case idle.received <- time.Now():
			case <-ctx.Done():
			}
		}
	}
	go func() {
		for t.Context().Err() == nil {
			session()
			time.Sleep(5 * time.Millisecond)
		}
	}()
	idle.receivesAgain()
	return idle
}

// receivesAgain waits for less than the 30 s after which the client would send a
// heartbeat, and so find out by itself.
func (idle idleConsumer) receivesAgain() time.Time {
	idle.t.Helper()
	select {
	case at := <-idle.received:
		return at
	case <-time.After(25 * time.Second):
		idle.t.Fatal("the idle consumer received nothing")
		return time.Time{}
	}
}

// A socket that outlives its daemon, in TIME_WAIT, would swallow the segments
// of a later connection from the same port, which must draw a reset.
func TestAFormerActiveResetsAClientWhosePortItHasSeenBefore(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithPlainDisks())
	loseConnectionTo := func(fault func()) {
		t.Helper()
		conn, err := amqp.DialConfig(urlOf(lab.VIP4.Addr()), amqp.Config{Dial: func(network, address string) (socket net.Conn, err error) {
			err = c.Client.Do(func() (err error) {
				socket, err = (&net.Dialer{LocalAddr: &net.TCPAddr{Port: 40000}}).DialContext(bounded(t), network, address)
				return err
			})
			return socket, err
		}, Heartbeat: time.Minute})
		must(t, err)
		lost := conn.NotifyClose(make(chan *amqp.Error, 1))
		fault()
		select {
		case why := <-lost:
			t.Log("the connection ended:", why)
			_ = conn.Close()
		case <-time.After(25 * time.Second):
			t.Fatal("the client was not reset")
		}
	}

	first := c.WaitHealthy()
	loseConnectionTo(first.Kill)
	c.WaitActive(first) // or it might be back in time to follow itself
	first.Start()
	second, _ := waitSettled(c)
	loseConnectionTo(func() {
		ctl(t, second, "failover", "--to", first.Name)
	})
}
