package beetle_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/beetle"
)

func TestRivalSubscribersHandleEachMessageOnce(t *testing.T) {
	withEachStore(t, 3, func(t *testing.T, s *site) {
		var subs []*subscriber
		for range 3 {
			subs = append(subs, s.subscribe(s.client(), beetle.Options{Concurrency: 4}, succeed))
		}
		c := s.client()
		const messages = 60
		for i := range messages {
			s.publish(c, beetle.Message{ID: strconv.Itoa(i), Redundant: true}, 2)
		}
		s.drained()
		for _, sub := range subs {
			sub.stop()
		}
		for i := range messages {
			id := strconv.Itoa(i)
			equal(t, "runs of "+id, subs[0].ran(id)+subs[1].ran(id)+subs[2].ran(id), 1)
			equal(t, "its status", s.store.record(id)["status"], "completed")
			for suffix := range s.store.record(id) {
				equal(t, suffix+" expires", s.store.secondsLeft(id, suffix) > 0, true)
			}
		}
	})
}

func TestRivalSubscribersShareTheAttempts(t *testing.T) {
	withEachStore(t, 3, func(t *testing.T, s *site) {
		const messages = 10
		var running, runs [messages]atomic.Int32
		for i := range s.nodes { // one copy for each
			c := s.client(func(cfg *beetle.Config) { cfg.Servers = urls(i) })
			s.subscribe(c, beetle.Options{Attempts: 5, Delay: time.Nanosecond, Concurrency: messages}, func(_ context.Context, m beetle.Message) error {
				i := must(strconv.Atoi(m.ID))
				defer running[i].Add(-1)
				if runs[i].Add(1); running[i].Add(1) > 1 {
					t.Errorf("message %d is handled twice at once", i)
				}
				time.Sleep(time.Millisecond)
				return errHandler
			})
			for id := range messages {
				s.publish(c, beetle.Message{ID: strconv.Itoa(id), Redundant: true}, 1)
			}
		}
		s.drained()
		for i := range runs {
			equal(t, "runs", runs[i].Load(), 5)
		}
	})
}

func TestAPlainMessageWithOneAttemptNeverTouchesTheStore(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	c := s.client(func(cfg *beetle.Config) {
		cfg.Store = "redis://store"
		cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if address != "b0:5672" {
				t.Errorf("%s is dialled", address)
			}
			return s.dial(ctx, network, address)
		}
	})
	sent := beetle.Message{Exchange: queue, Key: queue, ID: "m", Body: []byte("body"), Expires: time.Unix(4102444800, 0), Headers: amqp.Table{"own": "x"}, ContentType: "text/plain", Priority: 1}
	s.publish(c, sent, 1)
	given, proceed := make(chan beetle.Message, 1), make(chan struct{})
	sub := s.subscribe(c, beetle.Options{}, func(_ context.Context, m beetle.Message) error {
		given <- m
		<-proceed
		panic("oops")
	})
	equal(t, "the message", fmt.Sprint(receive(t, given)), fmt.Sprint(sent))
	s.drained() // before the handler has returned
	close(proceed)
	sub.stop()
	wantError(t, sub.dropped(), beetle.ErrGaveUp)
}

func TestKeysAndValuesAreBeetles(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		expires, before := tomorrow(), time.Now().Unix()
		s.nodes[0].inject(asTheGem("m", "1", expires))
		outcomes := make(chan error, 2)
		defer close(outcomes)
		sub := s.subscribe(s.client(), beetle.Options{Attempts: 3, Delay: time.Hour, MaxDelay: 5 * time.Hour}, func(context.Context, beetle.Message) error { return <-outcomes })
		// await returns the record with the times from now that it must have, and marks, replaced by words.
		await := func(suffix, value string, times map[string]int64) string {
			eventually(t, suffix+" is "+value, func() bool { return s.store.record("m")[suffix] == value })
			record := s.store.record("m")
			for name, ahead := range times {
				if at, _ := strconv.ParseInt(record[name], 10, 64); before+ahead <= at && at <= time.Now().Unix()+ahead {
					record[name] = "right"
				}
			}
			if at, err := strconv.ParseInt(record["delay"], 10, 64); err == nil && at < before {
				record["delay"] = "past"
			}
			delete(record, "mutex") // it expires
			return fmt.Sprint(record)
		}
		stamp := strconv.FormatInt(expires.Unix(), 10)
		equal(t, "in the first run", await("attempts", "1", map[string]int64{"timeout": 600}), "map[attempts:1 delay:past expires:"+stamp+" status:incomplete timeout:right]")
		outcomes <- errHandler
		equal(t, "after it", await("exceptions", "1", map[string]int64{"delay": 7200}), "map[attempts:1 delay:right exceptions:1 expires:"+stamp+" status:incomplete timeout:0]")
		s.store.set("m", fields{"delay": 0})
		equal(t, "in the second run", await("attempts", "2", map[string]int64{"timeout": 600}), "map[attempts:2 delay:past exceptions:1 expires:"+stamp+" status:incomplete timeout:right]")
		outcomes <- nil
		equal(t, "after one copy", await("ack_count", "1", nil), "map[ack_count:1 status:completed]")
		equal(t, "it is kept until the message expires", s.store.secondsLeft("m", "status") > 86400, true)
		s.nodes[0].inject(asTheGem("m", "1", expires))
		equal(t, "after both", await("ack_count", "", nil), "map[status:completed]")
		left := s.store.secondsLeft("m", "status")
		equal(t, "it is kept for five minutes", 200 < left && left <= 300, true)
		s.nodes[0].inject(asTheGem("m", "1", expires))
		s.drained()
		equal(t, "runs, after a third copy", sub.ran("m"), 2)
	})
}

