package beetle_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/beetle"
)

func aboutAMessage(data []byte) bool { return bytes.Contains(data, []byte("msgid:")) }

// atEachRequest plays a story again and again with a fault at the next request to the store, first
// before it and then after, until the story ends without reaching the fault.
func atEachRequest(t *testing.T, story func(id string, fault tap, struck func() bool)) {
	for step := 0; ; step++ {
		var requests atomic.Int32
		var struck atomic.Bool
		story(fmt.Sprint("step-", step), func(conn net.Conn, data []byte) error {
			if !aboutAMessage(data) || int(requests.Add(1))-1 != step/2 {
				return pass(conn, data)
			}
			defer struck.Store(true)
			return cut(conn, data, step%2 == 1)
		}, struck.Load)
		if !struck.Load() {
			equal(t, "the story has several requests", step >= 10, true)
			return
		}
	}
}

func TestALostRequestOrReplyCostsNothing(t *testing.T) {
	withEachStore(t, 2, func(t *testing.T, s *site) {
		publisher := s.client()
		atEachRequest(t, func(id string, fault tap, _ func() bool) {
			s.publish(publisher, beetle.Message{ID: id, Redundant: true}, 2)
			// With one attempt and ten minutes for it, any doubt would lose the message or stall it.
			sub := s.subscribe(s.client(tapping("store", fault)), beetle.Options{}, succeed)
			s.drained()
			sub.stop()
			equal(t, id+": runs", sub.ran(id), 1)
			wantError(t, sub.dropped(), nil)
		})
	})
}

// failingOnce fails the first run of the handlers that share it, and counts those that succeed.
func failingOnce(successes *atomic.Int32) beetle.Handler {
	var failed atomic.Bool
	return func(context.Context, beetle.Message) error {
		if !failed.Swap(true) {
			return errHandler
		}
		successes.Add(1)
		return nil
	}
}

func TestALostRequestOrReplyCostsNoAttempt(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		publisher := s.client()
		atEachRequest(t, func(id string, fault tap, struck func() bool) {
			s.publish(publisher, beetle.Message{ID: id}, 1)
			var successes atomic.Int32
			sub := s.subscribe(s.client(tapping("store", fault)), beetle.Options{Attempts: 2, Delay: time.Nanosecond}, failingOnce(&successes))
			eventually(t, id+" is acknowledged", func() bool {
				if struck() {
					must(s.store.Do("DEL", key(id, "mutex"))) // as it would expire
				}
				return s.depths() == "[0]"
			})
			sub.stop()
			equal(t, id+": successes", successes.Load(), 1)
			wantError(t, sub.dropped(), nil)
		})
	})
}

func TestACrashAtAnyPointLosesNothing(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		options := beetle.Options{Attempts: 3, Delay: time.Nanosecond}
		atEachRequest(t, func(id string, fault tap, struck func() bool) {
			for range 2 {
				s.nodes[0].inject(asTheGem(id, "1", tomorrow()))
			}
			var successes atomic.Int32
			handler := failingOnce(&successes)
			var crashed atomic.Bool
			victim := s.subscribe(s.client(tapping("store", func(conn net.Conn, data []byte) error {
				if crashed.Load() {
					return errCut
				}
				if fault(conn, data) != nil {
					crashed.Store(true)
					runtime.Goexit() // with the subscriber's only slot, so it does no more
				}
				return nil
			})), options, handler)
			eventually(t, "it crashes or is done", func() bool { return struck() || s.depths() == "[0]" })
			victim.stop()

			// Only a success that the store never heard of is repeated.
			want := int32(1)
			if s.store.record(id)["status"] != "completed" {
				want += successes.Load()
			}
			s.store.age(id)
			heir := s.subscribe(s.client(), options, handler)
			s.drained()
			heir.stop()
			equal(t, id+": successes", successes.Load(), want)
			wantError(t, heir.dropped(), nil)
		})
	})
}

func TestRecordsLastWhileACopyMayStillCome(t *testing.T) {
	withEachStore(t, 3, func(t *testing.T, s *site) {
		lasts := func(id string) bool { return s.store.secondsLeft(id, "status") > 86400 }
		handleAll := func() {
			sub := s.subscribe(s.client(), beetle.Options{}, succeed)
			s.drained()
			sub.stop()
		}

		for _, breaks := range []int32{1, 2} { // the spare goes to the same server, and then to the next
			id := fmt.Sprint("unconfirmed-", breaks)
			var tries atomic.Int32
			s.publish(s.client(tapping("b0", func(conn net.Conn, data []byte) error {
				if bytes.Contains(data, []byte(id)) && tries.Add(1) <= breaks {
					return cut(conn, data, false)
				}
				return pass(conn, data)
			})), beetle.Message{ID: id, Redundant: true}, 2)
			handleAll()
			equal(t, "a message that may have a third copy is remembered", lasts(id), true)
		}

		s.publish(s.client(func(cfg *beetle.Config) { cfg.Servers = urls(0) }), beetle.Message{ID: "sole", Redundant: true}, 1)
		handleAll()
		equal(t, "a message with a sole copy is remembered", lasts("sole"), false)

		s.nodes[0].inject(asTheGem("counted", "1", tomorrow()))
		s.store.set("counted", fields{"status": "completed", "ack_count": 1}) // by a subscriber whose ack was lost
		d, _, err := s.nodes[0].channel().Get(queue, false)
		check(errors.Join(err, d.Reject(true)))
		handleAll()
		equal(t, "a message whose one copy came twice is remembered", lasts("counted"), true)

		c := s.client()
		s.publish(c, beetle.Message{ID: "acked", Redundant: true}, 2)
		s.subscribe(c, beetle.Options{}, succeed)
		eventually(t, "both copies are counted", func() bool { left := s.store.secondsLeft("acked", "status"); return 0 < left && left <= 300 })
		s.destroy(0)
		eventually(t, "a message whose ack may have died with its server is remembered", func() bool { return lasts("acked") })
	})
}

