package bench_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/bench"
	"github.com/warrenmq/warren/replicate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) (bench.Options, admin.Broker) {
	volume, writer, err := replicate.OpenScratch(t.TempDir())
	must(t, err)
	service, err := broker.New(volume, broker.Config{ScratchDir: t.TempDir()}).Activate(t.Context(), writer)
	must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	served := make(chan error, 1)
	go func() { served <- service.Serve(listener) }()
	t.Cleanup(func() {
		service.Close("done")
		must(t, errors.Join(<-served, volume.Close()))
	})
	options := bench.Defaults()
	options.URLs, options.Duration = []string{"amqp://guest:guest@" + listener.Addr().String()}, 0
	return options, service.Admin()
}

func depths(t *testing.T, operator admin.Broker) (messages []int) {
	queues, err := operator.Queues(t.Context(), "")
	must(t, err)
	for _, q := range queues {
		messages = append(messages, q.Messages)
	}
	return messages
}

func TestEveryMessageIsCountedOnce(t *testing.T) {
	for name, run := range map[string]struct {
		change   func(*bench.Options)
		received int64
		timed    bool
	}{
		"as usual":           {func(*bench.Options) {}, 700, true},
		"fanned out":         {func(o *bench.Options) { o.Queues, o.Fanout = 3, true }, 2100, true},
		"over three queues":  {func(o *bench.Options) { o.Queues, o.AckEvery = 3, 64 }, 700, true},
		"in several frames":  {func(o *bench.Options) { o.BodyBytes = 140 << 10 }, 700, true},
		"empty, and unacked": {func(o *bench.Options) { o.BodyBytes, o.AckEvery = 0, 0 }, 700, false},
		"one at a time":      {func(o *bench.Options) { o.Window, o.Rate = 1, 5000 }, 700, true},
	} {
		t.Run(name, func(t *testing.T) {
			options, operator := start(t)
			options.Messages = 700
			run.change(&options)
			report, err := bench.Run(t.Context(), options)
			must(t, err)
			if report.Confirms.Messages != 700 || report.Deliveries.Messages != run.received || report.Confirms.Latency.P50 <= 0 || (report.Deliveries.Latency != nil) != run.timed {
				t.Errorf("got %+v", report)
			}
			if least := 349 / float64(options.Rate); options.Rate > 0 && report.Seconds < least {
				t.Errorf("it took %f s, and the rate allows no less than %f", report.Seconds, least)
			}
			if left := depths(t, operator); len(left) > 0 {
				t.Errorf("queues are left, with %v messages", left)
			}
		})
	}
}

func TestDedicatedClientsGoWhereTheirQueueWasDeclared(t *testing.T) {
	// Two brokers that know nothing of each other would refuse a consumer, or drop a message, that went astray.
	options, first := start(t)
	other, second := start(t)
	options.URLs = append(options.URLs, other.URLs...)
	options.Queue, options.Queues, options.Publishers, options.Consumers, options.Dedicated = "own", 3, 6, 3, true
	options.Messages, options.Duration = 600, time.Minute
	report, err := bench.Run(t.Context(), options)
	if must(t, err); report.Deliveries.Messages != 600 || len(depths(t, first)) != 2 || len(depths(t, second)) != 1 {
		t.Errorf("got %+v, and the queues hold %v and %v", report, depths(t, first), depths(t, second))
	}
}

func TestANamedQueueIsFilledAndDrained(t *testing.T) {
	fill, operator := start(t)
	fill.Queue, fill.Messages = "kept", 1000
	drain := fill
	fill.Consumers, drain.Publishers, drain.AckEvery = 0, 0, 7
	for i, options := range []bench.Options{fill, drain} {
		_, err := bench.Run(t.Context(), options)
		must(t, err)
		if left := depths(t, operator); len(left) != 1 || left[0] != 1000*(1-i) {
			t.Fatalf("after run %d the queues hold %v", i, left)
		}
	}
}

func TestRefusalsAreNotCountedAsConfirms(t *testing.T) {
	options, operator := start(t)
	must(t, operator.SetPolicy(t.Context(), admin.Policy{Vhost: "/", Name: "p", ApplyTo: "all", Definition: admin.Table{"max-length": 10, "overflow": "reject-publish"}}))
	options.Consumers, options.Messages = 0, 100
	if report, err := bench.Run(t.Context(), options); err != nil || report.Confirms.Messages != 10 || report.Refused != 90 {
		t.Errorf("got %+v and error %v", report, err)
	}
}

func TestAnInterruptedRunReportsAndTidiesUp(t *testing.T) {
	options, operator := start(t)
	ctx, interrupt := context.WithCancel(t.Context())
	options.Duration, options.Rate, options.Progress = time.Hour, 100, func(lap bench.Report) {
		if lap.Confirms.Messages > 0 {
			interrupt()
		}
	}
	if report, err := bench.Run(ctx, options); err != nil || report.Confirms.Messages == 0 || len(depths(t, operator)) > 0 {
		t.Errorf("got %+v and error %v, and the queues hold %v", report, err, depths(t, operator))
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, change := range map[string]func(*bench.Options){
		"the URL is not valid":      func(o *bench.Options) { o.URLs[0] = "http://guest:hush@x" },
		"403 ACCESS_REFUSED":        func(o *bench.Options) { o.URLs[0] = strings.Replace(o.URLs[0], ":guest@", ":hush@", 1) },
		"never has 9 messages":      func(o *bench.Options) { o.Prefetch, o.AckEvery = 8, 9 },
		"multiples of the 3 queues": func(o *bench.Options) { o.Queues, o.Dedicated = 3, true },
		"the confirm window is 0":   func(o *bench.Options) { o.Window = 0 },
		"406 PRECONDITION_FAILED":   func(o *bench.Options) { o.QueueType = "unheard of" },
		"a publisher or a consume":  func(o *bench.Options) { o.Publishers, o.Consumers = 0, 0 },
	} {
		options, _ := start(t)
		options.Messages = 1
		change(&options)
		if _, err := bench.Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
