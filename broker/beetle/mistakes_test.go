package beetle_test

import (
	"context"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/beetle"
)

func wantAdvice(t *testing.T, err error, advice string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got the error %v, want one that says %q and has no password", err, advice)
	}
}

func TestMistakenSettings(t *testing.T) {
	t.Parallel()
	for advice, cfg := range map[string]beetle.Config{
		"no servers":          {},
		"server 2 is not":     {Servers: []string{"amqp://b0", "amqp://u:secret@b1:x"}},
		"b0:5672 is listed":   {Servers: []string{"amqp://u:secret@b0"}, Draining: []string{"amqp://b0:5672/"}},
		"negative":            {Servers: urls(0), Timeout: -1},
		"a name of its own":   {Servers: urls(0), Queues: []beetle.Queue{{Name: "q"}, {Name: "q"}}},
		"a key has 256 bytes": {Servers: urls(0), Queues: []beetle.Queue{{Name: "q", Bindings: []beetle.Binding{{Key: strings.Repeat("k", 256)}}}}},
		"write it as redis":   {Servers: urls(0), Queues: []beetle.Queue{{Name: "q"}}, Store: "redis://:secret@store/four"},
	} {
		_, err := beetle.New(cfg)
		wantAdvice(t, err, advice)
	}
}

func TestMistakenMessages(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	c, long, loop := s.client(), strings.Repeat("x", 256), amqp.Table{}
	loop["self"] = loop
	for advice, m := range map[string]beetle.Message{
		"no Exchange":       {},
		"Key has 256 bytes": {Exchange: queue, Key: long},
		"expired already":   {Exchange: queue, Expires: time.Now().Add(-time.Hour)},
		"Beetle's own":      {Exchange: queue, Headers: amqp.Table{"flags": "1"}},
		"name has 256":      {Exchange: queue, Headers: amqp.Table{long: 1}},
		"not supported":     {Exchange: queue, Headers: amqp.Table{"h": struct{}{}}},
		"at most 65536":     {Exchange: queue, Headers: amqp.Table{"h": make([]byte, 1<<16)}},
		"nested too deeply": {Exchange: queue, Headers: loop},
	} {
		_, err := c.Publish(t.Context(), m)
		wantAdvice(t, err, advice)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := c.Publish(ended, beetle.Message{Exchange: queue})
	wantError(t, err, context.Canceled)
	equal(t, "depths", s.depths(), "[0]")
}

func TestMistakenSubscriptions(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	c := s.client()
	wantAdvice(t, c.Subscribe(ctx, "other", succeed, beetle.Options{}), "add it to Config.Queues")
	wantAdvice(t, c.Subscribe(ctx, queue, nil, beetle.Options{}), "nil")
	wantAdvice(t, c.Subscribe(ctx, queue, succeed, beetle.Options{Attempts: -1}), "negative")
	wantAdvice(t, c.Subscribe(ctx, queue, succeed, beetle.Options{Prefetch: 1 << 16}), "at most 65535")
	wantAdvice(t, c.Subscribe(ctx, queue, succeed, beetle.Options{Errors: 2}), "set Config.Store")

	s.publish(c, redundant, 1)
	wantAdvice(t, c.Subscribe(ctx, queue, succeed, beetle.Options{}), "set Config.Store")
	equal(t, "depths", s.depths(), "[1]")

	stranger := s.client(func(cfg *beetle.Config) { cfg.Servers = []string{"amqp://guest:secret@b0"} })
	wantAdvice(t, stranger.Subscribe(ctx, queue, succeed, beetle.Options{}), "password not allowed")
	differing := s.client(func(cfg *beetle.Config) { cfg.Queues[0].Arguments = amqp.Table{"x-max-length": 1} })
	wantAdvice(t, differing.Subscribe(ctx, queue, succeed, beetle.Options{}), "x-max-length")
}
