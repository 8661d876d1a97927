package page

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

// site is a cluster, and a browser that has its page open on the VIP.
type site struct {
	browser
	cluster *lab.Cluster
}

func openSite(t testing.TB) site {
	findChromium(t)
	// A browser that starts beside the nodes must not make them take each other for dead.
	c := lab.New(t, lab.WithPlainDisks(), lab.WithConfig(func(_ *lab.Node, config lab.Config) {
		config.Set("timeouts.silence", "2s")
		config.Set("timeouts.lease", "5s")
		config.Set("timeouts.stall", "8s")
		config.Set("timeouts.handover", "12s")
	}))
	s := site{startBrowser(t, c), c}
	c.WaitHealthy()
	s.open(lab.VIP4.Addr())
	return s
}

func (s site) open(ip netip.Addr) {
	s.do(chromedp.Navigate(fmt.Sprintf("http://%s/", netip.AddrPortFrom(ip, 15672))))
}

func (s site) ctl(args ...string) string {
	s.t.Helper()
	output, err := s.cluster.WaitActive().Ctl(args...)
	must(s.t, err)
	return output
}

// connect returns a client on the VIP, which lasts as long as the test.
func (s site) connect(name string) (*amqp.Connection, *amqp.Channel) {
	s.t.Helper()
	conn, err := amqp.DialConfig(fmt.Sprintf("amqp://%s:%s@%s/", lab.User, lab.Password, lab.VIP4.Addr()), amqp.Config{
		Properties: amqp.Table{"connection_name": name, "product": "amqp091-go"},
		Dial: func(network, address string) (net.Conn, error) {
			socket, err := s.cluster.Client.DialContext(s.t.Context(), network, address)
			if err == nil {
				context.AfterFunc(s.t.Context(), func() { _ = socket.Close() })
			}
			return socket, err
		},
	})
	must(s.t, err)
	channel, err := conn.Channel()
	must(s.t, err)
	return conn, channel
}

func (s site) declare(channel *amqp.Channel, queue string, messages int) {
	s.t.Helper()
	_, err := channel.QueueDeclare(queue, true, false, false, false, nil)
	must(s.t, err)
	for range messages {
		must(s.t, channel.Publish("", queue, false, false, amqp.Publishing{Body: []byte(`{"order": 1042}`), ContentType: "application/json"}))
	}
}
