package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/warrenmq/warren/broker/internal/client"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	queuesAtOnce = 4
	// roundPause is between two refreshes of all the queues.
	roundPause = time.Second
	// followTurn keeps a deep queue from holding the others up.
	followTurn = 10 * time.Second
	// stopGrace is how long the batches under way get to finish after an interruption.
	stopGrace = 10 * time.Second
)

// DrainOptions say where messages go, and for how long.
type DrainOptions struct {
	// Nodes are Warren's AMQP ports, with no login. Dial may be nil.
	Nodes []amqp.URI
	Dial  func(ctx context.Context, network, address string) (net.Conn, error)

	// Follow goes on until the context ends. Without it, each queue is drained of the messages that it had at first.
	Follow               bool
	DespiteDeliveryLimit bool
	// Timeout is how long a broker may be silent and, without Follow, how long failures are retried.
	// The default is a minute.
	Timeout time.Duration

	// Progress and Notice are called one at a time. Either may be nil.
	Progress func(moved, total int64)
	Notice   func(text string)
}

func (o DrainOptions) resolve() (DrainOptions, error) {
	if len(o.Nodes) == 0 {
		return o, errors.New("DrainOptions.Nodes is empty: give at least one of Warren's AMQP ports")
	}
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	if o.Progress == nil {
		o.Progress = func(int64, int64) {}
	}
	if o.Notice == nil {
		o.Notice = func(string) {}
	}
	return o, nil
}

// Outcome is what has become of a queue.
type Outcome struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
	Moved int64  `json:"moved"`
	// LeftOnRabbitMQ counts RabbitMQ's messages, and OnWarren Warren's. Each is nil if it is not known.
	LeftOnRabbitMQ *int64 `json:"left_on_rabbitmq"`
	OnWarren       *int64 `json:"on_warren"`
	// Reason says why it is not drained. Failed is set if that is an error, and not a choice.
	Reason string `json:"reason,omitempty"`
	Failed bool   `json:"failed"`
}

// Done reports whether RabbitMQ is known to have nothing more for it.
func (o Outcome) Done() bool {
	return o.Reason == "" && o.LeftOnRabbitMQ != nil && *o.LeftOnRabbitMQ == 0
}

// job is a queue's part in a drain.
type job struct {
	Outcome
	// quota is how many messages are yet to be moved. counted is set once RabbitMQ has said.
	quota   int64
	counted bool
	// givenUp is set once another try would do no good, or do harm.
	givenUp bool
	// skipped is set if this round has found a reason to leave it.
	skipped bool
	// lingers is set while a quorum queue may still be taking back a batch of ours.
	lingers bool
}

type drain struct {
	DrainOptions
	*Migration
	login    *login
	lastNode atomic.Int32

	mu           sync.Mutex // guards the jobs' fields while queues move, and the callbacks
	jobs         map[queueName]*job
	moved, total int64
	lastNotice   string
}

// Drain returns the outcomes so far even with an error. An interruption is none.
func (m *Migration) Drain(ctx context.Context, options DrainOptions) (_ []Outcome, err error) {
	if options, err = options.resolve(); err != nil {
		return nil, err
	}
	if m.noPort != nil {
		return nil, m.noPort
	}
	if _, err := m.sourceQueues(ctx); err != nil {
		return nil, err
	}
	d := &drain{DrainOptions: options, Migration: m, jobs: map[queueName]*job{}}
	lasting := context.WithoutCancel(ctx)
	if d.login, err = newLogin(lasting, m.config.Warren, fmt.Sprintf("%q %q %q", m.overview.Cluster, m.config.Vhost, m.config.Queues)); err != nil {
		return nil, err
	}
	err = d.rounds(ctx)
	removal := d.login.remove(lasting)
	_, uncounted := d.refresh(lasting)
	var outcomes []Outcome
	for _, name := range slices.SortedFunc(maps.Keys(d.jobs), queueName.compare) {
		outcomes = append(outcomes, d.jobs[name].Outcome)
	}
	return outcomes, cmp.Or(err, uncounted, removal)
}

