package ledger

import (
	"context"
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"
)

const maxConnectionsKept = 1024

type publisher struct {
	*Run
	issuing context.Context
	pace    *rate.Limiter
	body    []byte
}

type inFlight struct {
	number  uint64
	outcome *amqp.DeferredConfirmation
}

func newPublisher(issuing context.Context, r *Run) *publisher {
	pace := rate.NewLimiter(rate.Inf, 0)
	if perSecond := r.options.Rate; perSecond > 0 {
		// Bursts of 10 ms make up for sleeps that run over.
		pace = rate.NewLimiter(rate.Limit(perSecond), max(1, perSecond/100))
	}
	return &publisher{Run: r, issuing: issuing, pace: pace, body: make([]byte, r.options.BodyBytes)}
}

// serve publishes until issuing has ended and all is confirmed, or the link fails.
//
// The window is a fixed number of slots that go round. A slot holds the number
// of a message to send again, or newMessage.
func (p *publisher) serve(l *link) error {
	closed := l.NotifyClose(make(chan *amqp.Error, 1))
	if _, err := p.declareQueue(l); err != nil {
		return err
	}
	if err := l.Confirm(false); err != nil {
		return err
	}

	slots := make(chan uint64, p.options.Window)
	p.locked(func() {
		for _, number := range p.book.toResend() {
			slots <- number
		}
		p.connections = append(p.connections[max(0, len(p.connections)+1-maxConnectionsKept):], Connection{
			Local: l.socket.LocalAddr().String(), Remote: l.socket.RemoteAddr().String(), Opened: time.Now(),
		})
	})
	for len(slots) < cap(slots) {
		slots <- newMessage
	}

	sent := make(chan inFlight, p.options.Window)
	var collector sync.WaitGroup
	collector.Go(func() { p.collect(l, sent, slots) })
	err := p.send(l, slots, sent, closed)
	if err != nil {
		l.drop()
	}
	close(sent)
	collector.Wait()
	return err
}

func (p *publisher) send(l *link, slots <-chan uint64, sent chan<- inFlight, closed <-chan *amqp.Error) error {
	for retired := 0; retired < p.options.Window; {
		var number uint64
		select {
		case number = <-slots:
		case reason := <-closed:
			if reason == nil {
				return amqp.ErrClosed
			}
			return reason
		}
		if number == newMessage && p.pace.Wait(p.issuing) != nil {
			retired++
			continue
		}

		var s stamp
		var err error
		p.locked(func() { s, err = p.book.publish(number) })
		if err != nil {
			p.end(err)
			return err
		}
		s.write(p.body)
		message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: p.body}
		if p.options.Deduplicate {
			message.Headers = amqp.Table{"x-deduplication-header": fmt.Sprint(s.run, s.number)}
		}
		outcome, err := l.PublishWithDeferredConfirm("", p.options.Queue, false, false, message)
		if err != nil {
			return err
		}
		sent <- inFlight{s.number, outcome}
	}
	return nil
}

// collect has a goroutine of its own, so that a blocked write does not delay the
// time that it records for a confirm.
func (p *publisher) collect(l *link, sent <-chan inFlight, slots chan<- uint64) {
	for message := range sent {
		switch {
		case message.outcome.Wait():
			now := time.Now()
			p.locked(func() {
				p.book.confirm(message.number, now)
				p.connections[len(p.connections)-1].LastConfirm = now
			})
			slots <- newMessage
		case !l.IsClosed(): // amqp091-go itself nacks all that is pending on a closed channel
			p.locked(func() { p.book.nack(message.number) })
			slots <- message.number
		}
	}
}
