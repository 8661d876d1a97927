package broker_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var (
	mirroredInChaos = []string{"ha-kept", "ha-live", "ha-source", "ha-dead"}
	// Every message goes to each of these, and to the exclusive queues. The consumer of ha-source rejects all.
	consumedInChaos = []string{"ha-live", "live", "ha-source"}
	keptInChaos     = []string{"ha-kept", "kept"}
	deadInChaos     = []string{"ha-dead", "dead"}
)

// audience is the clients of a cluster, and all that they have learnt.
type audience struct {
	t       testing.TB
	nodes   []*member
	running sync.WaitGroup
	quiet   atomic.Bool

	// Only the test's goroutine uses these.
	publishers map[*member]*publisher
	consumesOn map[string]*member

	mu       sync.Mutex
	everyone []*publisher
	inboxes  []*inbox
}

// publisher sends the numbers from zero. Those below confirmed have been.
type publisher struct {
	sent, confirmed atomic.Int64
	ended           chan struct{}
}

// inbox is what one queue has delivered.
type inbox struct {
	queue string
	has   map[[2]int]bool // by publisher and number
	// It owes each publisher's messages from these numbers on. An exclusive one does for as long as it has its owner.
	from  map[int]int
	owner *amqp.Connection
}

func gather(c *cluster) *audience {
	a := &audience{t: c.t, nodes: c.members, publishers: map[*member]*publisher{}, consumesOn: map[string]*member{}}
	c.t.Cleanup(func() {
		a.quiet.Store(true)
		for _, m := range c.members {
			m.crash()
		}
		a.running.Wait()
	})
	on := c.clients()
	on[0].declareExchange("letters", "fanout", nil)
	for i, queue := range slices.Concat(consumedInChaos, keptInChaos, deadInChaos) {
		on[i%len(on)].declareWith(queue, amqp.Table{"x-dead-letter-exchange": "letters"})
		exchange := "amq.fanout"
		if slices.Contains(deadInChaos, queue) {
			exchange = "letters"
		}
		check(on[0].QueueBind(queue, "", exchange, false, nil))
		a.open(queue)
	}
	for i, queue := range consumedInChaos {
		a.consume(c.members[(i+1)%len(on)], queue)
	}
	for _, m := range c.members {
		a.arrive(m)
	}
	return a
}

func (a *audience) open(queue string) *inbox {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.inboxes, func(in *inbox) bool { return in.queue == queue }); i >= 0 {
		return a.inboxes[i]
	}
	in := &inbox{queue: queue, has: map[[2]int]bool{}, from: map[int]int{}}
	a.inboxes = append(a.inboxes, in)
	return in
}

// arrive gives a node a publisher and an exclusive queue.
func (a *audience) arrive(m *member) {
	a.listen(m)
	c, p := m.client(), &publisher{ended: make(chan struct{})}
	a.mu.Lock()
	defer a.mu.Unlock()
	id := len(a.everyone)
	a.everyone, a.publishers[m] = append(a.everyone, p), p
	a.running.Go(func() { a.publish(c, id, p) })
}

// leave has another node take over the consumers of one that has crashed.
func (a *audience) leave(m *member) {
	delete(a.publishers, m)
	for queue, on := range a.consumesOn {
		if on == m {
			a.consume(a.nodes[(slices.Index(a.nodes, m)+1)%len(a.nodes)], queue)
		}
	}
}

func chaosBody(id, n int) []byte {
	word := fmt.Appendf(nil, "%d %d ", id, n)
	if n%64 == 63 {
		return bytes.Repeat(word, 130<<10/len(word))
	}
	return word
}

func (a *audience) publish(c client, id int, p *publisher) {
	const window = 8
	defer close(p.ended)
	pace := time.NewTicker(5 * time.Millisecond)
	defer pace.Stop()
	var unconfirmed []*amqp.DeferredConfirmation
	for !a.quiet.Load() || len(unconfirmed) > 0 {
		if !a.quiet.Load() && len(unconfirmed) < window {
			confirmation, err := c.PublishWithDeferredConfirm("amq.fanout", "", false, false, amqp.Publishing{Body: chaosBody(id, int(p.sent.Add(1)-1))})
			if err != nil {
				return
			}
			if unconfirmed = append(unconfirmed, confirmation); p.sent.Load()%2 == 0 {
				<-pace.C
			}
			continue
		}
		if !unconfirmed[0].Wait() {
			return // flows notices, unless the node has crashed
		}
		unconfirmed = unconfirmed[1:]
		p.confirmed.Add(1)
	}
}

