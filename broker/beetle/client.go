package beetle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Client publishes and subscribes. Any number of goroutines may share one.
type Client struct {
	cfg    Config
	stores map[string]*store // by URL
	life   context.Context
	end    context.CancelFunc
	// work counts subscriptions and servers. It is added to only under mu, while life lasts.
	work sync.WaitGroup

	mu sync.Mutex
	// servers ends with those that are draining. It is replaced, never changed.
	servers     []*server
	publishable int
	// changed is closed and replaced along with servers.
	changed chan struct{}
	// rotation is the place, among the live servers, of the next to publish to.
	rotation int
}

// New checks the settings. It connects to nothing yet, so it succeeds while servers are down.
func New(cfg Config) (*Client, error) {
	cfg, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	c := &Client{cfg: cfg, stores: make(map[string]*store), changed: make(chan struct{})}
	for _, q := range cfg.Queues {
		if q.Store == "" || c.stores[q.Store] != nil {
			continue
		}
		if c.stores[q.Store], err = newStore(q.Store, &c.cfg); err != nil {
			return nil, fmt.Errorf("the store of queue %q: %w", q.Name, err)
		}
	}
	c.life, c.end = context.WithCancel(context.Background())
	if err := c.SetServers(cfg.Servers, cfg.Draining); err != nil {
		c.end()
		return nil, err
	}
	return c, nil
}

// SetServers replaces Config.Servers and Config.Draining, for running subscriptions too.
// What is queued on a server that is left out stays there, so drain it first.
func (c *Client) SetServers(servers, draining []string) error {
	if len(servers) == 0 {
		return errors.New("there are no servers: give at least one URL, such as amqp://user:password@host/")
	}
	urls := slices.Concat(servers, draining)
	names, err := nameServers(urls)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return ErrClosed
	}
	next := make([]*server, len(urls))
	for i, url := range urls {
		if known := slices.IndexFunc(c.servers, func(s *server) bool { return s.url == url }); known >= 0 {
			next[i] = c.servers[known]
			continue
		}
		next[i] = newServer(c.life, url, names[i], &c.cfg)
		c.work.Go(next[i].closeOnceRetired)
	}
	for _, s := range c.servers {
		if !slices.Contains(next, s) {
			s.retire()
		}
	}
	close(c.changed)
	c.servers, c.publishable, c.changed = next, len(servers), make(chan struct{})
	return nil
}

func (c *Client) watchServers() (servers []*server, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.servers, c.changed
}

// enter counts work that Close must wait for.
func (c *Client) enter() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return ErrClosed
	}
	c.work.Add(1)
	return nil
}

// Close ends the subscriptions, waits for their handlers and for publishes that are
// under way, and disconnects. A handler must therefore not call it.
func (c *Client) Close() error {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.work.Wait()
	var err error
	for _, s := range c.stores {
		err = errors.Join(err, s.pool.Close())
	}
	return err
}
