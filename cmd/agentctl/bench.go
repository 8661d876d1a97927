package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warrenmq/warren/broker/bench"
	"github.com/warrenmq/warren/cmd/internal/render"
)

// The short flags are those of RabbitMQ's PerfTest, where agentctl has not taken them.
type benchCommand struct {
	URLs        []string      `name:"amqp-url" env:"WARREN_AMQP_URL" sep:"none" placeholder:"URL" help:"Any broker; repeat it to spread the clients and queues over a cluster's nodes. A password that it leaves out is asked for (default: this cluster, as default_user)."`
	Publishers  int           `short:"x" default:"2" help:"Connections that publish, each to all the queues in turn."`
	Consumers   int           `default:"2" help:"Connections that consume, each from all the queues."`
	Queues      int           `default:"1" help:"How many durable queues."`
	Queue       string        `short:"u" placeholder:"NAME" help:"Use and keep this queue, or NAME.1 and so on (default: temporary ones)."`
	QueueType   string        `placeholder:"TYPE" help:"Their x-queue-type, such as quorum."`
	Fanout      bool          `help:"Send each message to every queue."`
	Dedicated   bool          `help:"Give each client one queue, and connect it where that queue was declared."`
	Deduplicate bool          `help:"Have the queues deduplicate, and give each message a new message_id."`
	Size        int           `default:"1024" help:"Bytes in a body. Messages are persistent."`
	Confirm     int           `short:"c" default:"500" help:"The most messages that a publisher has unconfirmed."`
	Prefetch    int           `default:"500" help:"For each consumer and queue, or 0 for no limit."`
	AckEvery    int           `short:"A" default:"1" help:"Acknowledge so many messages at once, or with 0, none."`
	Rate        int           `short:"r" placeholder:"N" help:"The most messages a second from each publisher."`
	Time        time.Duration `short:"z" placeholder:"DURATION" help:"How long to measure, such as 30s (default: 10s, unless --messages is given)."`
	Warmup      time.Duration `placeholder:"DURATION" help:"How long to run first, unmeasured."`
	Messages    int64         `short:"C" placeholder:"N" help:"End once so many have been confirmed, and received if there are consumers."`
}

func (c benchCommand) Run(ctx context.Context, s session) (err error) {
	if c.URLs, err = s.brokerURLs(ctx, c.URLs); err != nil {
		return err
	}
	options := bench.Options{
		URLs: c.URLs, Publishers: c.Publishers, Consumers: c.Consumers, Queues: c.Queues, Queue: c.Queue, QueueType: c.QueueType, Fanout: c.Fanout, Dedicated: c.Dedicated,
		BodyBytes: c.Size, Window: c.Confirm, Rate: c.Rate, Prefetch: c.Prefetch, AckEvery: c.AckEvery,
		Deduplicate: c.Deduplicate, Warmup: c.Warmup, Duration: c.Time, Messages: c.Messages,
	}
	if c.Time == 0 && c.Messages == 0 {
		options.Duration = bench.Defaults().Duration
	}
	if len(c.URLs) == 0 {
		status, err := s.status(ctx)
		if err != nil {
			return fmt.Errorf("%w; or name a broker with --amqp-url", err)
		}
		if status.Active == "" {
			return errors.New("no node is active; see agentctl status")
		}
		dialer, err := newClusterDialer(s.settings, status, "", "")
		if err != nil {
			return err
		}
		options.URLs, options.Dial = []string{activeURL(withClusterAddresses(s.settings, status), status)}, dialer.dial
	}
	if c.Queue != "" && c.Consumers > 0 {
		if err := s.approve(ctx, fmt.Sprintf("consumes and discards whatever is in the queue %q", c.Queue)); err != nil {
			return err
		}
	}
	var elapsed float64
	options.Progress = func(lap bench.Report) {
		elapsed += lap.Seconds
		s.progress("%4.0f s  %s", elapsed, render.BenchLap(lap))
	}
	report, err := bench.Run(ctx, options)
	if err != nil {
		return err
	}
	return s.result(report, render.Bench(report))
}
