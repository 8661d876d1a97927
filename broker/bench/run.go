package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/broker/internal/client"
)

type run struct {
	Options
	topology
	id    uint64
	began time.Time

	publishers []*publisher
	consumers  []*consumer
	// These count down from Messages.
	unsent, unsettled, unreceived atomic.Int64
	// end stops the load, with errDone if it is complete.
	end context.CancelCauseFunc
}

var errDone = errors.New("the run is complete")

// Run declares the queues, applies the load, and reports on it. If ctx ends
// meanwhile, it reports on what it has measured so far.
func Run(ctx context.Context, o Options) (report Report, err error) {
	if err := o.check(); err != nil {
		return report, err
	}
	r := &run{Options: o, topology: o.topology(), id: rand.Uint64()}
	if r.temporary {
		defer func() {
			// With the run's own error, there is seldom anything to remove or anyone to ask.
			if left := r.administer(context.WithoutCancel(ctx), 0, r.remove); left != nil && err == nil {
				err = fmt.Errorf("the queues named %s are left behind: %w", r.queues[0], left)
			}
		}()
	}
	for node := range r.URLs {
		if err := r.administer(ctx, node, func(c *client.Conn) error { return r.declare(c, node) }); err != nil {
			return report, err
		}
	}

	sockets, closeSockets := context.WithCancel(context.WithoutCancel(ctx))
	defer closeSockets()
	stopWatching := context.AfterFunc(ctx, closeSockets)
	if err := r.connectAll(sockets); err != nil {
		return report, err
	}
	stopWatching()
	return r.load(ctx)
}

func (r *run) connectAll(ctx context.Context) error {
	for number := range r.Publishers {
		p, err := r.newPublisher(ctx, number)
		if err != nil {
			return err
		}
		r.publishers = append(r.publishers, p)
	}
	for number := range r.Consumers {
		c, err := r.newConsumer(ctx, number)
		if err != nil {
			return err
		}
		r.consumers = append(r.consumers, c)
	}
	return nil
}

// attach connects the publisher or consumer of that number, and returns the queues that it is to use.
func (r *run) attach(ctx context.Context, number int) (*client.Conn, []string, error) {
	queues := r.queues
	if r.Dedicated {
		number %= len(queues)
		queues = queues[number : number+1]
	}
	c, err := r.connect(ctx, number)
	return c, queues, err
}

func (r *run) now() time.Duration { return time.Since(r.began) }

// settled counts down one of the counts that end a run.
func (r *run) settled(left *atomic.Int64, count int) {
	if left.Add(int64(-count)); r.Messages > 0 && r.unsettled.Load() <= 0 && r.unreceived.Load() <= 0 {
		r.end(errDone)
	}
}

func (r *run) load(ctx context.Context) (Report, error) {
	r.unsent.Store(r.Messages)
	r.unsettled.Store(r.Messages * int64(min(r.Publishers, 1)))
	r.unreceived.Store(r.Messages * int64(min(r.Consumers, 1)))
	if r.Fanout {
		r.unreceived.Store(r.unreceived.Load() * int64(len(r.queues)))
	}
	life, end := context.WithCancelCause(ctx)
	defer end(nil)
	r.end, r.began = end, time.Now()

	var clients sync.WaitGroup
	for _, c := range r.consumers {
		clients.Go(func() { end(c.consume()) })
	}
	for _, p := range r.publishers {
		clients.Go(func() { end(p.collect()) })
		clients.Go(func() {
			if err := p.publish(life); err != nil {
				end(err)
			}
		})
	}
	measured := r.measure(life)
	end(errDone)

	for _, p := range r.publishers {
		_ = p.Socket.SetDeadline(time.Now())
	}
	for _, c := range r.consumers {
		_ = c.Socket.SetReadDeadline(time.Now())
	}
	clients.Wait()
	if err := context.Cause(life); !errors.Is(err, errDone) && ctx.Err() == nil {
		return measured.report(), err
	}
	var err error
	for _, c := range r.consumers {
		err = cmp.Or(err, c.finish())
	}
	return measured.report(), err
}

// measure returns when the time is up, or the load has ended.
func (r *run) measure(life context.Context) (measured interval) {
	until := time.Duration(math.MaxInt64)
	if r.Duration > 0 {
		until = r.Warmup + r.Duration
	}
	for last := time.Duration(0); last < until && life.Err() == nil; {
		next := min(until, last.Truncate(time.Second)+time.Second)
		if last < r.Warmup {
			next = min(next, r.Warmup)
		}
		select {
		case <-time.After(next - r.now()):
		case <-life.Done():
		}
		lap := interval{length: r.now() - last}
		for _, p := range r.publishers {
			lap.confirms.add(p.take())
		}
		for _, c := range r.consumers {
			lap.deliveries.add(c.take())
		}
		if last >= r.Warmup {
			measured.add(lap)
		}
		if last += lap.length; r.Progress != nil && life.Err() == nil {
			r.Progress(lap.report())
		}
	}
	return measured
}