func (a *audience) listen(m *member) {
	c := m.client()
	queue, err := c.QueueDeclare("", false, false, true, false, nil)
	check(err)
	check(c.QueueBind(queue.Name, "", "amq.fanout", false, nil))
	in := a.open(queue.Name)
	a.mu.Lock()
	in.owner = c.connection
	for id, p := range a.everyone {
		in.from[id] = int(p.sent.Load())
	}
	a.mu.Unlock()
	a.take(in, c.consume(queue.Name, 20))
}

func (a *audience) consume(on *member, queue string) {
	a.consumesOn[queue] = on
	a.take(a.open(queue), on.client().consume(queue, 20))
}

func (a *audience) take(in *inbox, deliveries <-chan amqp.Delivery) {
	a.running.Go(func() {
		next := map[int]int{}
		for d := range deliveries {
			if a.note(in, next, d); in.queue == "ha-source" {
				_ = d.Reject(false)
			} else {
				_ = d.Ack(false)
			}
		}
	})
}

// note takes one consumer's delivery. next is above each publisher's last that it got unflagged.
func (a *audience) note(in *inbox, next map[int]int, d amqp.Delivery) {
	var id, n int
	must(fmt.Sscan(string(d.Body[:min(len(d.Body), 32)]), &id, &n))
	a.mu.Lock()
	defer a.mu.Unlock()
	// The consumer of a queue that was kept sees no fault, so there the flag excuses nothing.
	first := !d.Redelivered || !slices.Contains(consumedInChaos, in.queue)
	switch {
	case !bytes.Equal(d.Body, chaosBody(id, n)):
		a.t.Errorf("%s delivered message %d of publisher %d with another body", in.queue, n, id)
	case first && in.has[[2]int{id, n}]:
		a.t.Errorf("%s delivered message %d of publisher %d twice", in.queue, n, id)
	case first && n < next[id] && !slices.Contains(deadInChaos, in.queue):
		a.t.Errorf("%s delivered message %d of publisher %d after %d", in.queue, n, id, next[id]-1)
	}
	if in.has[[2]int{id, n}] = true; first {
		next[id] = n + 1
	}
}

// flows waits until the publisher of each node that runs has had more confirms.
func (a *audience) flows() {
	a.t.Helper()
	goals := map[*member]int64{}
	for m, p := range a.publishers {
		goals[m] = p.sent.Load() + 8
	}
	for m, p := range a.publishers {
		eventually(a.t, m.self.Node+" confirms", func() bool {
			select {
			case <-p.ended:
				a.t.Fatalf("the publisher of %s had a nack or lost its connection", m.self.Node)
			default:
			}
			return p.confirmed.Load() >= goals[m]
		})
	}
}

// missing names a confirmed message that a queue owes.
func (a *audience) missing() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, in := range a.inboxes {
		for id, p := range a.everyone {
			for ; in.from[id] < int(p.confirmed.Load()) && (in.owner == nil || !in.owner.IsClosed()); in.from[id]++ {
				if !in.has[[2]int{id, in.from[id]}] {
					return fmt.Sprintf("%s lacks message %d of publisher %d", in.queue, in.from[id], id)
				}
			}
		}
	}
	return ""
}

// audit stops the publishers, and demands all that was confirmed of every queue.
func (a *audience) audit() {
	a.quiet.Store(true)
	waiting, cancel := context.WithTimeout(a.t.Context(), patience)
	defer cancel()
	for m, p := range a.publishers {
		select {
		case <-p.ended:
		case <-waiting.Done():
		}
		equal(a.t, "the confirms on "+m.self.Node, p.confirmed.Load(), p.sent.Load())
	}
	for i, queue := range slices.Concat(keptInChaos, deadInChaos) {
		a.take(a.open(queue), must(a.nodes[i%len(a.nodes)].client().Consume(queue, "", false, false, false, false, nil)))
	}
	missing := ""
	defer func() { equal(a.t, "what is missing", missing, "") }()
	eventually(a.t, "all is delivered", func() bool { missing = a.missing(); return missing == "" })
}
