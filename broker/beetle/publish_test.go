package beetle_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/beetle"
)

var plain, redundant = beetle.Message{}, beetle.Message{Redundant: true}

func TestMessagesHaveBeetlesFormat(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	c, before := s.client(), time.Now().Unix()
	s.publish(c, beetle.Message{Redundant: true, Body: []byte("body"), Headers: amqp.Table{"own": "x"}, Priority: 3, ReplyTo: "r"}, 2)
	s.publish(c, beetle.Message{ID: "given", Expires: time.Unix(4102444800, 0)}, 1)
	first, second := s.nodes[0].take(), s.nodes[1].take()
	equal(t, "the copies' ids", first.MessageId, second.MessageId)
	equal(t, "the UUID's version", must(uuid.Parse(first.MessageId)).Version(), 4)
	sent := first.Timestamp.Unix()
	equal(t, "the timestamp is now", before <= sent && sent <= time.Now().Unix(), true)
	equal(t, "headers", fmt.Sprintf("%q", first.Headers), fmt.Sprintf(`map["expires_at":"%d" "flags":"1" "format_version":"1" "own":"x"]`, sent+86400))
	equal(t, "the rest", fmt.Sprintln(first.Exchange, first.RoutingKey, first.DeliveryMode, first.Priority, first.ReplyTo, first.Expiration == "", string(first.Body)), "orders orders 2 3 r true body\n")
	third := s.nodes[0].take()
	equal(t, "a plain message", fmt.Sprintf("%s %q", third.MessageId, third.Headers), `given map["expires_at":"4102444800" "flags":"0" "format_version":"1"]`)

	// A declaration that differs is refused.
	check(s.nodes[0].channel().ExchangeDeclare(queue, "topic", true, false, false, false, nil))
	must(s.nodes[0].channel().QueueDeclare(queue, true, false, false, false, nil))
}

func TestPublishingSpreadsEvenlyOverLiveServers(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	c := s.client()
	var publishers sync.WaitGroup
	for i := range 60 {
		publishers.Go(func() { must(c.Publish(t.Context(), beetle.Message{Exchange: queue, Redundant: i%2 == 0})) })
	}
	publishers.Wait()
	equal(t, "depths", s.depths(), "[30 30 30]")

	s.destroy(2)
	for range 3 {
		s.publish(c, redundant, 2)
	}
	for range 10 {
		s.publish(c, plain, 1)
	}
	equal(t, "depths", fmt.Sprint(s.nodes[0].depth(), s.nodes[1].depth()), "38 38")

	s.replace(2)
	eventually(t, "the blank server is used", func() bool {
		s.publish(c, plain, 1)
		return s.nodes[2].depth() > 0
	})
}

func TestDeadServersAreSkippedUntilNoOtherIsLeft(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.destroy(0)
	c := s.client(func(cfg *beetle.Config) { cfg.Reconnect = time.Hour })
	s.publish(c, redundant, 1)
	s.replace(0)
	s.publish(c, redundant, 1)
	s.publish(c, plain, 1)
	equal(t, "depths", s.depths(), "[0 3]")
	s.destroy(1)
	s.publish(c, plain, 1)
	equal(t, "depth", s.nodes[0].depth(), 1)

	s.destroy(0)
	_, err := c.Publish(t.Context(), beetle.Message{Exchange: queue})
	if text := fmt.Sprint(err); !strings.Contains(text, "b0 is down") || !strings.Contains(text, "b1 is down") || strings.Contains(text, "guest") {
		t.Fatalf("the error should name each server's failure, and no password: %v", err)
	}
}

// swallowing loses the publishes that have this body.
func swallowing(body string, count *atomic.Int32) tap {
	return func(conn net.Conn, data []byte) error {
		if bytes.Contains(data, []byte(body)) {
			count.Add(1)
			return nil
		}
		return pass(conn, data)
	}
}

func TestARedundantPublishDoesNotWaitForASilentServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	var swallowed atomic.Int32
	c := s.client(tapping("b0", swallowing("swallow", &swallowed)), func(cfg *beetle.Config) { cfg.Timeout, cfg.Patience = time.Hour, time.Millisecond })
	s.publish(c, beetle.Message{Redundant: true, Body: []byte("swallow")}, 1)
	eventually(t, "the other copy is sent", func() bool { return swallowed.Load() == 1 })
	for range 4 { // the silent server comes last now
		s.publish(c, plain, 1)
	}
	equal(t, "depths", s.depths(), "[0 5]")
	s.destroy(0) // or Close would wait for it
}

func TestAPlainPublishMovesOnAfterTheTimeout(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	var swallowed atomic.Int32
	c := s.client(tapping("b0", swallowing("swallow", &swallowed)), func(cfg *beetle.Config) { cfg.Timeout = 300 * time.Millisecond })
	eventually(t, "a publish outlives the silent server", func() bool {
		before := swallowed.Load()
		_, err := c.Publish(t.Context(), beetle.Message{Exchange: queue, Body: []byte("swallow")})
		return err == nil && swallowed.Load() > before
	})
	equal(t, "the other has it", s.nodes[1].depth() > 0, true)
}

func TestABrokenConnectionIsMadeAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	var broken atomic.Bool
	c := s.client(tapping("b0", func(conn net.Conn, data []byte) error {
		if bytes.Contains(data, []byte("break")) && !broken.Swap(true) {
			return conn.Close()
		}
		return pass(conn, data)
	}))
	s.publish(c, beetle.Message{Body: []byte("break")}, 1)
	equal(t, "depths", s.depths(), "[1]")
}

func TestAConfirmWithoutAQueueIsNoSuccess(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	c := s.client()
	s.publish(c, plain, 1)
	must(s.nodes[0].channel().QueueDelete(queue, false, false, false))
	s.publish(c, plain, 1)
	check(s.nodes[0].channel().ExchangeDelete(queue, false, false))
	s.publish(c, plain, 1)
	equal(t, "depths", s.depths(), "[2]")
	for _, m := range []beetle.Message{{Exchange: queue, Key: "unbound"}, {Exchange: "new"}} {
		_, err := c.Publish(t.Context(), m)
		wantError(t, err, beetle.ErrUnroutable)
	}
}

func TestARefusalConcernsOneMessage(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	c := s.client(func(cfg *beetle.Config) {
		cfg.Reconnect, cfg.Queues[0].Arguments = time.Hour, amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish"}
	})
	_, err := c.Publish(t.Context(), beetle.Message{Exchange: queue, Body: make([]byte, 1<<20+1)})
	if refusal, _ := errors.AsType[*amqp.Error](err); refusal == nil || refusal.Code != amqp.PreconditionFailed {
		t.Fatalf("a message that is too large: %v", err)
	}
	s.publish(c, redundant, 2)
	s.publish(c, redundant, 2)
	must(s.nodes[1].channel().QueuePurge(queue, false))
	s.publish(c, plain, 1)
	s.publish(c, plain, 1)
	if _, err := c.Publish(t.Context(), beetle.Message{Exchange: queue}); err == nil {
		t.Fatal("full queues took a message")
	}
	equal(t, "depths", s.depths(), "[2 2]")
}

func TestServersComeAndGo(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	c := s.client(func(cfg *beetle.Config) { cfg.Servers = urls(0) })
	s.publish(c, beetle.Message{ID: "old"}, 1)
	check(c.SetServers(urls(1), urls(0)))
	s.publish(c, beetle.Message{ID: "new"}, 1)
	s.publish(c, beetle.Message{ID: "new"}, 1)
	equal(t, "depths", s.depths(), "[1 2]")
	sub := s.subscribe(c, beetle.Options{}, succeed)
	eventually(t, "both are read from", func() bool { return sub.ran("old") == 1 && sub.ran("new") == 2 })

	for i := range 4 {
		check(c.SetServers(urls(i%2), nil))
		eventually(t, "the other is left", func() bool {
			return len(must(s.nodes[1-i%2].service.Admin().Connections(t.Context(), ""))) == 0
		})
		s.publish(c, beetle.Message{ID: strconv.Itoa(i)}, 1)
		eventually(t, "it is handled", func() bool { return sub.ran(strconv.Itoa(i)) == 1 })
	}
	check(c.Close())
	_, err := c.Publish(context.Background(), beetle.Message{Exchange: queue})
	wantError(t, err, beetle.ErrClosed)
	wantError(t, c.Subscribe(t.Context(), queue, succeed, beetle.Options{}), beetle.ErrClosed)
	wantError(t, c.SetServers(urls(0), nil), beetle.ErrClosed)
}

// copyKind takes a broker's next message, and returns what its publisher says of the copy.
func (n *node) copyKind() any { return n.take().Headers["x-beetle-copy"] }

func TestTwoCopiesAreNeverCalledSole(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	c := s.client(func(cfg *beetle.Config) {
		cfg.Reconnect, cfg.Queues[0].Arguments = time.Hour, amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"}
	})
	first, _ := s.hosts.LoadAndDelete(host(1))
	second, _ := s.hosts.LoadAndDelete(host(2))
	s.publish(c, redundant, 1)
	s.hosts.Store(host(1), first)
	s.hosts.Store(host(2), second)
	s.publish(c, redundant, 2) // the only live server is full
	equal(t, "the copies", fmt.Sprint(s.nodes[1].copyKind(), s.nodes[2].copyKind()), "<nil> <nil>")
}

func TestADoubtOutlastsAChangeOfServers(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	var client atomic.Pointer[beetle.Client]
	breaking := func(conn net.Conn, data []byte) error {
		if !bytes.Contains(data, []byte("break")) {
			return pass(conn, data)
		}
		check(client.Load().SetServers(urls(2), nil))
		return cut(conn, data, false)
	}
	client.Store(s.client(tapping("b0", breaking), tapping("b1", breaking), func(cfg *beetle.Config) { cfg.Servers = urls(0, 1, 9) }))
	s.publish(client.Load(), beetle.Message{Redundant: true, Body: []byte("break")}, 1)
	equal(t, "the copy", s.nodes[2].copyKind(), "spare")
}
