package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

const namesOfEachKind = 6

// definer declares and deletes queues and exchanges, and remembers what it was answered.
type definer struct {
	c    *campaign
	dice *rand.Rand
	// exists lacks a thing whose last change had no answer.
	exists map[thing]bool
	stop   func()
}

type thing struct {
	name     string
	exchange bool
}

func (c *campaign) startDefining() *definer {
	d := &definer{c: c, dice: rand.New(rand.NewPCG(c.dice.Uint64(), 0)), exists: make(map[thing]bool)}
	d.stop = c.keepAt(d.churn)
	return d
}

func things() (all []thing) {
	for i := range namesOfEachKind {
		all = append(all, thing{fmt.Sprint("home.churn", i), false}, thing{fmt.Sprint("churn", i), true})
	}
	return append(all, thing{"mirrored.churn", false})
}

func (d *definer) churn(ch *amqp.Channel) error {
	for ; ; time.Sleep(100 * time.Millisecond) {
		it := pick(d.dice, things())
		existed, known := d.exists[it]
		if known {
			// A change that a failover had undone would be hidden by the next.
			if err := d.compare(ch, it); err != nil {
				return err
			}
		}
		delete(d.exists, it)
		if err := it.set(ch, !existed); err != nil {
			return err
		}
		d.exists[it] = !existed
	}
}

// compare passes over what should be missing, since to ask for that ends the channel.
func (d *definer) compare(ch *amqp.Channel, it thing) error {
	if !d.exists[it] || it.name == "mirrored.churn" { // which may have no master
		return nil
	}
	found, err := it.lookUp(ch)
	if err == nil && !found {
		d.c.t.Errorf("%+v was declared, and is gone", it)
		delete(d.exists, it)
	}
	return err
}

func (it thing) set(ch *amqp.Channel, exists bool) (err error) {
	switch {
	case it.exchange && exists:
		err = ch.ExchangeDeclare(it.name, "topic", true, false, false, false, nil)
	case it.exchange:
		err = ch.ExchangeDelete(it.name, false, false)
	case exists:
		_, err = ch.QueueDeclare(it.name, true, false, false, false, nil)
	default:
		_, err = ch.QueueDelete(it.name, false, false, false)
	}
	return err
}

func (it thing) lookUp(ch *amqp.Channel) (found bool, err error) {
	if it.exchange {
		err = ch.ExchangeDeclarePassive(it.name, "topic", true, false, false, false, nil)
	} else {
		_, err = ch.QueueDeclarePassive(it.name, true, false, false, false, nil)
	}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound {
		return false, nil
	}
	return err == nil, err
}

// check asks every node that serves clients, and then deletes all.
func (d *definer) check() {
	doors := []netip.Addr{vip}
	if d.c.mode == admin.ActiveActive {
		for _, node := range d.c.dataNodes() {
			doors = append(doors, node.IPv4)
		}
	}
	for _, it := range things() {
		for _, door := range doors {
			var found bool
			d.c.eventually("an answer from "+door.String(), func() error {
				return d.c.session(d.c.bounded(), door, func(ch *amqp.Channel) (err error) {
					found, err = it.lookUp(ch)
					return err
				})
			})
			if expected, known := d.exists[it]; known && found != expected {
				d.c.must(fmt.Errorf("%s says that %+v exists: %t", door, it, found))
			}
			d.exists[it] = found
		}
		d.c.insist("the deletion of "+it.name, func(ch *amqp.Channel) error { return it.set(ch, false) })
	}
}
