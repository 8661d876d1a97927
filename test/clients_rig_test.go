package test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

func urlOf(ip netip.Addr) string {
	return fmt.Sprintf("amqp://%s:%s@%s/", lab.User, lab.Password, netip.AddrPortFrom(ip, 5672))
}

// connect opens a confirming channel from the client host, with a 60 s heartbeat.
// The client hangs up when ctx ends, which a test must not mistake for the broker's doing.
func connect(ctx context.Context, c *lab.Cluster, ip netip.Addr) (*amqp.Connection, *amqp.Channel, error) {
	conn, err := amqp.DialConfig(urlOf(ip), amqp.Config{
		Heartbeat: time.Minute,
		Dial: func(network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return c.Client.DialContext(ctx, network, address)
		},
	})
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.CloseDeadline(time.Now()) })
	channel, err := conn.Channel()
	if err == nil {
		err = channel.Confirm(false)
	}
	return conn, channel, err
}

// visitor is a client of the IPv4 VIP. With no login it uses EXTERNAL.
type visitor struct {
	from   *lab.Host
	login  string
	vhost  string
	tls    *tls.Config
	header *proxyproto.Header
}

const administrator = lab.User + ":" + lab.Password

func (v visitor) dial(t *testing.T) (*amqp.Connection, error) {
	config := amqp.Config{Heartbeat: time.Minute, TLSClientConfig: v.tls, Vhost: v.vhost}
	config.Dial = func(network, address string) (net.Conn, error) {
		conn, err := v.from.DialContext(bounded(t), network, address)
		if err == nil && v.header != nil {
			_, err = v.header.WriteTo(conn)
		}
		return conn, err
	}
	scheme := "amqp"
	if v.tls != nil {
		scheme = "amqps"
	}
	if v.login == "" {
		config.SASL = []amqp.Authentication{&amqp.ExternalAuth{}}
	}
	conn, err := amqp.DialConfig(fmt.Sprintf("%s://%s@%s/", scheme, v.login, lab.VIP4.Addr()), config)
	if err == nil {
		t.Cleanup(func() { _ = conn.CloseDeadline(time.Now()) })
	}
	return conn, err
}

func (v visitor) enter(t *testing.T) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn, err := v.dial(t)
	must(t, err)
	channel, err := conn.Channel()
	must(t, err)
	must(t, channel.Confirm(false))
	return conn, channel
}

func wantTurnedAway(t *testing.T, visitors map[string]visitor) {
	t.Helper()
	for who, v := range visitors {
		if _, err := v.dial(t); err == nil {
			t.Errorf("a client with %s got in", who)
		}
	}
}

func declare(t *testing.T, channel *amqp.Channel, queue string) {
	t.Helper()
	_, err := channel.QueueDeclare(queue, true, false, false, false, nil)
	must(t, err)
}

func sendConfirmed(t testing.TB, channel *amqp.Channel, queue string, message amqp.Publishing) {
	t.Helper()
	pending, err := channel.PublishWithDeferredConfirm("", queue, false, false, message)
	must(t, err)
	if confirmed, err := pending.WaitContext(bounded(t)); !confirmed {
		t.Fatalf("%.40q for %s was not confirmed: %v", message.Body, queue, err)
	}
}

func publish(t testing.TB, channel *amqp.Channel, queue string, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		sendConfirmed(t, channel, queue, amqp.Publishing{Body: []byte(body)})
	}
}

// publishAll declares the queue, on a connection of its own through the VIP, and returns that one's channel.
func publishAll(t testing.TB, c *lab.Cluster, queue string, bodies ...string) *amqp.Channel {
	t.Helper()
	channel := bulk{t, c, queue, 0}.open(bounded(t))
	publish(t, channel, queue, bodies...)
	return channel
}

func get(t *testing.T, ch *amqp.Channel, queue string) amqp.Delivery {
	t.Helper()
	d, found, err := ch.Get(queue, false)
	if must(t, err); !found {
		t.Fatalf("%s is empty", queue)
	}
	return d
}

func demandAll(t testing.TB, channel *amqp.Channel, queue string, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		if d, _, err := channel.Get(queue, true); string(d.Body) != body {
			t.Fatalf("got %q and error %v, want %q", d.Body, err, body)
		}
	}
}
