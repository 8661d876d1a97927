package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// subscribe binds a queue to the exchange "fed".
func (n *node) subscribe(queue, key string) client {
	c := n.client()
	check(c.ExchangeDeclare("fed", "topic", true, false, false, false, nil))
	c.declare(queue)
	check(c.QueueBind(queue, key, "fed", false, nil))
	return c
}

// awaitPassedOn waits until these are the keys that links have bound to "fed" here.
func (s site) awaitPassedOn(keys ...string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint("links have bound ", keys), func() bool {
		var found []string
		for _, b := range must(s.Bindings(s.t.Context(), "/")) {
			if b.Source == "fed" && b.DestinationType == "exchange" {
				found = append(found, b.RoutingKey)
			}
		}
		return slices.Equal(slices.Sorted(slices.Values(found)), keys)
	})
}

func TestAFederatedExchangeGetsWhatItsBindingsAskFor(t *testing.T) {
	t.Parallel()
	const feed = "federation: fed -> down"
	up, down := startNamed(t, "up"), startNamed(t, "down")
	haul, publisher, c := startLongHaul(t, up.address), up.client(), down.subscribe("q", "a.*")
	down.setUpstream("east", `"uri": %q, "message-ttl": 3600000`, haul.uri())
	down.federate()
	status := down.awaitFederation(1, admin.LinkRunning)[0]
	equal(t, "status", fmt.Sprint(status.Type, status.Exchange, status.Upstream, status.URI), "exchangefedeastamqp://"+haul.address+"/%2F")
	equal(t, "the feed's TTL", up.queue("/", feed).Arguments["x-message-ttl"], any(int64(3600000)))

	publisher.send("fed", "b.1", numbered(9))
	publisher.send("fed", "a.1", amqp.Publishing{Body: []byte("0"), UserId: "guest"})
	down.awaitHolding("q", 1)
	d := c.get("q")
	step := d.Headers["x-received-from"].([]any)[0].(amqp.Table)
	equal(t, "the message", fmt.Sprintf("%s %s %q %s %s", d.Exchange, d.RoutingKey, d.UserId, step["cluster-name"], step["uri"]), `fed a.1 "" up `+status.URI)
	check(d.Nack(false, true))

	check(c.QueueBind("q", "b.*", "fed", false, nil))
	check(c.QueueBind("q", "c.*", "fed", false, nil))
	up.awaitPassedOn("a.*", "b.*", "c.*")
	check(c.QueueUnbind("q", "c.*", "fed", nil))
	up.awaitPassedOn("a.*", "b.*")

	up.awaitHolding(feed, 0)
	haul.aim("")
	down.awaitFederation(1, admin.LinkFailed)
	check(c.QueueUnbind("q", "a.*", "fed", nil))
	publisher.send("fed", "b.2", numbered(1))
	haul.aim(up.address)
	up.awaitPassedOn("b.*")
	up.awaitHolding(feed, 0)
	down.wantNumbersAtLeastOnce("q", 2)

	check(down.ClearPolicy(t.Context(), "/", "fed"))
	up.awaitHolding(feed, -1)
	up.awaitPassedOn()
}

func TestFederationThatIsRemovedLeavesTheMessagesThatItHasNotMoved(t *testing.T) {
	t.Parallel()
	const feed = "federation: fed -> down"
	up, down := startNamed(t, "up"), startNamed(t, "down")
	check(down.SetPolicy(t.Context(), admin.Policy{Vhost: "/", Name: "full", Pattern: "^q$", Definition: admin.Table{"max-length": 0, "overflow": "reject-publish"}}))
	down.subscribe("q", "#")
	down.setUpstream("east", `"uri": %q`, up.uri())
	down.federate()
	down.awaitFederation(1, admin.LinkRunning)
	up.client().send("fed", "k", numbered(0))
	down.awaitFederation(1, admin.LinkBlocked)
	check(down.ClearParameter(t.Context(), "/", admin.UpstreamComponent, "east"))
	up.awaitPassedOn()
	equal(t, "kept", up.holds(feed), 1)

	check(down.ClearPolicy(t.Context(), "/", "full"))
	down.setUpstream("renamed", `"uri": %q`, up.uri())
	down.awaitHolding("q", 1)
}

