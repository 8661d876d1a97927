package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/warrenmq/warren/broker/internal/client"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// topology is what a run declares.
type topology struct {
	queues []string
	// exchange is empty unless messages fan out.
	exchange  string
	temporary bool
}

func (o Options) topology() topology {
	name := cmp.Or(o.Queue, "warren.bench."+rand.Text()[:8])
	t := topology{queues: []string{name}, temporary: o.Queue == ""}
	if o.Queues > 1 {
		t.queues = nil
		for i := range o.Queues {
			t.queues = append(t.queues, fmt.Sprint(name, ".", i+1))
		}
	}
	if o.Fanout {
		t.exchange = name
	}
	return t
}

func (r *run) administer(ctx context.Context, node int, work func(*client.Conn) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := r.connect(ctx, node)
	if err != nil {
		return err
	}
	if err := work(c); err != nil {
		return err
	}
	return c.Close()
}

// declare makes a node's share of the queues. Brokers put a queue's master where it is declared, unless told otherwise.
func (r *run) declare(c *client.Conn, node int) (err error) {
	if r.exchange != "" {
		err = client.Call[*wire.ExchangeDeclareOk](c, &wire.ExchangeDeclare{Exchange: r.exchange, Type: "fanout", Durable: true, AutoDelete: true})
	}
	arguments := wire.Table{}
	if r.QueueType != "" {
		arguments["x-queue-type"] = r.QueueType
	}
	if r.Deduplicate {
		arguments["x-message-deduplication"], arguments["x-deduplication-key"] = true, "message_id"
	}
	for i := node; i < len(r.queues) && err == nil; i += len(r.URLs) {
		err = client.Call[*wire.QueueDeclareOk](c, &wire.QueueDeclare{Queue: r.queues[i], Durable: true, Arguments: arguments})
		if r.exchange != "" && err == nil {
			err = client.Call[*wire.QueueBindOk](c, &wire.QueueBind{Queue: r.queues[i], Exchange: r.exchange})
		}
	}
	return err
}

func (r *run) remove(c *client.Conn) (err error) {
	for i := 0; i < len(r.queues) && err == nil; i++ {
		err = client.Call[*wire.QueueDeleteOk](c, &wire.QueueDelete{Queue: r.queues[i]})
	}
	return err
}
