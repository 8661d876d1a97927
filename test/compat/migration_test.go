package compat

import (
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/compat/internal/frames"
	"github.com/warrenmq/warren/test/internal/lab"
)

// valve leads from the client's host to Warren. Each connection passes on only so many bytes, and swallows the rest.
type valve struct {
	address string
	bytes   atomic.Int64
	// stuck counts the connections that have got there. They are cut there if cuts is set.
	stuck atomic.Int64
	cuts  atomic.Bool
}

func newValve(t *testing.T, host *lab.Host, warren dialer) *valve {
	listener, err := host.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	v := &valve{address: listener.Addr().String()}
	v.bytes.Store(math.MaxInt64)
	var relays sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if broker, err := warren(t.Context()); err != nil {
				_ = client.Close()
			} else {
				relays.Go(func() { _, _ = io.Copy(client, broker); _ = client.Close() })
				relays.Go(func() { v.pass(client, broker) })
			}
		}
	})
	return v
}

func (v *valve) pass(client, broker net.Conn) {
	defer broker.Close()
	if _, err := io.CopyN(broker, client, v.bytes.Load()); err != nil {
		return
	}
	if v.stuck.Add(1); v.cuts.Load() {
		v.bytes.Store(math.MaxInt64)
	} else {
		_, _ = io.Copy(io.Discard, client)
	}
}

