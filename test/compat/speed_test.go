package compat

import (
	"flag"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/bench"
	"github.com/warrenmq/warren/test/compat/internal/rabbitmq"
	"github.com/warrenmq/warren/test/internal/lab"
)

var (
	rounds      = flag.Int("rounds", 3, "how many times BenchmarkSideBySide starts each broker")
	measuredFor = flag.Duration("measure", 6*time.Second, "how long it measures each workload")
)

const backlogMessages = 300_000

// contender is a running broker.
type contender struct {
	*lab.Network
	address   netip.Addr
	queueType string
	dirs      []string
	// control runs agentctl or rabbitmqctl.
	control func(args ...string) string
}

// The first two are compared on every workload, and the others on the first two.
var contenders = []struct {
	name  string
	start func(*testing.B) contender
}{
	{"Warren, 3 nodes", startWarren},
	{"RabbitMQ 4.2 quorum queue, 3 nodes", func(b *testing.B) contender { return startRabbit(b, "4.2", 3, "quorum") }},
	{"RabbitMQ 3.10 mirrored, 3 nodes", func(b *testing.B) contender {
		return startRabbit(b, "3.10", 3, "classic", "set_policy", "mirrors", "", `{"ha-mode": "all"}`)
	}},
	{"RabbitMQ 4.2, one node", func(b *testing.B) contender { return startRabbit(b, "4.2", 1, "classic") }},
}

func startWarren(b *testing.B) contender {
	c := lab.New(b, lab.WithPlainDisks())
	active := c.WaitHealthy()
	return contender{c.Network, lab.VIP4.Addr(), "", []string{c.Nodes[0].DataDir, c.Nodes[1].DataDir, c.Nodes[2].DataDir}, func(args ...string) string {
		output, err := active.Ctl(args...)
		must(b, err)
		return output
	}}
}

func startRabbit(b *testing.B, series string, nodes int, queueType string, command ...string) contender {
	script := rabbitmq.Script(b, "WARREN_RABBITMQ_"+series[:1], map[string]string{"3.10": rabbitmq.DebianServer}[series])
	network := lab.NewNetwork(b, nodes)
	cluster := rabbitmq.StartCluster(b, network, script)
	if cluster.Version[:len(series)] != series {
		b.Fatalf("%s is RabbitMQ %s, not %s", script, cluster.Version, series)
	}
	if command != nil {
		cluster.Control(command...)
	}
	return contender{network, network.Hosts[0].IPv4, queueType, cluster.Dirs, cluster.Control}
}

// BenchmarkSideBySide prints the tables of docs/performance.md.
func BenchmarkSideBySide(b *testing.B) {
	var results figures
	for round := range *rounds {
		b.Run(fmt.Sprint("round ", round+1, "/disk"), func(b *testing.B) { results.add(b, "disk", diskLimit, plainWriters(b, 3)) })
		for i, entry := range contenders {
			b.Run(fmt.Sprint("round ", round+1, "/", entry.name), func(b *testing.B) {
				c, note := entry.start(b), func(what figure, value float64) { results.add(b, entry.name, what, value) }
				fullRate := c.mainWorkloads(b, note)
				if i < 2 {
					c.otherWorkloads(b, fullRate, note)
				}
			})
		}
	}
	fmt.Print(results.markdown())
}

func benchURL(address netip.Addr) string {
	return fmt.Sprintf("amqp://%s:%s@%s/", lab.User, lab.Password, netip.AddrPortFrom(address, 5672))
}

func (c contender) run(b *testing.B, change func(*bench.Options)) bench.Report {
	options := bench.Defaults()
	options.URLs = []string{benchURL(c.address)}
	options.Dial, options.QueueType = c.Client.DialContext, c.queueType
	options.Warmup, options.Duration = 2*time.Second, *measuredFor
	change(&options)
	report, err := bench.Run(b.Context(), options)
	if err != nil || report.Refused > 0 {
		b.Fatalf("%d messages were refused, and the run ended with %v", report.Refused, err)
	}
	return report
}

// throughput does not let publishers get credit for what consumers have not kept up with.
func throughput(report bench.Report, copies float64) float64 {
	return min(report.Confirms.PerSecond, report.Deliveries.PerSecond/copies)
}

func (c contender) cpu() (total time.Duration) {
	for _, host := range c.Hosts {
		total += host.Usage().CPU
	}
	return total
}

func (c contender) mainWorkloads(b *testing.B, note func(figure, float64)) (fullRate float64) {
	var laps, messages int64
	var before, after time.Duration
	full := c.run(b, func(o *bench.Options) {
		o.Progress = func(lap bench.Report) {
			if laps++; laps == int64(o.Warmup/time.Second) {
				before = c.cpu()
			} else if before > 0 {
				after, messages = c.cpu(), messages+lap.Confirms.Messages
			}
		}
	})
	note(rate, throughput(full, 1))
	note(cpuPerMillion, (after-before).Seconds()/float64(messages)*1e6)
	note(oneAtATime, c.run(b, func(o *bench.Options) { o.Publishers, o.Consumers, o.Window = 1, 1, 1 }).Confirms.Latency.P50)
	return throughput(full, 1)
}

func (c contender) otherWorkloads(b *testing.B, fullRate float64, note func(figure, float64)) {
	half := c.run(b, func(o *bench.Options) { o.Rate = int(fullRate) / 2 / o.Publishers }).Confirms.Latency
	note(halfLoadP99, half.P99)
	note(halfLoadMax, half.Max)
	note(tinyRate, throughput(c.run(b, func(o *bench.Options) { o.BodyBytes = 16 }), 1))
	note(manyQueuesRate, throughput(c.run(b, func(o *bench.Options) { o.Queues = 100 }), 1))
	note(fanoutRate, throughput(c.run(b, func(o *bench.Options) { o.Queues, o.Fanout = 10, true }), 10))
	note(largeRate, throughput(c.run(b, func(o *bench.Options) { o.BodyBytes, o.Window, o.Prefetch = 1<<20, 8, 8 }), 1))

	backlog := func(o *bench.Options) { o.Queue, o.Messages, o.Warmup, o.Duration = "backlog", backlogMessages, 0, 0 }
	c.run(b, func(o *bench.Options) { backlog(o); o.Consumers = 0 })
	for _, dir := range c.dirs {
		lab.DropFromCache(dir)
	}
	note(drainRate, c.run(b, func(o *bench.Options) { backlog(o); o.Publishers = 0 }).Deliveries.PerSecond)
}
