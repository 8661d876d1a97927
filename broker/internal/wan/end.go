package wan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

type role int

const (
	source role = iota
	destination
)

func (r role) String() string { return [...]string{"source", "destination"}[r] }

// end is the connection to one of a link's two brokers.
type end struct {
	*amqp.Connection
	role    role
	address address
	// intake is nil at a destination.
	intake *intake
}

// connect tries each address once, from a random one on.
func (a *attempt) connect(as role, all addresses) (*end, error) {
	var failures []string
	for i, first := 0, rand.N(len(all)); i < len(all) && a.ctx.Err() == nil; i++ {
		e := &end{role: as, address: all[(first+i)%len(all)]}
		err := a.open(e)
		if err == nil {
			a.ends = append(a.ends, e)
			a.noteAddress(as, e.address)
			return e, nil
		}
		failures = append(failures, e.wrap(err).Error())
	}
	return nil, cmp.Or(a.ctx.Err(), errors.New(strings.Join(failures, "; ")))
}

func (a *attempt) open(e *end) error {
	ctx, cancel := context.WithTimeout(a.ctx, e.address.connectTimeout)
	defer cancel()
	raw, stream, err := a.dial(ctx, e.address)
	if err != nil {
		return err
	}
	life, hangUp := context.WithCancel(a.sockets)
	a.tasks.Go(func() { <-life.Done(); _ = raw.Close() })
	watched := &watchedStream{Conn: stream, hangUp: hangUp}
	stream = watched
	if e.role == source {
		e.intake = newIntake(life, stream)
		stream = e.intake
	}
	keep := context.AfterFunc(ctx, hangUp)
	e.Connection, err = amqp.Open(stream, amqp.Config{
		SASL: []amqp.Authentication{e.address.login()}, Vhost: e.address.vhost, Heartbeat: e.address.heartbeat, FrameSize: frameBytes, Locale: "en_US",
		Properties: amqp.Table{"product": "Warren", "connection_name": a.connectionName()},
	})
	if !keep() {
		err = fmt.Errorf("no AMQP handshake within %v", e.address.connectTimeout)
	}
	if err != nil {
		hangUp()
		return err
	}
	watched.expectEvery(e.Config.Heartbeat)
	return nil
}

// frameBytes is the most that a frame has, unless the broker allows less.
const frameBytes = 128 << 10

func (a address) login() amqp.Authentication {
	switch {
	case a.local():
		return &amqp.PlainAuth{}
	case a.mechanism == "external":
		return &amqp.ExternalAuth{}
	case a.mechanism == "amqplain":
		return &amqp.AMQPlainAuth{Username: a.user, Password: a.password}
	}
	return &amqp.PlainAuth{Username: a.user, Password: a.password}
}

func (p *plan) connectionName() string {
	if p.kind == shovelLink {
		return "Shovel " + p.name
	}
	return fmt.Sprintf("Federation link (upstream: %s, %s: %s)", p.upstream, p.kind, p.name)
}

// wrap says at which end an error arose.
func (e *end) wrap(err error) error {
	if refusal, is := errors.AsType[*amqp.Error](err); is && !isConsequence(err) {
		if err = errors.New(refusal.Reason); refusal.Code == amqp.FrameError && !refusal.Server {
			err = fmt.Errorf("the connection has failed: %s", refusal.Reason)
		}
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v %v: %w", e.role, e.address, err)
}

// channel opens one whose end is the attempt's.
func (a *attempt) channel(e *end) (*amqp.Channel, error) {
	ch, err := e.Channel()
	if err != nil {
		return nil, e.wrap(err)
	}
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	a.tasks.Go(func() {
		if why := <-closed; why != nil {
			a.fail(e.wrap(why))
		}
		a.windUp()
	})
	return ch, nil
}

// clusterName is what the broker calls its cluster.
func (e *end) clusterName() string {
	named, _ := e.Properties["cluster_name"].(string)
	return named
}

func (e *end) isWarren() bool { return e.Properties[IdentityProperty] != nil }

// close returns nil once the broker has dealt with all that it was sent.
func (e *end) close() error {
	if e.intake != nil {
		e.intake.liftLimit()
	}
	return e.wrap(e.CloseDeadline(time.Now().Add(closeGrace)))
}