// The records here are as the gem leaves them.
func TestDecisions(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		now := time.Now().Unix()
		cases := map[string]struct {
			record   fields
			runs     int
			givenUp  bool
			stays    bool
			breaking bool
		}{
			"completed":       {record: fields{"status": "completed", "timeout": 0, "ack_count": 1}},
			"delayed":         {record: fields{"timeout": 0, "attempts": 1, "delay": now + 3600}, stays: true},
			"running":         {record: fields{"timeout": now + 3600, "attempts": 1}, stays: true},
			"no time-out":     {record: fields{"attempts": 1}, stays: true},
			"out of attempts": {record: fields{"timeout": now - 11, "attempts": 3}, givenUp: true},
			"out of errors":   {record: fields{"timeout": 0, "attempts": 2, "exceptions": 2}, givenUp: true},
			"failed":          {record: fields{"timeout": 0, "attempts": 1, "exceptions": 1, "delay": now - 1}, runs: 1},
			"timed out":       {record: fields{"timeout": now - 11, "attempts": 2}, runs: 1},
			"locked":          {record: fields{"timeout": 0, "attempts": 1, "mutex": now + 3600}, stays: true},
			"left locked":     {record: fields{"timeout": now - 11, "attempts": 2, "mutex": now - 611}, stays: true, breaking: true},
		}
		for id, c := range cases {
			s.store.set(id, fields{"status": "incomplete", "expires": tomorrow().Unix()})
			s.store.set(id, c.record)
			s.nodes[0].inject(asTheGem(id, "1", tomorrow()))
			// With one handler at a time, a later message runs only once this has been looked at.
			s.nodes[0].inject(asTheGem("after "+id, "1", tomorrow()))
			sub := s.subscribe(s.client(), beetle.Options{Attempts: 3, Errors: 2, Prefetch: 2}, succeed)
			eventually(t, "the next is handled", func() bool { return sub.ran("after "+id) == 1 })
			sub.stop()
			equal(t, id+": runs", sub.ran(id), c.runs)
			equal(t, id+": given up", errors.Is(sub.dropped(), beetle.ErrGaveUp), c.givenUp)
			record := s.store.record(id)
			equal(t, id+": completed", record["status"] == "completed", !c.stays)
			if c.breaking {
				equal(t, id+": a new time-out, and no mutex", must(strconv.ParseInt(record["timeout"], 10, 64)) >= now+600 && record["mutex"] == "", true)
			}
			if c.stays {
				channel := s.nodes[0].channel()
				eventually(t, id+" is requeued", func() bool { return must(channel.QueuePurge(queue, false)) == 1 })
			}
			s.drained()
		}
	})
}

func TestLimitsEndTheAttempts(t *testing.T) {
	withEachStore(t, 2, func(t *testing.T, s *site) {
		c := s.client()
		overrun := func(ctx context.Context, _ beetle.Message) error { <-ctx.Done(); return ctx.Err() }
		for id, test := range map[string]struct {
			options beetle.Options
			handler beetle.Handler
			runs    int
			cause   error
		}{
			"one shot":    {beetle.Options{}, fail, 1, errHandler},
			"attempts":    {beetle.Options{Attempts: 3}, fail, 3, errHandler},
			"errors":      {beetle.Options{Attempts: 5, Errors: 2}, fail, 2, errHandler},
			"raised":      {beetle.Options{Errors: 2}, fail, 2, errHandler},
			"not retried": {beetle.Options{Attempts: 5, Retry: func(err error) bool { return !errors.Is(err, errHandler) }}, fail, 1, errHandler},
			"time-out":    {beetle.Options{Attempts: 2, Timeout: 10 * time.Millisecond}, overrun, 2, context.DeadlineExceeded},
		} {
			test.options.Delay = time.Nanosecond
			s.publish(c, beetle.Message{ID: id, Redundant: true}, 2)
			sub := s.subscribe(c, test.options, test.handler)
			s.drained()
			sub.stop()
			equal(t, id+": runs", sub.ran(id), test.runs)
			wantError(t, sub.dropped(), beetle.ErrGaveUp)
			wantError(t, sub.dropped(), test.cause)
		}
	})
}