func TestAFederatedExchangeLosesNothingWhenEitherEndFailsOver(t *testing.T) {
	t.Parallel()
	const messages = 400
	up, down := startPair(t), startPair(t)
	haul := startLongHaul(t, up.active.address)
	haul.delay.Store(int64(time.Millisecond))
	down.active.subscribe("q", "#")
	down.active.setUpstream("east", `"uri": %q, "prefetch-count": 20`, haul.uri())
	down.active.federate()
	down.active.awaitFederation(1, admin.LinkRunning)
	// The two are both unnamed, and a first hop is never taken for a loop.
	for i, p := range []*pair{up, down} {
		release, c := holdUp(t, &haul.outward), up.active.client()
		for n := range messages / 2 {
			check(c.Publish("fed", "k", false, false, numbered(i*messages/2+n)))
		}
		c.send("", "nowhere", numbered(0))
		eventually(t, "some have arrived", func() bool { return down.active.holds("q") >= i*messages/2+20 })
		p.active = p.failOver()
		haul.aim(up.active.address)
		release()
		up.active.awaitHolding("federation: fed -> warren", 0)
	}
	down.active.wantNumbersAtLeastOnce("q", messages)
}

func TestInARingEachExchangeGetsOneCopyWithinMaxHops(t *testing.T) {
	t.Parallel()
	for maxHops, copies := range map[int][]int{1: {1, 1, 0}, 2: {1, 1, 1}, 9: {1, 1, 1}} {
		ring := []site{startNamed(t, "s0"), startNamed(t, "s1"), startNamed(t, "s2")}
		for i, s := range ring {
			s.subscribe("q", "all")
			s.subscribe("own", fmt.Sprint("only", i))
			s.setUpstream("before", `"uri": %q, "max-hops": %d`, ring[(i+2)%3].uri(), maxHops)
			s.federate() // whose pattern matches the feeds too
		}
		for _, s := range ring {
			s.awaitFederation(1, admin.LinkRunning)
		}
		c := ring[0].client()
		if maxHops == 1 {
			ring[0].awaitPassedOn("all", "only1")
		} else {
			ring[0].awaitPassedOn("all", "all", "only1", "only2")
			c.send("fed", "only2", numbered(0))
			ring[2].awaitHolding("own", 1)
		}
		c.send("fed", "all", numbered(0))
		for i := range 2 * len(ring) {
			ring[i%3].awaitHolding(fmt.Sprint("federation: fed -> s", (i+1)%3), 0)
		}
		equal(t, fmt.Sprint("copies with max-hops ", maxHops), fmt.Sprint([]int{ring[0].holds("q"), ring[1].holds("q"), ring[2].holds("q")}), fmt.Sprint(copies))
	}
}

// A RabbitMQ knows its upstream by that property, and so sees that a binding or a message has been there.
func TestAClusterWithNoNameIntroducesItselfAsItsLinksDo(t *testing.T) {
	t.Parallel()
	s, up := startSite(t, broker.Config{}), startNamed(t, "up")
	s.subscribe("q", "#")
	s.setUpstream("east", `"uri": %q`, up.uri())
	s.federate()
	s.awaitFederation(1, admin.LinkRunning)
	equal(t, "the feed of that name holds", up.holds(fmt.Sprint("federation: fed -> ", s.dial().Properties["cluster_name"])), 0)
}