// migrateVhost takes one through every step, with each thing that can go wrong on the way.
func (b *brokers) migrateVhost(t *testing.T) {
	const vhost = "old/shop"
	var (
		orders  = &feed{vhost: vhost, queue: "orders", bigEvery: 200}
		ledger  = &feed{vhost: vhost, queue: "ledger", arguments: frames.Table{"x-queue-type": "quorum"}}
		urgent  = &feed{vhost: vhost, queue: "urgent", arguments: frames.Table{"x-max-priority": 2}}
		passing = &feed{vhost: vhost, queue: "passing", autoDelete: true}
		busy    = &feed{vhost: vhost, queue: "busy"}
		full    = &feed{vhost: vhost, queue: "full", arguments: frames.Table{"x-queue-type": "quorum"}}
		held    = &feed{vhost: vhost, queue: "held"}
		missing = &feed{vhost: vhost, queue: "missing"}
		brief   = &feed{vhost: vhost, queue: "brief"}
		limited = &feed{vhost: vhost, queue: "limited", arguments: frames.Table{"x-queue-type": "quorum", "x-delivery-limit": 0}}
		broken  = []*feed{orders, ledger, urgent, passing}
		feeds   = append([]*feed{busy, held, full, missing, brief, limited}, broken...)
	)
	// Only Warren can reach this address, so the links do nothing on RabbitMQ.
	far, err := url.Parse(tunnel(t, b.node.Host, b.rabbit.Dial))
	must(t, err)
	farURI := fmt.Sprintf("amqp://%s@%s/old%%2Fshop", url.UserPassword(application, applicationsPassword), far.Host)
	must(t, b.rabbit.Import(t.Context(), definitionsOf(t, feeds, map[string][]frames.Table{
		"queues": {{"vhost": vhost, "name": "log", "durable": true, "auto_delete": false, "arguments": frames.Table{"x-queue-type": "stream"}}},
		"parameters": {
			{"vhost": vhost, "component": "shovel", "name": "fetch", "value": frames.Table{"src-uri": farURI, "src-queue": "orders", "dest-uri": "amqp:///old%2Fshop", "dest-queue": "orders"}},
			{"vhost": vhost, "component": "federation-upstream", "name": "abroad", "value": frames.Table{"uri": farURI}},
		},
		"policies": {{"vhost": vhost, "name": "federate", "pattern": "^events$", "apply-to": "exchanges", "priority": 0, "definition": frames.Table{"federation-upstream": "abroad"}}},
	})))
	rabbit, warren := dialer(b.rabbit.Dial), dialer(b.Subject.Dial)
	old, hangUp := rabbit.logIn(t, vhost)
	for _, f := range feeds {
		must(t, f.send(old, 50))
	}
	for _, f := range broken {
		must(t, f.send(old, 350))
	}
	consumer, stopConsuming := rabbit.logIn(t, vhost)
	must(t, consumer.Qos(1, 0, false))
	_, err = consumer.Consume(busy.queue, "", false, false, false, false, nil)
	must(t, err)
	_, _, err = consumer.Get(held.queue, false)
	must(t, err)

	ctl := func(arguments ...string) string {
		output, err := b.node.Ctl(append(arguments, "-p", vhost)...)
		must(t, err)
		return output
	}
	v := newValve(t, b.network.Client, warren)
	m := migrator{b.network.Client, []string{"--config", b.node.ConfigFile, "-p", vhost, "--to", "amqp://" + v.address, "--from", "http://" + lab.User + ":" + lab.Password + "@127.0.0.1"}}

	m.start(t).expect(0, "RabbitMQ "+b.rabbit.Series, "unsupported: queue 'log'", "queue 'limited' in vhost 'old/shop': it has a delivery limit", "nothing has changed")
	m.start(t, "--from", "http://"+lab.User+":not-"+lab.Password+"@127.0.0.1").expect(77, "cannot ask RabbitMQ")
	m.start(t, "--definitions").expect(1, "add --skip-unsupported")
	if strings.Contains(ctl("list_vhosts"), vhost) {
		t.Fatal("a report or a refused copy has made the vhost")
	}
	m.start(t, "--definitions", "--skip-unsupported", "--yes").expect(0, "queue 10 0 0 1", "'shovel/fetch' in vhost 'old/shop': links are copied paused")
	must(t, b.rabbit.Request(t.Context(), http.MethodDelete, "queues/old%2Fshop/log", nil))
	ctl("delete_queue", missing.queue, "--yes")
	ctl("set_policy", "--priority", "1", "full", "^full$", `{"max-length": 20}`)
	ctl("set_policy", "--priority", "1", "brief", "^brief$", `{"message-ttl": 0}`)

	m.start(t, "--drain", "--from-amqp", "amqp://"+v.address).expect(1, "Moved: 0. In 10 queues")

	// Warren cannot tell which queues have this limit.
	const odd = "policies/old%2Fshop/odd"
	must(t, b.rabbit.Request(t.Context(), http.MethodPut, odd, frames.Table{"pattern": "^recursive(?R)?$", "definition": frames.Table{"delivery-limit": 0}}))
	m.start(t, "--drain", "--queue", "ledger").expect(3, `ledger 0 400 0 skipped: it may have RabbitMQ's policy "odd"`)
	must(t, b.rabbit.Request(t.Context(), http.MethodDelete, odd, nil))

	// It is killed with part of a batch confirmed, and the rest lost on the way.
	v.bytes.Store(50_000)
	killed := m.start(t, "--drain", "--queue", "orders", "--queue", "ledger", "--queue", "urgent", "--queue", "passing")
	b.network.WaitFor("every queue to be stuck", func() bool { return v.stuck.Load() == int64(len(broken)) })
	killed.kill()
	for _, f := range broken {
		b.network.WaitFor("RabbitMQ to miss the consumer", func() bool { return f.count(t, old).Consumers == 0 })
	}

	// The next run's connections to Warren break, too.
	v.cuts.Store(true)
	m.start(t, "--drain", "--queue", "orders", "--queue", "ledger", "--queue", "urgent", "--queue", "passing").wait()
	m.start(t, "--drain").expect(1,
		"busy 0 50 0 skipped: it has consumers", "held 0 50 0 skipped: a client holds", "full 20 30 20 failed: it is refused", "missing 0 50 - skipped: Warren has no such queue",
		"brief 0 50 0 skipped: Warren's queue has a shorter message TTL", "limited 0 50 0 skipped: it has a delivery limit", "1 queue failed")
	m.start(t, "--drain", "--queue", "full").expect(1, "full 0 30 20 failed") // which must not mix up what was put back

	following := m.start(t, "--follow", "--despite-delivery-limit", "--json")
	ctl("clear_policy", "full")
	ctl("clear_policy", "brief")
	m.start(t, "--definitions", "--yes").expect(0, "queue 1 0 9 0")
	stopConsuming()
	must(t, orders.send(old, 20))
	here, _ := warren.logIn(t, vhost)
	for _, f := range feeds {
		b.network.WaitFor(f.queue+" to be drained", func() bool { return f.count(t, old).Messages == 0 && f.count(t, here).Messages >= f.sent })
	}
	if outcomes := following.interrupt().outcomes(0); len(outcomes) != len(feeds) {
		t.Errorf("got %d queues, want %d", len(outcomes), len(feeds))
	}
	for i, f := range feeds {
		if duplicates := f.verify(t, warren); duplicates > 0 && i < len(feeds)-len(broken) {
			t.Errorf("%s has %d duplicates, though its transfer never broke", f.queue, duplicates)
		}
	}
	if users := ctl("list_users"); strings.Contains(users, "warren.migrate") {
		t.Errorf("a run's user is left:\n%s", users)
	}

	// The links have waited, and log in once they are resumed. Another copy leaves them running.
	linksAre := func(state string) bool {
		return strings.TrimSpace(ctl("shovel_status", "-s", "state")) == state && strings.TrimSpace(ctl("federation_status", "-s", "status")) == state
	}
	if !linksAre("paused") {
		t.Errorf("the links are not paused:\n%s%s", ctl("shovel_status"), ctl("federation_status"))
	}
	ctl("resume_link", "shovel", "fetch")
	ctl("resume_link", "federation-upstream", "abroad")
	m.start(t, "--definitions", "--yes").expect(0, "Warren has it already")
	b.network.WaitFor("the links to run", func() bool { return linksAre("running") })
	must(t, old.Publish("", orders.queue, false, false, amqp.Publishing{}))
	b.network.WaitFor("the shovel to fetch", func() bool { return orders.count(t, here).Messages == 1 })

	hangUp()
	ctl("delete_vhost", vhost, "--yes")
	must(t, b.rabbit.Request(t.Context(), http.MethodDelete, "vhosts/old%2Fshop", nil))
}
