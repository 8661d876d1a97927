package peer

import (
	"context"
	"errors"
	"io"
	"net"
	"net/rpc"
	"net/rpc/jsonrpc"
	"sync"
	"time"
)

const (
	firstRetry   = 2 * time.Millisecond
	longestRetry = 250 * time.Millisecond
)

// Pause waits before a try, and not at all before the first. It reports whether ctx has lasted.
func Pause(ctx context.Context, try int) bool {
	if try > 0 {
		select {
		case <-time.After(min(firstRetry<<min(try-1, 16), longestRetry)):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Serve answers calls to the methods of service, as net/rpc does, until conn ends. It then calls ended, and waits for the methods.
func Serve(conn net.Conn, service any, ended func()) {
	server := rpc.NewServer()
	if err := server.RegisterName(serviceName, service); err != nil {
		panic(err)
	}
	server.ServeCodec(jsonrpc.NewServerCodec(watched{conn, ended}))
}

const serviceName = "Warren"

// watched tells of a failed read.
type watched struct {
	io.ReadWriteCloser
	ended func()
}

func (w watched) Read(p []byte) (int, error) {
	n, err := w.ReadWriteCloser.Read(p)
	if err != nil {
		w.ended()
	}
	return n, err
}

// Ask makes one call, on a stream of its own.
func Ask[Reply any](ctx context.Context, d Dialer, g Greeting, method string, args any) (reply Reply, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := d.Open(ctx, g)
	if err == nil {
		err = jsonrpc.NewClient(conn).Call(serviceName+"."+method, args, &reply)
	}
	return reply, err
}

// Caller keeps a node's stream to home's primary, wherever that is.
type Caller struct {
	Dial     Dialer
	Greeting Greeting

	mu      sync.Mutex
	to      Site
	client  *rpc.Client
	hangUp  context.CancelFunc
	changed chan struct{}
}

// Aim says where home's primary is.
func (c *Caller) Aim(at Site) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at != c.to && c.hangUp != nil {
		c.hangUp()
	}
	c.to = at
}

// Run keeps the stream open until ctx ends.
func (c *Caller) Run(ctx context.Context) {
	for try := 0; ctx.Err() == nil; try++ {
		line, hangUp := context.WithCancel(ctx)
		c.mu.Lock()
		g := c.Greeting
		g.To, c.hangUp = c.to, hangUp
		c.mu.Unlock()
		if began := time.Now(); !Pause(line, try) || c.keep(line, g) || time.Since(began) > 2*longestRetry {
			try = -1
		}
		hangUp()
	}
}

// keep returns when the stream has ended, and reports whether this side ended it.
func (c *Caller) keep(ctx context.Context, g Greeting) (hungUp bool) {
	if g.To.Vacant() {
		<-ctx.Done()
		return true
	}
	open, ended := context.WithCancel(ctx)
	defer ended()
	if conn, err := c.Dial.Open(open, g); err == nil {
		c.set(jsonrpc.NewClient(watched{conn, ended}))
		<-open.Done()
		c.set(nil)
	}
	return ctx.Err() != nil
}

func (c *Caller) set(client *rpc.Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client = client; c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

func (c *Caller) current() (*rpc.Client, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.client, c.changed
}

// Call repeats a call until a primary has answered it, or ctx ends. So each must be safe to repeat.
func Call[Reply any](ctx context.Context, c *Caller, method string, args any) (none Reply, err error) {
	for ctx.Err() == nil {
		client, changed := c.current()
		var again <-chan time.Time
		if client != nil {
			reply, outcome := new(Reply), make(chan error, 1)
			go func() { outcome <- client.Call(serviceName+"."+method, args, reply) }()
			select {
			case err = <-outcome:
			case <-ctx.Done():
				continue
			}
			if err == nil {
				return *reply, nil
			} else if _, answered := errors.AsType[rpc.ServerError](err); answered {
				again = time.After(longestRetry)
			}
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
		}
	}
	return none, context.Cause(ctx)
}