func TestWhileTheStoreIsAwayOnlySubscribersPause(t *testing.T) {
	withEachStore(t, 2, func(t *testing.T, s *site) {
		var away atomic.Bool
		var tries atomic.Int32
		away.Store(true)
		c := s.client(tapping("store", func(conn net.Conn, data []byte) error {
			if away.Load() {
				tries.Add(1)
				return errCut
			}
			return pass(conn, data)
		}))
		impatient := s.subscribe(c, beetle.Options{}, succeed)
		for _, id := range []string{"a", "b", "c"} {
			s.publish(c, beetle.Message{ID: id, Redundant: true}, 2)
		}
		eventually(t, "the store is tried again", func() bool { return tries.Load() > 2 })
		impatient.stop()
		equal(t, "runs", impatient.ran("a"), 0)
		equal(t, "depths", s.depths(), "[3 3]")

		sub := s.subscribe(c, beetle.Options{}, succeed)
		tries.Store(0)
		eventually(t, "the store is tried again", func() bool { return tries.Load() > 2 })
		away.Store(false)
		s.drained()
		equal(t, "runs", fmt.Sprint(sub.ran("a"), sub.ran("b"), sub.ran("c")), "1 1 1")
	})
}

func TestASuccessIsRecordedThoughItsServerAndItsSubscriptionEnd(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		var failures atomic.Int32
		c := s.client(tapping("store", func(conn net.Conn, data []byte) error {
			if bytes.Contains(data, []byte("completed")) && failures.Add(1) <= 3 {
				return errCut
			}
			return pass(conn, data)
		}))
		s.publish(c, beetle.Message{ID: "m", Redundant: true}, 1)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		check(c.Subscribe(ctx, queue, func(context.Context, beetle.Message) error {
			s.destroy(0)
			cancel()
			return nil
		}, beetle.Options{}))
		equal(t, "status", s.store.record("m")["status"], "completed")
	})
}

func TestAnOverdueFailureLeavesItsSuccessorAlone(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		c, timeout := s.client(), fmt.Sprint(tomorrow().Unix())
		s.publish(c, beetle.Message{ID: "m"}, 1)
		sub := s.subscribe(c, beetle.Options{Attempts: 3}, func(context.Context, beetle.Message) error {
			s.store.set("m", fields{"timeout": timeout, "mutex": 1, "attempts": 2}) // as the gem takes over
			return errHandler
		})
		eventually(t, "it runs", func() bool { return sub.ran("m") == 1 })
		sub.stop()
		record := s.store.record("m")
		equal(t, "the successor's time-out and mutex", record["timeout"]+" "+record["mutex"], timeout+" 1")
	})
}

func TestAContenderLooksAgainOnceItHasTheMutex(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		s.store.set("m", fields{"status": "incomplete", "timeout": 0, "attempts": 1, "expires": tomorrow().Unix()})
		s.nodes[0].inject(asTheGem("m", "1", tomorrow()))
		overtaken := make(chan struct{}, 1)
		sub := s.subscribe(s.client(tapping("store", func(conn net.Conn, data []byte) error {
			if bytes.Contains(data, []byte("\r\nNX\r\n")) {
				s.store.set("m", fields{"status": "completed"})
				overtaken <- struct{}{}
			}
			return pass(conn, data)
		})), beetle.Options{Attempts: 3}, succeed)
		receive(t, overtaken)
		s.drained()
		equal(t, "runs", sub.ran("m"), 0)
	})
}

func TestAcksAreDoubtedWhileAHandlerStillRuns(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		c, proceed := s.client(), make(chan struct{})
		defer close(proceed)
		for _, id := range []string{"acked", "slow"} {
			s.publish(c, beetle.Message{ID: id, Redundant: true}, 1)
		}
		sub := s.subscribe(c, beetle.Options{}, func(_ context.Context, m beetle.Message) error {
			if m.ID == "slow" { // it may outlast Remember
				<-proceed
			}
			return nil
		})
		eventually(t, "the second runs", func() bool { return sub.ran("slow") == 1 })
		s.destroy(0)
		eventually(t, "the first is remembered", func() bool { return s.store.secondsLeft("acked", "status") > 86400 })
	})
}

func TestAnAckOnAClosedChannelIsDoubted(t *testing.T) {
	withEachStore(t, 1, func(t *testing.T, s *site) {
		var armed atomic.Bool
		closed := make(chan struct{}, 1)
		c := s.client(tapping("b0", func(conn net.Conn, data []byte) error {
			if channelCloseOk := []byte{0, 20, 0, 41, 0xce}; armed.Load() && bytes.HasSuffix(data, channelCloseOk) {
				closed <- struct{}{}
			}
			return pass(conn, data)
		}), func(cfg *beetle.Config) { cfg.Queues[0].Arguments = amqp.Table{"x-consumer-timeout": 1} })
		s.publish(c, beetle.Message{ID: "m", Redundant: true}, 1)
		armed.Store(true)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		check(c.Subscribe(ctx, queue, func(context.Context, beetle.Message) error {
			cancel()
			<-closed
			return nil
		}, beetle.Options{}))
		equal(t, "the copy is still queued", s.depths(), "[1]")
		equal(t, "it is remembered", s.store.secondsLeft("m", "status") > 86400, true)
	})
}
