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
	// maxChannels is how many publishes can wait for one server's confirms. More wait for a channel.
	maxChannels = 256
	// redeclareEvery keeps a stream of unroutable messages from becoming a stream of declarations.
	redeclareEvery = time.Second
)

// publisher is a connection for publishing.
type publisher struct {
	*connection
	queues []Queue
	broken atomic.Bool
	slots  chan struct{}
	idle   chan *confirmChannel
	// exchanges has the names of those that have been declared.
	exchanges sync.Map
	// redeclared is in Unix nanoseconds.
	redeclared atomic.Int64
}

// confirmChannel carries one message at a time, so that a return or a refusal concerns no other.
type confirmChannel struct {
	*amqp.Channel
	returns chan amqp.Return
	closes  chan *amqp.Error
}

func openPublisher(url string, cfg *Config) (*publisher, error) {
	c, err := connect(context.Background(), url, cfg, func(channel *amqp.Channel) error {
		if err := declareQueues(channel, cfg.Queues...); err != nil {
			return err
		}
		return channel.Close()
	})
	if err != nil {
		return nil, err
	}
	channels := min(maxChannels, int(c.Config.ChannelMax))
	return &publisher{connection: c, queues: cfg.Queues, slots: make(chan struct{}, channels), idle: make(chan *confirmChannel, channels)}, nil
}

func (p *publisher) usable() bool { return p != nil && !p.broken.Load() && !p.IsClosed() }

func (p *publisher) abandon() {
	p.broken.Store(true)
	p.closeSocket()
}

func (p *publisher) send(e envelope) error {
	return p.withChannel(func(ch *confirmChannel) error {
		if _, declared := p.exchanges.Load(e.exchange); !declared {
			if err := declareExchange(ch.Channel, e.exchange); err != nil {
				return err
			}
			p.exchanges.Store(e.exchange, true)
		}
		return ch.publish(e)
	})
}

// redeclare declares anew what a failure suggests has been deleted, and reports whether another try may succeed.
func (p *publisher) redeclare(failure error) bool {
	refusal, _ := errors.AsType[*amqp.Error](failure)
	switch {
	case refusal != nil && refusal.Code == amqp.NotFound:
		p.exchanges.Clear()
	case !errors.Is(failure, ErrUnroutable), time.Since(time.Unix(0, p.redeclared.Load())) < redeclareEvery:
		return false
	}
	err := p.withChannel(func(ch *confirmChannel) error { return declareQueues(ch.Channel, p.queues...) })
	p.redeclared.Store(time.Now().UnixNano())
	return err == nil
}

// withChannel abandons the connection if the work is not done within the time-out, or fails for want of it.
func (p *publisher) withChannel(work func(*confirmChannel) error) error {
	watchdog := time.AfterFunc(p.timeout, p.abandon)
	p.slots <- struct{}{}
	defer func() { <-p.slots }()
	ch, err := p.takeChannel()
	if err == nil {
		err = work(ch)
		if !ch.IsClosed() {
			p.idle <- ch
		}
	}
	if !watchdog.Stop() && err != nil {
		p.abandon()
		return errTimeout
	}
	if err != nil && !isRefusal(err) { // amqp091-go may not have noticed yet
		p.abandon()
	}
	return err
}

// isRefusal tells a server's no from a failure of the connection.
func isRefusal(err error) bool {
	exception, _ := errors.AsType[*amqp.Error](err)
	return errors.Is(err, ErrUnroutable) || errors.Is(err, errNacked) || (exception != nil && exception.Server && exception.Recover)
}

func (p *publisher) takeChannel() (*confirmChannel, error) {
	select {
	case ch := <-p.idle:
		return ch, nil
	default:
	}
	channel, err := p.Channel()
	if err != nil {
		return nil, err
	}
	return &confirmChannel{channel, channel.NotifyReturn(make(chan amqp.Return, 1)), channel.NotifyClose(make(chan *amqp.Error, 1))}, channel.Confirm(false)
}

func (ch *confirmChannel) publish(e envelope) error {
	confirmation, err := ch.PublishWithDeferredConfirm(e.exchange, e.key, true, false, e.Publishing)
	if err != nil {
		return err
	}
	confirmed := confirmation.Wait()
	select {
	case _, returned := <-ch.returns: // it comes before its confirm
		if returned {
			return ErrUnroutable
		}
	default:
	}
	switch {
	case confirmed:
		return nil
	case !ch.IsClosed():
		return errNacked
	}
	if cause := <-ch.closes; cause != nil {
		return cause
	}
	return amqp.ErrClosed
}
