package soak

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

var vip = lab.VIP4.Addr()

func urlOf(ip netip.Addr) string {
	return fmt.Sprintf("amqp://%s:%s@%s/", lab.User, lab.Password, netip.AddrPortFrom(ip, 5672))
}

// dial has TCP notice a dead node within seconds, where a heartbeat would take minutes.
func (c *campaign) dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := c.Client.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return socket, socket.(*net.TCPConn).SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 3})
}

// session gives work a channel, whose connection ends with ctx.
func (c *campaign) session(ctx context.Context, ip netip.Addr, work func(*amqp.Channel) error) error {
	ctx, drop := context.WithCancel(ctx)
	defer drop()
	slow := time.AfterFunc(2*time.Second, drop)
	conn, err := amqp.DialConfig(urlOf(ip), amqp.Config{Heartbeat: time.Minute, Dial: func(network, address string) (net.Conn, error) {
		socket, err := c.dial(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = socket.Close() })
		}
		return socket, err
	}})
	if slow.Stop(); err != nil {
		return err
	}
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return work(ch)
}

// insist repeats work through the VIP until it succeeds.
func (c *campaign) insist(what string, work func(*amqp.Channel) error) {
	c.t.Helper()
	c.eventually(what, func() error { return c.session(c.bounded(), vip, work) })
}

// keepAt gives work one session after another through the VIP, until it is stopped.
func (c *campaign) keepAt(work func(*amqp.Channel) error) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var client sync.WaitGroup
	client.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			_ = c.session(ctx, vip, work) // faults end sessions
		}
	})
	c.t.Cleanup(client.Wait)
	return func() { cancel(); client.Wait() }
}

func (c *campaign) bounded() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	c.t.Cleanup(cancel)
	return ctx
}

func (c *campaign) declare(queues map[string]amqp.Table) {
	for name, arguments := range queues {
		c.insist("the queue "+name, func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(name, true, false, false, false, arguments)
			return err
		})
	}
}

func (c *campaign) remove(queues map[string]amqp.Table) {
	for name := range queues {
		c.insist("the deletion of "+name, func(ch *amqp.Channel) error {
			_, err := ch.QueueDelete(name, false, false, false)
			return err
		})
	}
}
