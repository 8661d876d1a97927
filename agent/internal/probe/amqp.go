// Package probe tries the broker and the network as a client would.
package probe

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Port is one of the broker's listeners.
type Port struct {
	Address *net.TCPAddr
	Secure  bool
}

// RoundTrip logs in at a port whose listener the monitor has marked, publishes a message,
// and waits for its confirm and its delivery. With publish unset it only opens a channel.
func (m *Monitor) RoundTrip(ctx context.Context, port Port, publish bool) error {
	tcp, err := m.dial(ctx, port.Address)
	if err != nil {
		return err
	}
	defer tcp.Close()
	defer context.AfterFunc(ctx, func() { _ = tcp.Close() })()
	socket := tcp
	if port.Secure {
		// The other end is this process. An expired certificate draws a warning, and a move would not mend it.
		socket = tls.Client(tcp, &tls.Config{InsecureSkipVerify: true}) //nolint:gosec // see above
	}

	conn, err := amqp.Open(socket, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{}}, Vhost: "/", Locale: "en_US"})
	if err != nil {
		return fmt.Errorf("log in: %w", err)
	}
	ch, err := conn.Channel()
	if err != nil {
		return fmt.Errorf("open a channel: %w", err)
	}
	if publish {
		if err := echo(ctx, ch); err != nil {
			return err
		}
	}
	return conn.Close()
}

func echo(ctx context.Context, ch *amqp.Channel) error {
	const queue = "monitor"
	if err := ch.Confirm(false); err != nil {
		return fmt.Errorf("ask for confirms: %w", err)
	}
	if _, err := ch.QueueDeclare(queue, false, false, true, false, nil); err != nil {
		return fmt.Errorf("declare a queue: %w", err)
	}
	deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
	if err != nil {
		return fmt.Errorf("consume: %w", err)
	}
	body := rand.Text()
	confirmation, err := ch.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{Body: []byte(body)})
	if err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	if confirmed, _ := confirmation.WaitContext(ctx); !confirmed {
		return errors.New("the message was not confirmed")
	}
	if delivery := <-deliveries; string(delivery.Body) != body { // which is closed with the socket
		return errors.New("the message was not delivered")
	}
	return nil
}
