package beetle_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/warrenmq/warren/broker/beetle"
)

func ExampleClient_Publish() {
	client, err := beetle.New(beetle.Config{
		Servers: []string{"amqp://app:secret@a.example", "amqp://app:secret@b.example"},
		Queues:  []beetle.Queue{{Name: "billing", Bindings: []beetle.Binding{{Exchange: "orders", Key: "order.*"}}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	copies, err := client.Publish(context.Background(), beetle.Message{Exchange: "orders", Key: "order.paid", Body: []byte("42"), Redundant: true})
	fmt.Println(copies, err)
}

func ExampleClient_Subscribe() {
	client, err := beetle.New(beetle.Config{
		Servers: []string{"amqp://app:secret@a.example", "amqp://app:secret@b.example"},
		Store:   "redis://app:secret@store.example",
		Queues:  []beetle.Queue{{Name: "billing", Bindings: []beetle.Binding{{Exchange: "orders", Key: "order.*"}}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	errNoOrder := errors.New("the message names no order")
	err = client.Subscribe(ctx, "billing", func(_ context.Context, m beetle.Message) error {
		if len(m.Body) == 0 {
			return errNoOrder
		}
		fmt.Printf("bill order %s\n", m.Body)
		return nil
	}, beetle.Options{
		Attempts: 5, Delay: time.Second, MaxDelay: time.Minute, Timeout: 30 * time.Second,
		Retry:   func(err error) bool { return !errors.Is(err, errNoOrder) },
		Dropped: func(m beetle.Message, reason error) { log.Printf("order %q is not billed: %v", m.Body, reason) },
	})
	if err != nil {
		log.Print(err)
	}
}