func TestTwoLinksToOneBrokerDoNotTakeTheirFeedApart(t *testing.T) {
	t.Parallel()
	up, down := startNamed(t, "up"), startNamed(t, "down")
	down.subscribe("q", "#")
	down.setUpstream("a", `"uri": %q`, up.uri())
	down.setUpstream("b", `"uri": %q`, startLongHaul(t, up.address).uri())
	check(down.SetPolicy(t.Context(), admin.Policy{Vhost: "/", Name: "fed", Pattern: "^fed$", Definition: admin.Table{"federation-upstream-set": "both"}}))
	for round := range 20 {
		both := fmt.Appendf(nil, `[{"upstream": "a", "consumer-tag": "%d"}, {"upstream": "b", "consumer-tag": "%[1]d"}]`, round)
		check(down.SetParameter(t.Context(), admin.Parameter{Vhost: "/", Component: admin.UpstreamSetComponent, Name: "both", Value: both}))
		eventually(t, "both have started again", func() bool { return fmt.Sprint(up.consumerTags()) == fmt.Sprint([]int{round, round}) })
		for _, link := range down.links().Federation {
			equal(t, "the last error", link.LastError, "")
		}
	}
}

func TestPoliciesAndSetsChooseTheUpstreams(t *testing.T) {
	t.Parallel()
	s, ctx := startNamed(t, "here"), t.Context()
	s.enrol("ann", "/", ".*", ".*", ".*")
	c := s.subscribe("q", "#")
	policy := func(key, value string) {
		check(s.SetPolicy(ctx, admin.Policy{Vhost: "/", Name: "fed", Pattern: "^fed$", Definition: admin.Table{key: value}}))
	}
	awaitError := func(text string) {
		t.Helper()
		s.awaitLinks(text, func(l admin.LinkStatus) bool {
			return len(l.Federation) == 1 && strings.Contains(l.Federation[0].Error, text)
		})
	}
	policy("federation-upstream", "self")
	awaitError("has no upstream 'self'")
	s.setUpstream("self", `"uri": "amqp://", "paused": true`)
	s.awaitFederation(1, admin.LinkPaused)
	equal(t, "connections besides the test's", len(s.connections()), 1)

	s.setUpstream("self", `"uri": "amqp://"`)
	policy("federation-upstream-set", "two")
	awaitError("upstream set 'two'")
	set := admin.Parameter{Vhost: "/", Component: admin.UpstreamSetComponent, Name: "two", Value: []byte(`[{"upstream": "self", "exchange": "amq.topic"}, {"upstream": "self", "exchange": "amq.fanout"}]`)}
	check(s.SetParameter(ctx, set))
	s.awaitLinks("both run", func(l admin.LinkStatus) bool {
		return len(l.Federation) == 2 && l.Federation[0].Status == admin.LinkRunning && l.Federation[1].Status == admin.LinkRunning
	})
	c.send("amq.topic", "k", numbered(0))
	c.send("amq.fanout", "k", numbered(0))
	s.awaitHolding("q", 2)

	s.enrol("ann", "/", ".*", ".*", "^fed")
	set.Creator, set.Value = "ann", []byte(`[{"upstream": "self", "exchange": "amq.direct"}]`)
	check(s.SetParameter(ctx, set))
	awaitError("read access to exchange 'amq.direct' in vhost '/' refused for user 'ann'")
	check(c.ExchangeDelete("fed", false, false))
	s.awaitFederation(0, "")
}

