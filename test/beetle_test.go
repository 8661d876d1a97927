package test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/beetle"
	"github.com/warrenmq/warren/test/internal/lab"
)

func TestRedundantMessagesOutliveABrokerAndTheStoresActive(t *testing.T) {
	t.Parallel()
	const queue, publishers, maxBacklog = "orders", 4, 300
	// Three nodes are the store's cluster, and each of the others is a broker on its own.
	loners := []string{"n4", "n5", "n6"}
	c := lab.New(t, lab.WithNodes(6), lab.WithPlainDisks(), lab.WithConfig(func(n *lab.Node, config lab.Config) {
		if slices.Contains(loners, n.Name) {
			delete(config, "vip")
			config["nodes"] = lab.Config{n.Name: n.IPv4.String()}
			return
		}
		config.Set("dedup.port", 6379)
		for _, name := range loners {
			delete(config["nodes"].(lab.Config), name)
		}
	}))
	brokers := c.Nodes[3:]
	cfg := beetle.Config{
		Store:  fmt.Sprintf("redis://%s:%s@%s", lab.User, lab.Password, lab.VIP4.Addr()),
		Queues: []beetle.Queue{{Name: queue}}, Dial: c.Client.DialContext,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	for _, broker := range brokers {
		c.WaitActive(c.Others(broker)...)
		cfg.Servers = append(cfg.Servers, urlOf(broker.IPv4))
	}
	// activeInSync waits until the store would survive its active.
	activeInSync := func() (active *lab.Node) {
		c.WaitFor("the store's copies to be in sync", func() bool {
			active = c.WaitActive(brokers...)
			return !slices.ContainsFunc(c.Others(brokers...), func(n *lab.Node) bool { return !rowOf(active, n).InSync })
		})
		return active
	}
	activeInSync()

	var mu sync.Mutex
	runs := make(map[string]int)
	handled := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(runs)
	}
	var subscribing, publishing sync.WaitGroup
	subscribed, unsubscribe := context.WithCancel(t.Context())
	defer subscribing.Wait()
	defer unsubscribe()
	for range 2 {
		subscriber, err := beetle.New(cfg)
		must(t, err)
		subscribing.Go(func() {
			defer subscriber.Close()
			// With one attempt and the default time-out, a doubt about the store's last answer would lose a message or stall it.
			err := subscriber.Subscribe(subscribed, queue, func(_ context.Context, m beetle.Message) error {
				mu.Lock()
				defer mu.Unlock()
				runs[m.ID]++
				return nil
			}, beetle.Options{Concurrency: 8})
			if err != nil {
				t.Error(err)
			}
		})
	}

	cfg.Timeout = patience // a starved broker is not a dead one
	publisher, err := beetle.New(cfg)
	must(t, err)
	var published atomic.Int64
	var enough atomic.Bool
	defer publishing.Wait()
	defer enough.Store(true)
	for range publishers {
		publishing.Go(func() {
			for ; !enough.Load(); time.Sleep(20 * time.Millisecond) {
				if int(published.Load())-handled() > maxBacklog { // or starved subscribers would never catch up
					continue
				}
				id := strconv.FormatInt(published.Add(1), 10)
				if _, err := publisher.Publish(t.Context(), beetle.Message{Exchange: queue, ID: id, Redundant: true}); err != nil {
					t.Errorf("publish message %s: %v", id, err)
				}
			}
		})
	}
	flows := func() {
		goal := int(published.Load()) + 100
		c.WaitFor("a hundred more messages to be handled", func() bool { return handled() >= goal })
	}

	flows()
	active := activeInSync()
	brokers[0].PowerOff()
	active.Kill()
	flows()
	brokers[0].Wipe() // its host answers again, which ends the publisher's wait for it
	flows()
	enough.Store(true)
	publishing.Wait()
	for _, broker := range brokers[1:] {
		c.WaitFor("every copy on "+broker.Name+" to be acknowledged", func() bool {
			listed, _ := broker.Ctl("list_queues", "--no-table-headers", "-q", "messages")
			return listed == "0\n"
		})
	}
	must(t, publisher.Close())
	unsubscribe()
	subscribing.Wait()
	if len(runs) != int(published.Load()) {
		t.Errorf("%d messages were handled, of %d", len(runs), published.Load())
	}
	for id, count := range runs {
		if count > 1 {
			t.Errorf("message %s was handled %d times", id, count)
		}
	}
	t.Logf("%d messages", len(runs))
}