func TestUnfitMessagesAreDroppedAndReported(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		yesterday := time.Now().Add(-24 * time.Hour)
		s.store.set("handled", fields{"status": "completed"})
		for _, test := range []struct {
			message amqp.Publishing
			reason  error
		}{
			{amqp.Publishing{}, beetle.ErrExpired},
			{asTheGem("plain", "0", yesterday), beetle.ErrExpired},
			{asTheGem("redundant", "1", yesterday), beetle.ErrExpired},
			{asTheGem("handled", "1", yesterday), nil},
			{asTheGem("odd", "yes", tomorrow()), beetle.ErrMalformed},
			{asTheGem("", "1", tomorrow()), beetle.ErrMalformed},
		} {
			s.nodes[0].inject(test.message)
			sub := s.subscribe(s.client(), beetle.Options{}, succeed)
			s.drained()
			sub.stop()
			equal(t, "runs", sub.ran(test.message.MessageId), 0)
			wantError(t, sub.dropped(), test.reason)
		}
	})
}

func TestRepliesAndDeadLetteredRoutes(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	channel := s.nodes[0].channel()
	must(channel.QueueDeclare("replies", true, false, false, false, nil))
	replies := must(channel.Consume("replies", "", true, false, false, false, nil))
	s.subscribe(s.client(), beetle.Options{}, func(_ context.Context, m beetle.Message) error {
		if m.Key != "first" {
			return errHandler
		}
		return nil
	})
	m := asTheGem("m", "0", tomorrow())
	m.ReplyTo = "replies"
	s.nodes[0].inject(m)
	reply := receive(t, replies)
	equal(t, "the reply", fmt.Sprint(reply.Headers["status"], " ", reply.CorrelationId), "FAILED m")
	m.Headers["x-death"] = []any{amqp.Table{"routing-keys": []any{"second"}}, amqp.Table{"routing-keys": []any{"first"}}}
	s.nodes[0].inject(m)
	equal(t, "status", receive(t, replies).Headers["status"], "OK")
}

func TestQueuesArePartitionedOverStores(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		other := s.addStore("other", s.store.start)
		c := s.client(func(cfg *beetle.Config) { cfg.Queues[0].Store = other.url })
		s.publish(c, beetle.Message{ID: "m", Redundant: true}, 1)
		s.subscribe(c, beetle.Options{}, succeed)
		s.drained()
		equal(t, "in its own store", other.record("m")["status"], "completed")
		equal(t, "keys in the default store", len(s.store.record("m")), 0)
	})
}

func TestSubscribersReturnToABlankServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	sub := s.subscribe(s.client(), beetle.Options{}, succeed)
	for i, loss := range []func(){
		func() {},
		func() { s.destroy(0); s.replace(0) },
		func() { must(s.nodes[0].channel().QueueDelete(queue, false, false, false)) },
	} {
		loss()
		eventually(t, "the queue is declared", func() bool { return s.nodes[0].depth() == 0 })
		s.nodes[0].inject(asTheGem(strconv.Itoa(i), "0", tomorrow()))
		eventually(t, "it is handled", func() bool { return sub.ran(strconv.Itoa(i)) == 1 })
	}
}

func TestAShutdownFinishesWhatItHasBegun(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		c := s.client()
		for _, id := range []string{"begun", "next"} {
			s.publish(c, beetle.Message{ID: id, Redundant: true}, 1)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		check(c.Subscribe(ctx, queue, func(ctx context.Context, _ beetle.Message) error {
			cancel()
			if ctx.Err() != nil {
				t.Error("the handler was interrupted")
			}
			return nil
		}, beetle.Options{Prefetch: 2}))
		equal(t, "the first", s.store.record("begun")["status"], "completed")
		equal(t, "keys of the second", len(s.store.record("next")), 0)
		eventually(t, "the second is left", func() bool { return s.depths() == "[1]" })
	})
}

func TestAMessageThatExpiresInItsHandlerIsNotReportedAsDropped(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		s.store.set("m", fields{"status": "incomplete", "attempts": 1, "timeout": tomorrow().Unix()})
		s.nodes[0].inject(asTheGem("m", "1", time.Now().Add(-time.Minute)))
		s.nodes[0].inject(asTheGem("next", "1", tomorrow()))
		sub := s.subscribe(s.client(), beetle.Options{Prefetch: 2}, succeed)
		eventually(t, "it has been looked at", func() bool { return sub.ran("next") == 1 })
		s.store.set("m", fields{"status": "completed"})
		s.drained()
		wantError(t, sub.dropped(), nil)
	})
}