func TestAFederatedQueuesMessagesGoOnlyWhereConsumersWait(t *testing.T) {
	t.Parallel()
	a, b := startNamed(t, "a"), startNamed(t, "b")
	for _, ends := range [][2]site{{a, b}, {b, a}} {
		ends[0].client().declare("fed")
		ends[0].setUpstream("other", `"uri": %q, "prefetch-count": 10`, ends[1].uri())
		ends[0].federate()
		ends[0].awaitFederation(1, admin.LinkRunning)
	}
	publisher := a.client()
	check(publisher.QueueBind("fed", "k", "amq.direct", false, nil))
	publisher.send("amq.direct", "k", numbered(0))
	equal(t, "consumers upstream while none waits", a.queue("/", "fed").Consumers+b.queue("/", "fed").Consumers, 0)

	c := b.client()
	deliveries := c.consume("fed", 1)
	first := receive(t, deliveries)
	equal(t, "where it was published", fmt.Sprint(first.Headers["x-original-exchange"], " ", first.Headers["x-original-routing-key"]), "amq.direct k")
	eventually(t, "the link stops for a busy consumer", func() bool { return a.queue("/", "fed").Consumers == 0 })
	publisher.fill("fed", 100)
	a.awaitHolding("fed", 100)
	equal(t, "moved meanwhile", b.holds("fed"), 1)

	check(first.Ack(false))
	for i := range 100 {
		d := receive(t, deliveries)
		equal(t, "message", number(d), i)
		check(d.Ack(false))
	}
	equal(t, "the link back has fetched", a.links().Federation[0].Forwarded, 0)
	check(c.Close())
	eventually(t, "the link stops with no consumer", func() bool { return a.queue("/", "fed").Consumers == 0 })
	equal(t, "failures", b.links().Federation[0].Failures, 0)
}

// A quorum queue of RabbitMQ 3.10 breaks the connection if a consumer's tag comes again on one channel.
func TestAFederatedQueueUsesNoConsumerTagTwice(t *testing.T) {
	t.Parallel()
	up, down := startNamed(t, "up"), startNamed(t, "down")
	down.client().declare("fed")
	down.setUpstream("east", `"uri": %q, "consumer-tag": "mine"`, up.uri())
	down.federate()
	for _, tag := range []string{"mine", "mine-2"} {
		c := down.client()
		c.consume("fed", 0)
		eventually(t, "the link fetches", func() bool { return len(up.consumerTags()) == 1 })
		equal(t, "its tag", up.consumerTags()[0], tag)
		check(c.Close())
		eventually(t, "the link stops", func() bool { return len(up.consumerTags()) == 0 })
	}
}

func TestAFederatedQueueWhoseMasterIsAnotherNodeIsSupplied(t *testing.T) {
	t.Parallel()
	c, up := startActiveActive(t, 3, traits{}), startNamed(t, "up")
	c.mirror(admin.Table{"ha-mode": "all", "federation-upstream": "east"})
	c.leader().setUpstream("east", `"uri": %q, "queue": "in"`, up.uri())
	up.declareFilled("in", 20)
	c.members[2].client().declare("ha")
	c.awaitPlace("ha", "n3", "n1", "n2")
	c.leader().awaitFederation(1, admin.LinkRunning)
	equal(t, "upstream while none waits", up.holds("in"), 20)
	consumer := c.members[1].client()
	deliveries := consumer.consume("ha", 0)
	for i := range 20 {
		equal(t, "message", number(receive(t, deliveries)), i)
	}
	check(consumer.Close())
	eventually(t, "the link stops", func() bool { return up.queue("/", "in").Consumers == 0 })
}

// One message to a round trip would take over three minutes, which no wait here allows.
func TestFederationAndShovelsKeepUpOverARoundTripOf100ms(t *testing.T) {
	t.Parallel()
	const messages = 2000
	up, down := startNamed(t, "up"), startNamed(t, "down")
	haul, c := startLongHaul(t, up.address), down.subscribe("copies", "#")
	c.declare("fed.work")
	down.setShovel(fromInToOut, haul.uri(), "amqp://")
	down.setUpstream("east", `"uri": %q`, haul.uri())
	down.federate()
	down.awaitShovel(admin.LinkRunning, "")
	down.awaitFederation(2, admin.LinkRunning)
	haul.delay.Store(int64(50 * time.Millisecond))

	publisher := up.client()
	for _, queue := range []string{"in", "fed.work"} {
		check(publisher.QueueBind(queue, "#", "fed", false, nil))
	}
	for i := range messages {
		check(publisher.Publish("fed", "k", false, false, numbered(i)))
	}
	c.consume("fed.work", 0)
	for _, queue := range []string{"out", "copies", "fed.work"} {
		down.awaitHolding(queue, messages)
	}
}
