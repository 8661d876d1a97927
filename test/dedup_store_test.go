package test

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warrenmq/warren/test/internal/lab"
)

const dedupPort = 6379

var withDedupStore = lab.WithConfig(func(_ *lab.Node, c lab.Config) { c.Set("dedup.port", dedupPort) })

// dedupClient sends no command twice.
func dedupClient(t testing.TB, c *lab.Cluster, ip netip.Addr, timeout time.Duration) *redis.Client {
	client := redis.NewClient(&redis.Options{
		Addr: netip.AddrPortFrom(ip, dedupPort).String(), Username: lab.User, Password: lab.Password, Dialer: c.Client.DialContext,
		MaxRetries: -1, DialerRetries: 1, DialTimeout: timeout, ReadTimeout: timeout,
	})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// keyWriter writes a new key after each that is acknowledged, and never goes back to one.
type keyWriter struct {
	next atomic.Int64
	stop func()
}

func ledgerKey(i int64) string { return fmt.Sprint("ledger:", i) }

func startKeyWriter(t *testing.T, client *redis.Client) *keyWriter {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	w := &keyWriter{stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			if client.Set(ctx, ledgerKey(w.next.Load()), "x", 0).Err() == nil {
				w.next.Add(1)
			}
		}
	})
	t.Cleanup(w.stop)
	return w
}

func (w *keyWriter) flows(c *lab.Cluster) {
	goal := w.next.Load() + 10
	c.WaitFor("writes to be acknowledged", func() bool { return w.next.Load() >= goal })
}

func TestTheDedupStoreLosesNoWriteAndServesNoStaleRead(t *testing.T) {
	t.Parallel()
	c := lab.New(t, withDedupStore)
	first, _ := waitSettled(c)
	ctx, client := t.Context(), dedupClient(t, c, lab.VIP4.Addr(), 2*time.Second)
	writer := startKeyWriter(t, client)
	write := func(value string) {
		c.WaitFor("the store to take "+value, func() bool { return client.Set(ctx, "k", value, 0).Err() == nil })
	}

	// A frozen active wakes with a read in its socket, and no word of its successor.
	write("old")
	direct := dedupClient(t, c, first.IPv4, patience)
	must(t, direct.Get(ctx, "k").Err())
	first.Freeze()
	first.Isolate()
	c.WaitActive(first)
	write("new")
	read := make(chan *redis.StringCmd, 1)
	go func() { read <- direct.Get(ctx, "k") }()
	writer.flows(c)
	first.Thaw()
	if reply := <-read; reply.Err() == nil {
		t.Fatalf("the deposed active answered %q", reply.Val())
	}
	c.Heal()

	active := c.WaitHealthy()
	ctl(t, active, "mode", "active-active")
	writer.flows(c)
	active.PowerOff()
	c.WaitActive(active)
	writer.flows(c)
	writer.stop()

	var keys []string
	for i := range writer.next.Load() {
		keys = append(keys, ledgerKey(i))
	}
	for some := range slices.Chunk(keys, 1000) {
		var found int64
		c.WaitFor("an answer", func() bool {
			var err error
			found, err = client.Exists(ctx, some...).Result()
			return err == nil
		})
		if int(found) != len(some) {
			t.Errorf("of %d acknowledged keys from %s on, %d are there", len(some), some[0], found)
		}
	}
}
