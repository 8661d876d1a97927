// Package etcd runs a node's etcd member as a child process, and keeps the home
// volume's record and the active's lease in the cluster that those members form,
// or in an external one.
package etcd

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

// embeddedPrefix is put before every key in the embedded etcd. The rest of this
// package names keys without it, as in "home/record".
const embeddedPrefix = "/warren/"

// A pace says how long a try has before the next endpoint is asked as well. A
// request that was forwarded to a dead leader hangs for seconds.
type pace func(try int) time.Duration

// urgent is for what clients are waiting on.
func urgent(int) time.Duration { return 100 * time.Millisecond }

// routine backs off, so as not to add to the load of an etcd that is merely slow.
func routine(try int) time.Duration { return 150 * time.Millisecond << min(try, 8) }

// Client reaches etcd through whichever member answers.
type Client struct {
	dialer  grpc.DialOption
	dialled atomic.Pointer[[]*clientv3.Client]
	// process marks the records that this process wrote.
	process string
	// cluster keeps the client from heeding the etcd of another cluster with the same cookie.
	cluster string
	// first stands for the record while none is stored.
	first   replicate.Record
	timeout time.Duration
	// external is nil for the embedded etcd. preferred is the endpoint to ask first.
	external  *external
	preferred atomic.Int64
}

func newClient(charter *gossip.Charter, timeout time.Duration) *Client {
	return &Client{process: rand.Text(), cluster: charter.Etcd(), first: charter.First, timeout: timeout}
}

// Dial does not wait for a connection. The first URL is that of the local member.
// Each request is given up after timeout.
func Dial(charter *gossip.Charter, urls []string, security *tls.Config, timeout time.Duration, dial func(context.Context, string) (net.Conn, error)) (*Client, error) {
	c := newClient(charter, timeout)
	c.dialer = grpc.WithContextDialer(dial)
	return c, c.Redial(urls, security)
}

// Redial replaces the endpoints of the embedded etcd. A request that is under way goes on with the new ones.
func (c *Client) Redial(urls []string, security *tls.Config) error {
	var endpoints []*clientv3.Client
	for _, url := range urls {
		endpoint, err := connect(url, security, c.timeout, c.dialer)
		if err != nil {
			closeAll(endpoints)
			return err
		}
		endpoints = append(endpoints, confine(endpoint, embeddedPrefix))
	}
	old := c.endpoints()
	c.dialled.Store(&endpoints)
	closeAll(old)
	return nil
}

// endpoints has the local member first.
func (c *Client) endpoints() []*clientv3.Client {
	if dialled := c.dialled.Load(); dialled != nil {
		return *dialled
	}
	return nil
}

func connect(url string, security *tls.Config, timeout time.Duration, options ...grpc.DialOption) (*clientv3.Client, error) {
	endpoint, err := clientv3.New(clientv3.Config{
		Endpoints:            []string{url},
		TLS:                  security.Clone(),
		Logger:               zap.NewNop(),
		MaxUnaryRetries:      1,
		DialKeepAliveTime:    10 * time.Second, // gRPC's least
		DialKeepAliveTimeout: timeout,
		DialOptions: append(options, grpc.WithNoProxy(), grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 300 * time.Millisecond},
			MinConnectTimeout: timeout,
		})),
	})
	if err != nil {
		return nil, fmt.Errorf("etcd endpoint %s: %w", url, err)
	}
	return endpoint, nil
}

// add is for a client that is not yet in use.
func (c *Client) add(endpoint *clientv3.Client, prefix string) {
	c.dialled.Store(new(append(c.endpoints(), confine(endpoint, prefix))))
}

func confine(endpoint *clientv3.Client, prefix string) *clientv3.Client {
	endpoint.KV, endpoint.Watcher = namespace.NewKV(endpoint.KV, prefix), namespace.NewWatcher(endpoint.Watcher, prefix)
	return endpoint
}

// Close ends all connections.
func (c *Client) Close() { closeAll(c.endpoints()) }

func closeAll(endpoints []*clientv3.Client) {
	for _, endpoint := range endpoints {
		_ = endpoint.Close()
	}
}

var errNoAnswer = errors.New("etcd does not answer")

// hedge asks one endpoint after another, without giving up on the earlier ones,
// and returns the first answer. The request must be safe to repeat.
func hedge[Answer any](ctx context.Context, c *Client, patience pace, request func(context.Context, *clientv3.Client) (Answer, error)) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	type outcome struct {
		answer Answer
		err    error
		from   int
	}
	outcomes := make(chan outcome)
	next := time.NewTimer(0)
	defer next.Stop()

	failure, first := errNoAnswer, int(c.preferred.Load())
	for try := 0; ; {
		select {
		case <-next.C:
			endpoints := c.endpoints()
			at := (first + try) % len(endpoints)
			next.Reset(patience(try))
			try++
			go func() {
				answer, err := request(ctx, endpoints[at])
				select {
				case outcomes <- outcome{answer, err, at}:
				case <-ctx.Done():
				}
			}()
		case got := <-outcomes:
			if got.err == nil {
				if c.external != nil { // where no member is local
					c.preferred.Store(int64(got.from))
				}
				return got.answer, nil
			}
			if status.Code(got.err) != codes.DeadlineExceeded && ctx.Err() == nil && (isSilence(failure) || !isSilence(got.err)) {
				failure = fmt.Errorf("etcd: %w", got.err)
			}
		case <-ctx.Done():
			var none Answer
			return none, failure
		}
	}
}
