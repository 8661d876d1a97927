package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/bench"
)

const spreadQueues = 8

var (
	atMastersRate = figure{"Each client on its queue's master, messages a second", "at-masters-msg/s", 0}
	atOneNodeRate = figure{"All clients on one node, messages a second", "at-one-node-msg/s", 0}
)

// BenchmarkSideBySideMirrored prints the table for queues whose masters are spread over three nodes.
func BenchmarkSideBySideMirrored(b *testing.B) {
	const warren, quorum = "Warren, 8 mirrored queues", "RabbitMQ 4.2, 8 quorum queues"
	var results figures
	for round := range *rounds {
		measure := func(name string, start func(*testing.B) contender, askLeaders ...string) {
			b.Run(fmt.Sprint("round ", round+1, "/", name), func(b *testing.B) {
				start(b).spreadWorkloads(b, askLeaders, func(what figure, value float64) { results.add(b, name, what, value) })
			})
		}
		measure(warren, func(b *testing.B) contender {
			c := startWarren(b)
			c.control("set_policy", "mirrors", "", `{"ha-mode": "all"}`)
			c.control("mode", "active-active")
			return c
		}, "list_queues", "--silent", "leader")
		// Its list_queues would have the other nodes call rabbitmqctl back, by a name that they cannot resolve.
		measure(quorum, func(b *testing.B) contender { return startRabbit(b, "4.2", 3, "quorum") },
			"eval", "[element(2, amqqueue:get_pid(Q)) || Q <- lists:sort(rabbit_amqqueue:list())].")
	}
	fmt.Print("\n", results.comparison(warren, quorum, atMastersRate, atOneNodeRate), "\n")
}

// spreadWorkloads give each queue a publisher and a consumer of its own.
func (c contender) spreadWorkloads(b *testing.B, askLeaders []string, note func(figure, float64)) {
	var urls []string
	for _, host := range c.Hosts {
		urls = append(urls, benchURL(host.IPv4))
		c.WaitFor(host.Name+" to take clients", func() bool {
			conn, err := c.Client.DialContext(b.Context(), "tcp", host.IPv4.String()+":5672")
			return err == nil && conn.Close() == nil
		})
	}
	through := func(urls ...string) func(*bench.Options) {
		return func(o *bench.Options) {
			o.URLs, o.Queue, o.Dedicated = urls, "spread", true
			o.Queues, o.Publishers, o.Consumers = spreadQueues, spreadQueues, spreadQueues
		}
	}
	measure := func(what figure, at ...string) {
		// The first of these declares the queues, and later ones take what the last workload has left.
		for drained := false; !drained; {
			drained = c.run(b, func(o *bench.Options) {
				through(urls...)(o)
				o.Publishers, o.Warmup, o.Duration = 0, 0, time.Second
			}).Deliveries.Messages == 0
		}
		note(what, throughput(c.run(b, through(at...)), 1))
		c.demandSpread(b, c.control(askLeaders...))
	}
	measure(atMastersRate, urls...)
	measure(atOneNodeRate, urls[0])
}

// demandSpread fails unless each queue is still led where it was declared, by the nodes in turn.
func (c contender) demandSpread(b *testing.B, listed string) {
	leaders, nodes := strings.FieldsFunc(listed, func(r rune) bool { return strings.ContainsRune("[],' \n", r) }), len(c.Hosts)
	inTurn := len(leaders) == spreadQueues && slices.Equal(leaders[nodes:], leaders[:spreadQueues-nodes])
	if !inTurn || len(slices.Compact(slices.Sorted(slices.Values(leaders)))) != nodes {
		b.Fatalf("the queues are led by %s", listed)
	}
}
