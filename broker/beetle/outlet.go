package beetle

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// maxLanes is how many publishes can wait for one server's confirms. More wait for a lane.
	maxLanes = 256
	// redeclareEvery keeps a stream of unroutable messages from becoming a stream of declarations.
	redeclareEvery = time.Second
)

// outlet is a connection for publishing.
type outlet struct {
	*connection
	queues []Queue
	broken atomic.Bool
	places chan struct{}
	idle   chan *lane
	// exchanges has the names of those that have been declared.
	exchanges sync.Map
	// redeclared is in Unix nanoseconds.
	redeclared atomic.Int64
}

// lane is a channel that carries one message at a time, so that a return or a refusal concerns no other.
type lane struct {
	*amqp.Channel
	returns chan amqp.Return
	closes  chan *amqp.Error
}

func openOutlet(url string, cfg *Config) (*outlet, error) {
	c, err := connect(context.Background(), url, cfg, func(channel *amqp.Channel) error {
		if err := declareQueues(channel, cfg.Queues...); err != nil {
			return err
		}
		return channel.Close()
	})
	if err != nil {
		return nil, err
	}
	lanes := min(maxLanes, int(c.Config.ChannelMax))
	return &outlet{connection: c, queues: cfg.Queues, places: make(chan struct{}, lanes), idle: make(chan *lane, lanes)}, nil
}

func (o *outlet) usable() bool { return o != nil && !o.broken.Load() && !o.IsClosed() }

func (o *outlet) abandon() {
	o.broken.Store(true)
	o.sever()
}

func (o *outlet) send(e envelope) error {
	return o.onLane(func(l *lane) error {
		if _, declared := o.exchanges.Load(e.exchange); !declared {
			if err := declareExchange(l.Channel, e.exchange); err != nil {
				return err
			}
			o.exchanges.Store(e.exchange, true)
		}
		return l.publish(e)
	})
}

// mend declares anew what a failure suggests has been deleted, and reports whether another try may succeed.
func (o *outlet) mend(failure error) bool {
	refusal, _ := errors.AsType[*amqp.Error](failure)
	switch {
	case refusal != nil && refusal.Code == amqp.NotFound:
		o.exchanges.Clear()
	case !errors.Is(failure, ErrUnroutable), time.Since(time.Unix(0, o.redeclared.Load())) < redeclareEvery:
		return false
	}
	err := o.onLane(func(l *lane) error { return declareQueues(l.Channel, o.queues...) })
	o.redeclared.Store(time.Now().UnixNano())
	return err == nil
}

// onLane abandons the connection if the work is not done within the time-out, or fails for want of it.
func (o *outlet) onLane(work func(*lane) error) error {
	watchdog := time.AfterFunc(o.timeout, o.abandon)
	o.places <- struct{}{}
	defer func() { <-o.places }()
	l, err := o.takeLane()
	if err == nil {
		err = work(l)
		if !l.IsClosed() {
			o.idle <- l
		}
	}
	if !watchdog.Stop() && err != nil {
		o.abandon()
		return errSilent
	}
	if err != nil && !isRefusal(err) { // amqp091-go may not have noticed yet
		o.abandon()
	}
	return err
}

// isRefusal tells a server's no from a failure of the connection.
func isRefusal(err error) bool {
	exception, _ := errors.AsType[*amqp.Error](err)
	return errors.Is(err, ErrUnroutable) || errors.Is(err, errNacked) || (exception != nil && exception.Server && exception.Recover)
}

func (o *outlet) takeLane() (*lane, error) {
	select {
	case l := <-o.idle:
		return l, nil
	default:
	}
	channel, err := o.Channel()
	if err != nil {
		return nil, err
	}
	return &lane{channel, channel.NotifyReturn(make(chan amqp.Return, 1)), channel.NotifyClose(make(chan *amqp.Error, 1))}, channel.Confirm(false)
}

func (l *lane) publish(e envelope) error {
	confirmation, err := l.PublishWithDeferredConfirm(e.exchange, e.key, true, false, e.Publishing)
	if err != nil {
		return err
	}
	confirmed := confirmation.Wait()
	select {
	case _, returned := <-l.returns: // it comes before its confirm
		if returned {
			return ErrUnroutable
		}
	default:
	}
	switch {
	case confirmed:
		return nil
	case !l.IsClosed():
		return errNacked
	}
	if cause := <-l.closes; cause != nil {
		return cause
	}
	return amqp.ErrClosed
}
