// Example sends ten redundant messages through the brokers that it is given, and handles each once.
//
//	go run ./broker/beetle/example STORE_URL SERVER_URL...
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/warrenmq/warren/broker/beetle"
)

const (
	queue    = "beetle-example"
	messages = 10
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: example redis://user:password@host amqp://user:password@host...")
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(store string, servers []string) error {
	client, err := beetle.New(beetle.Config{Servers: servers, Store: store, Queues: []beetle.Queue{{Name: queue}}})
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	for i := range messages {
		copies, err := client.Publish(ctx, beetle.Message{Exchange: queue, Body: fmt.Append(nil, "message ", i), Redundant: true})
		if err != nil {
			return err
		}
		fmt.Printf("published message %d, copies: %d\n", i, copies)
	}

	handled := 0 // by one handler at a time
	return client.Subscribe(ctx, queue, func(_ context.Context, m beetle.Message) error {
		fmt.Printf("handled %s\n", m.Body)
		if handled++; handled == messages {
			stop()
		}
		return nil
	}, beetle.Options{Attempts: 3})
}
