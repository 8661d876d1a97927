package beetle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// firstRedial is the pause before a lost server is tried again. It doubles up to Config.Reconnect.
	firstRedial = 50 * time.Millisecond
	// firmRefusals in a row are believed. A server that dies during a login seems to refuse it.
	firmRefusals = 3
)

// Subscribe handles the messages of a queue in Config.Queues, from all servers, and rides out
// the failures of servers and of the store. When ctx ends or the client is closed, it finishes
// the messages that it has begun and returns nil. It fails if its settings cannot work, as
// when every server refuses the login. If the store is away at the end, it waits up to
// Options.Timeout to record the outcome of a run.
func (c *Client) Subscribe(ctx context.Context, queue string, handler Handler, options Options) error {
	s, err := c.newSubscription(queue, handler, options)
	if err != nil {
		return err
	}
	if err := c.enter(); err != nil {
		return err
	}
	defer c.work.Done()
	life, end := context.WithCancel(ctx)
	defer end()
	defer context.AfterFunc(c.life, end)()
	var failure error
	var failing sync.Once
	s.life, s.stop = life, func(err error) {
		failing.Do(func() { failure = err })
		end()
	}

	var read []*server
	for life.Err() == nil {
		servers, changed := c.watchServers()
		for _, server := range servers {
			if !slices.Contains(read, server) {
				s.work.Go(func() { s.keepConsuming(server) })
			}
		}
		read = servers
		select {
		case <-changed:
		case <-life.Done():
		}
	}
	s.work.Wait()
	return failure
}

type subscription struct {
	client  *Client
	queue   Queue
	handler Handler
	options Options
	// store is nil if the queue has none.
	store *store
	log   *slog.Logger
	// slots has a token for each copy that is being worked on.
	slots chan struct{}
	life  context.Context
	stop  func(error)
	work  sync.WaitGroup

	mu sync.Mutex
	// refusals is nil once any server has been read from.
	refusals map[*server]refusals
}

type refusals struct {
	count int
	last  error
}

func (c *Client) newSubscription(queue string, handler Handler, options Options) (*subscription, error) {
	options, err := options.resolve()
	i := slices.IndexFunc(c.cfg.Queues, func(q Queue) bool { return q.Name == queue })
	switch {
	case err != nil:
		return nil, err
	case i < 0:
		return nil, fmt.Errorf("queue %q is unknown: add it to Config.Queues", queue)
	case handler == nil:
		return nil, errors.New("the handler is nil: give one")
	case options.Attempts > 1 && c.cfg.Queues[i].Store == "":
		return nil, fmt.Errorf("queue %q has no store to count attempts in: set Config.Store", queue)
	}
	return &subscription{
		client: c, queue: c.cfg.Queues[i], handler: handler, options: options, store: c.stores[c.cfg.Queues[i].Store],
		log: c.cfg.Log.With("queue", queue), slots: make(chan struct{}, options.Concurrency), refusals: make(map[*server]refusals),
	}, nil
}

// keepConsuming reads from a server for as long as both it and the subscription last.
func (s *subscription) keepConsuming(from *server) {
	ctx, cancel := context.WithCancel(s.life)
	defer cancel()
	defer context.AfterFunc(from.life, cancel)()
	longest := s.client.cfg.Reconnect
	for pause := firstRedial; ; pause = 2 * min(pause, longest) {
		began := time.Now()
		err := s.consume(ctx, from)
		if ctx.Err() != nil {
			return
		}
		s.log.Warn("a subscriber cannot read from a server", "server", from.name, "error", err)
		if time.Since(began) > longest {
			pause = firstRedial
		}
		if !sleep(ctx, min(pause, longest)) {
			return
		}
	}
}

func (s *subscription) consume(ctx context.Context, from *server) error {
	var channel *amqp.Channel
	var deliveries <-chan amqp.Delivery
	closes := make(chan *amqp.Error, 1)
	conn, err := connect(ctx, from.url, from.cfg, func(opened *amqp.Channel) (err error) {
		channel = opened
		channel.NotifyClose(closes)
		if err := declareQueues(channel, s.queue); err != nil {
			return err
		}
		if err := channel.Qos(s.options.Prefetch, 0, false); err != nil {
			return err
		}
		deliveries, err = channel.Consume(s.queue.Name, "", false, false, false, false, nil)
		return err
	})
	s.noteConnect(from, err)
	if err != nil {
		return err
	}
	s.log.Info("a subscriber reads from a server", "server", from.name)

	reading, stopReading := context.WithCancelCause(ctx)
	var inHand sync.WaitGroup
	acks := &recentAcks{most: s.options.Prefetch + uncommittedAcks}
	s.work.Go(func() {
		if cause := <-closes; cause != nil {
			stopReading(cause)
			acks.assumeLost(s.life) // now, since a handler in hand may outlast their records
		}
	})
	for raw, ok := s.next(reading, deliveries); ok; raw, ok = s.next(reading, deliveries) {
		inHand.Go((&delivery{subscription: s, raw: raw, channel: channel, acks: acks, reading: reading}).handle)
	}
	stopReading(errors.New("the server has ended the subscription"))
	s.work.Go(func() {
		inHand.Wait()
		if broken := channel.IsClosed(); !conn.close() || broken {
			acks.assumeLost(s.life)
		}
	})
	return context.Cause(reading)
}

// next takes the slot as well, so that messages are begun in the order of their queue.
func (s *subscription) next(ctx context.Context, deliveries <-chan amqp.Delivery) (amqp.Delivery, bool) {
	select {
	case raw, ok := <-deliveries:
		return raw, ok && s.takeSlot(ctx)
	case <-ctx.Done():
		return amqp.Delivery{}, false
	}
}

func (s *subscription) takeSlot(ctx context.Context) bool {
	select {
	case s.slots <- struct{}{}:
		if ctx.Err() == nil {
			return true
		}
		<-s.slots
	case <-ctx.Done():
	}
	return false
}

// noteConnect ends a subscription that every server has refused from the start.
func (s *subscription) noteConnect(to *server, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.refusals = nil
	}
	refusal, _ := errors.AsType[*amqp.Error](err)
	if s.refusals == nil || refusal == nil || (refusal.Code != amqp.AccessRefused && refusal.Code != amqp.PreconditionFailed) {
		delete(s.refusals, to)
		return
	}
	s.refusals[to] = refusals{s.refusals[to].count + 1, fmt.Errorf("%s: %w", to.name, err)}
	servers, _ := s.client.watchServers()
	var all []error
	for _, server := range servers {
		if s.refusals[server].count < firmRefusals {
			return
		}
		all = append(all, s.refusals[server].last)
	}
	s.stop(fmt.Errorf("every server refuses the subscription: %w", errors.Join(all...)))
}