func (d *drain) rounds(ctx context.Context) error {
	for lastProgress := time.Now(); ; {
		before := d.moved
		due, err := d.refresh(ctx)
		if err == nil {
			err = d.moveAll(ctx, due)
		}
		if d.moved > before {
			lastProgress = time.Now()
		}
		_, isFatal := errors.AsType[fatalError](err)
		switch {
		case isFatal:
			return err
		case ctx.Err() != nil, !d.Follow && err == nil && !d.hasWork():
			return nil //nolint:nilerr // an interruption is how a run may end
		case !d.Follow && time.Since(lastProgress) > d.Timeout:
			return err
		case err != nil:
			d.notice("Trying again: " + err.Error())
		case d.Follow && d.moved > before && d.hasWork():
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(roundPause):
		}
	}
}

func (d *drain) hasWork() bool {
	for _, j := range d.jobs {
		if !j.givenUp && !j.skipped && (j.quota > 0 || !j.counted) {
			return true
		}
	}
	return false
}

func (d *drain) notice(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if text != d.lastNotice {
		d.lastNotice = text
		d.Notice(text)
	}
}

func (d *drain) moveAll(ctx context.Context, due []queue) error {
	d.total = d.moved
	for _, q := range due {
		if err := d.login.admit(ctx, q.Vhost); err != nil {
			return err
		}
		d.total += d.jobs[q.queueName].quota
	}
	d.Progress(d.moved, d.total)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(queuesAtOnce)
	for _, q := range due {
		group.Go(func() error { return d.move(ctx, q, d.jobs[q.queueName]) })
	}
	return group.Wait()
}

// move returns only a fatal error. The job keeps any other.
func (d *drain) move(ctx context.Context, q queue, j *job) error {
	t := &transfer{queue: q, onBlocked: func(reason string) { d.notice("Waiting, since Warren blocks publishers: " + reason) }}
	t.onMoved = func(messages int64) {
		d.mu.Lock()
		defer d.mu.Unlock()
		j.Moved, j.quota, d.moved = j.Moved+messages, j.quota-messages, d.moved+messages
		d.Progress(d.moved, max(d.moved, d.total))
	}
	whole, err := d.transfer(ctx, t, uint64(j.quota))
	if _, isFatal := errors.AsType[fatalError](err); isFatal {
		return err
	}
	failure, _ := errors.AsType[brokerError](err)
	putBack := t.halfway || t.fetched > t.settled
	switch j.lingers = putBack && q.settings.Quorum; {
	case err == nil:
		if j.Reason, j.Failed = "", false; whole {
			j.quota = 0
		}
	case errors.Is(err, errConsumers):
		j.skip(err.Error())
	case ctx.Err() != nil && !putBack:
	default:
		// A message that is too large stays so, and each try would count against a delivery limit.
		hopeless := failure.warren && closedWith(err, wire.PreconditionFailed, wire.FrameError) || putBack && d.limitsDeliveries(q)
		denied := errors.Is(err, errRefused) || closedWith(err, wire.AccessRefused)
		j.givenUp = hopeless || denied && !d.Follow
		if j.Failed = true; j.Reason != err.Error() {
			j.Reason = err.Error()
			d.notice(fmt.Sprintf("%v: %v", q.item(), err))
		}
	}
	return nil
}

func (j *job) skip(reason string) { j.Reason, j.Failed, j.skipped = reason, false, true }

// transfer reports whether it has ended by itself.
func (d *drain) transfer(ctx context.Context, t *transfer, goal uint64) (whole bool, err error) {
	if t.to, err = d.connectWarren(ctx, t.queue.Vhost); err != nil {
		return false, err
	}
	defer t.to.Socket.Close()
	if t.from, err = d.connectSource(ctx, t.queue.Vhost); err != nil {
		hangUp(t.to)
		return false, err
	}
	defer cutOffAfterGrace(ctx, t.from, t.to)()
	defer hangUp(t.from)
	if d.Follow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, followTurn)
		defer cancel()
	}
	if err = t.run(ctx, goal); err == nil || errors.Is(err, errRefused) || errors.Is(err, errConsumers) {
		hangUp(t.to)
	}
	if err == nil && t.queue.settings.Quorum { // lest the next refresh take the last batch's consumer for an application's
		_, err = t.ready()
	}
	return ctx.Err() == nil, err
}

func cutOffAfterGrace(ctx context.Context, connections ...*client.Conn) (stop func()) {
	over := make(chan struct{})
	release := context.AfterFunc(ctx, func() {
		select {
		case <-over:
		case <-time.After(stopGrace):
			for _, c := range connections {
				_ = c.Socket.Close()
			}
		}
	})
	return func() { release(); close(over) }
}
