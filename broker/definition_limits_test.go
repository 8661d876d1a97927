package broker_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker"
)

const countLimit = 8

func TestDefinitionsHaveLimitsInEachVirtualHost(t *testing.T) {
	s := startSite(t, broker.Config{}.WithCountLimit(countLimit))
	c := s.client()
	exchange := func(name string) func(client) error {
		return func(c client) error { return c.ExchangeDeclare(name, "direct", true, false, false, false, nil) }
	}
	binding := func(queue, exchange string) func(client) error {
		return func(c client) error { return c.QueueBind(queue, "k", exchange, false, nil) }
	}
	check(errors.Join(exchange("x")(c), exchange("y")(c))) // besides the six that are always there
	for i := range countLimit {
		c.declare(strconv.Itoa(i))
		check(binding(strconv.Itoa(i), []string{"x", "y"}[i%2])(c))
	}
	const refused = "406 PRECONDITION_FAILED - "
	equal(t, "a queue", c.verdict(declaring("q", nil)), refused+"cannot declare queue 'q': queue limit in vhost '/' (8) is reached")
	equal(t, "an exchange", c.verdict(exchange("z")), refused+"cannot declare exchange 'z': exchange limit in vhost '/' (8) is reached")
	equal(t, "a binding", c.verdict(binding("0", "y")), refused+"cannot bind to exchange 'y': binding limit in vhost '/' (8) is reached")
	for _, again := range []func(client) error{declaring("0", nil), exchange("x"), binding("0", "x")} {
		equal(t, "what exists", c.verdict(again), "ok")
	}
	s.enrol("other", "elsewhere", ".*", ".*", ".*")
	equal(t, "in another virtual host", s.logIn("other", "elsewhere").verdict(declaring("q", nil)), "ok")

	must(c.QueueDelete("1", false, false, false))
	check(c.ExchangeDelete("x", false, false))
	check(errors.Join(declaring("q", nil)(c), exchange("z")(c)))
	for _, queue := range []string{"q", "0", "2", "3", "4"} {
		check(binding(queue, "z")(c))
	}
	equal(t, "one more than was freed", strings.HasPrefix(c.verdict(binding("5", "z")), refused), true)
}

func TestAConnectionHasALimitOfConsumers(t *testing.T) {
	s := startSite(t, broker.Config{}.WithCountLimit(countLimit))
	c := s.client()
	c.declare("q")
	for range countLimit {
		c.sibling().consumeWith(nil)
	}
	s.client().consumeWith(nil)
	closes := c.connectionCloses()
	_, _ = c.Consume("q", "", false, false, false, false, nil)
	equal(t, "the refusal", closeText(receive(t, closes)), "530 NOT_ALLOWED - reached maximum (8) of consumers per connection")
}
