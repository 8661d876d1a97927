package compat

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/beetle"
	"github.com/warrenmq/warren/test/internal/lab"
)

// shareRedundantMessages gives one copy of each message to RabbitMQ and one to Warren, whose store decides.
func (b *brokers) shareRedundantMessages(t *testing.T) {
	const queue, messages, patience = "beetle", 20, 90 * time.Second
	login := lab.User + ":" + lab.Password + "@"
	client, err := beetle.New(beetle.Config{
		Servers: []string{"amqp://" + login + "rabbitmq", "amqp://" + login + "127.0.0.1"},
		Store:   "redis://" + login + "127.0.0.1",
		Queues:  []beetle.Queue{{Name: queue}},
		Timeout: patience, Patience: patience,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == "rabbitmq:5672" {
				return b.rabbit.Dial(ctx)
			}
			return b.node.DialContext(ctx, network, address)
		},
	})
	must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()

	for i := range messages {
		if copies, err := client.Publish(ctx, beetle.Message{Exchange: queue, ID: strconv.Itoa(i), Redundant: true}); copies != 2 {
			t.Fatalf("%d copies: %v", copies, err)
		}
	}
	for i := range 2 { // one to each server, behind all its copies
		_, err := client.Publish(ctx, beetle.Message{Exchange: queue, ID: fmt.Sprint("last-", i)})
		must(t, err)
	}
	if _, err := client.Publish(ctx, beetle.Message{Exchange: queue, Key: "unbound"}); !errors.Is(err, beetle.ErrUnroutable) {
		t.Errorf("a message for no queue: %v", err)
	}

	var mu sync.Mutex
	runs := make(map[string]int)
	must(t, client.Subscribe(ctx, queue, func(_ context.Context, m beetle.Message) error {
		mu.Lock()
		defer mu.Unlock()
		if runs[m.ID]++; runs[m.ID] == 1 {
			return errors.New("the first run fails")
		}
		if runs["last-0"] > 1 && runs["last-1"] > 1 {
			cancel()
		}
		return nil
	}, beetle.Options{Attempts: 3, Delay: time.Nanosecond}))
	for id, count := range runs {
		if count != 2 {
			t.Errorf("message %s was run %d times, not once in vain and once with success", id, count)
		}
	}
	if len(runs) != messages+2 {
		t.Errorf("%d of %d messages were run", len(runs), messages+2)
	}
}
