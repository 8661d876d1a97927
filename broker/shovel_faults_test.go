package broker_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/wire"
)

func TestAShovelLosesNothingOnALinkThatIsSlowAndCut(t *testing.T) {
	t.Parallel()
	const messages = 1500
	from, to, runner := startNamed(t, "from"), startNamed(t, "to"), startNamed(t, "runner")
	hauls := []*longHaul{startLongHaul(t, from.address), startLongHaul(t, to.address)}
	from.declareFilled("in", messages)
	runner.setShovel(fromInToOut+`, "src-prefetch-count": 40`, hauls[0].uri(), hauls[1].uri())
	for cut := range 6 {
		haul, end := hauls[cut%2], []site{from, to}[cut%2]
		haul.delay.Store(int64(2 * time.Millisecond))
		eventually(t, "more has arrived", func() bool { return to.holds("out") >= 200*(cut+1) })
		release := holdUp(t, []*sync.RWMutex{&haul.outward, &haul.homeward}[cut/2%2])
		haul.aim(end.address)
		release()
	}
	from.awaitHolding("in", 0)
	to.wantNumbersAtLeastOnce("out", messages)
}

func TestAShovelLosesNothingWhenEitherEndFailsOver(t *testing.T) {
	t.Parallel()
	const messages = 600
	for _, pushes := range []bool{true, false} {
		here, there := startPair(t), startPair(t)
		haul := startLongHaul(t, there.active.address)
		haul.delay.Store(int64(time.Millisecond))
		from, to, uris := &here.active, &there.active, []any{"amqp://", haul.uri()}
		if !pushes {
			from, to, uris = to, from, []any{haul.uri(), "amqp://"}
		}
		(*from).declareFilled("in", messages)
		here.active.setShovel(fromInToOut+`, "src-prefetch-count": 20`, uris...)
		for i, p := range []*pair{there, here} {
			eventually(t, "more has arrived", func() bool { return (*to).holds("out") >= 150*(i+1) })
			release := holdUp(t, &haul.outward)
			p.active = p.failOver()
			haul.aim(there.active.address)
			release()
		}
		(*from).awaitHolding("in", 0)
		(*to).wantNumbersAtLeastOnce("out", messages)
		here.active.awaitShovel(admin.LinkRunning, "")
	}
}

func TestAShovelRunsOnceInActiveActiveAndTheNextActiveResumesIt(t *testing.T) {
	t.Parallel()
	c, there := startActiveActive(t, 3, traits{}), startNamed(t, "there")
	c.mirror(admin.Table{"ha-mode": "all"})
	front := c.members[2]
	front.client().declare("ha")
	c.awaitPlace("ha", "n3", "n1", "n2")
	c.leader().setShovel(`"src-uri": "amqp://", "src-queue": "ha", "dest-uri": %q, "dest-queue": "out"`, there.uri())
	for round := range 2 {
		c.leader().awaitShovel(admin.LinkRunning, "")
		front.client().fill("ha", 50)
		c.leader().awaitHolding("ha", 0)
		equal(t, "consumers", c.queue("ha").Consumers, 1)
		equal(t, "links on a follower", len(front.broker.Readings(false).Links.Shovels), 0)
		there.wantNumbersAtLeastOnce("out", 50)
		if round == 0 {
			c.fail(c.leader())
		}
	}
}

func TestAShovelKeepsWhatItsDestinationWillNotTake(t *testing.T) {
	t.Parallel()
	const toExchange = `"src-uri": "amqp://", "src-queue": "in", "dest-uri": "amqp://", "dest-exchange": "amq.direct", "dest-exchange-key": "k"`
	t.Run("a full queue", func(t *testing.T) {
		s := startNamed(t, "here")
		c := s.client()
		must(c.QueueDeclare("out", true, false, false, false, amqp.Table{"x-max-length": 5, "x-overflow": "reject-publish"}))
		s.declareFilled("in", 40)
		s.setShovel(fromInToOut, "amqp://", "amqp://")
		s.awaitShovel(admin.LinkBlocked, "refuses a message")
		s.awaitHolding("in", 35)
		seen, deliveries := map[int]bool{}, c.consume("out", 0)
		for range 40 {
			seen[number(receive(t, deliveries))] = true
		}
		s.awaitHolding("in", 0)
		equal(t, "different messages", len(seen), 40)
		equal(t, "copies", s.holds("out"), 40)
		equal(t, "failures", s.awaitShovel(admin.LinkRunning, "").Failures, 0)
	})
	t.Run("no route", func(t *testing.T) {
		s := startNamed(t, "here")
		s.declareFilled("in", 30)
		s.setShovel(toExchange)
		s.awaitShovel(admin.LinkBlocked, `routes the key "k" to no queue`)
		equal(t, "kept", s.holds("in"), 30)
		c := s.client()
		c.declare("out")
		check(c.QueueBind("out", "k", "amq.direct", false, nil))
		s.awaitHolding("in", 0)
		equal(t, "moved", s.holds("out"), 30)
	})
	t.Run("no route, and told to drop", func(t *testing.T) {
		s := startNamed(t, "here")
		s.declareFilled("in", 30)
		s.setShovel(toExchange + `, "dest-drop-unroutable": true`)
		s.awaitHolding("in", 0)
	})
	t.Run("a deleted queue", func(t *testing.T) {
		s := startNamed(t, "here")
		s.setShovel(fromInToOut, "amqp://", "amqp://")
		s.awaitShovel(admin.LinkRunning, "")
		must(s.DeleteQueue(t.Context(), "/", "out", admin.DeleteConditions{}))
		s.declareFilled("in", 30)
		s.awaitHolding("in", 0)
		s.wantNumbersAtLeastOnce("out", 30)
	})
	t.Run("an alarm", func(t *testing.T) {
		here, there := startNamed(t, "here"), startNamed(t, "there")
		there.service.SetAlarm("the disk is full")
		here.declareFilled("in", 30)
		here.setShovel(fromInToOut, "amqp://", there.uri())
		here.awaitShovel(admin.LinkBlocked, "the disk is full")
		equal(t, "kept", here.holds("in"), 30)
		there.service.SetAlarm("")
		here.awaitHolding("in", 0)
		there.wantNumbersAtLeastOnce("out", 30)
	})
	t.Run("a message that closes the channel", func(t *testing.T) {
		here, there := startNamed(t, "here"), startSite(t, broker.Config{MaxMessageBytes: 10})
		here.declareFilled("in", 20)
		here.client().send("", "in", amqp.Publishing{Body: make([]byte, 11)})
		here.setShovel(fromInToOut, "amqp://", there.uri())
		here.awaitHolding("in", 1)
		here.awaitShovel(admin.ShovelFailed, "PRECONDITION_FAILED - message size")
		there.wantNumbersAtLeastOnce("out", 20)
	})
}

// Each new connection would count against the delivery limit of all that is in flight.
func TestAShovelKeepsItsConnectionsThroughALongAlarm(t *testing.T) {
	t.Parallel()
	here, there := startNamed(t, "here"), startNamed(t, "there")
	there.declareFilled("in", 30)
	here.service.SetAlarm("the disk is full")
	here.setShovel(fromInToOut, there.uri(), "amqp://?heartbeat=3")
	here.awaitShovel(admin.LinkBlocked, "the disk is full")
	clock := here.raw(1)
	clock.publish(&wire.BasicPublish{}, nil) // once it is blocked, it may be silent
	clock.flush()
	for range 27 { // three a second, so twice the silence that the link allows
		must(clock.frames.Next())
	}
	here.service.SetAlarm("")
	there.awaitHolding("in", 0)
	equal(t, "failures", here.awaitShovel(admin.LinkRunning, "").Failures, 0)
	here.wantNumbersAtLeastOnce("out", 30)
}

// The library drops a delivery whose consumer it does not know, as when that has been cancelled.
func TestAShovelAcknowledgesNoDeliveryThatItHasNotSeen(t *testing.T) {
	t.Parallel()
	here, there := startNamed(t, "here"), startNamed(t, "there")
	haul := startLongHaul(t, there.address)
	here.setShovel(fromInToOut, haul.uri(), "amqp://")
	here.awaitShovel(admin.LinkRunning, "")
	misaddressOne := func(data []byte) {
		if at := bytes.Index(data, []byte("ctag-")); at >= 0 {
			data[at] = 'x'
			haul.tamper.Store(nil)
		}
	}
	haul.tamper.Store(&misaddressOne)
	there.declareFilled("in", 5)
	there.awaitHolding("in", 0)
	equal(t, "one was misaddressed", haul.tamper.Load() == nil, true)
	here.wantNumbersAtLeastOnce("out", 5)
}

func TestAShovelThatIsRemovedInMidTransferLosesNothing(t *testing.T) {
	t.Parallel()
	here, there := startNamed(t, "here"), startNamed(t, "there")
	haul := startLongHaul(t, there.address)
	here.setShovel(fromInToOut+`, "src-prefetch-count": 10`, "amqp://", haul.uri())
	here.awaitShovel(admin.LinkRunning, "")
	release := holdUp(t, &haul.outward)
	here.declareFilled("in", 50)
	here.awaitLinks("messages are in flight", func(s admin.LinkStatus) bool { return s.Shovels[0].Pending == 10 })
	check(here.ClearParameter(t.Context(), "/", admin.ShovelComponent, "s"))
	eventually(t, "all is back", func() bool { return here.queue("/", "in").MessagesReady == 50 })
	release()
	here.wantNumbersAtLeastOnce("in", 50)
}

func TestAShovelFromAnExchangeMissesNothingWhileItIsDown(t *testing.T) {
	t.Parallel()
	const feed, value = "shovel: s -> here:/", `"src-uri": %q, "src-exchange": "amq.topic", "src-exchange-key": %q, "dest-uri": "amqp://", "dest-queue": "out",
		"dest-add-forward-headers": true, "dest-add-timestamp-header": true, "dest-publish-properties": {"app_id": "moved", "delivery_mode": 2}`
	here, there := startNamed(t, "here"), startNamed(t, "there")
	haul, c := startLongHaul(t, there.address), there.client()
	here.setShovel(value, haul.uri(), "old.#")
	here.awaitShovel(admin.LinkRunning, "")
	haul.aim("")
	here.awaitShovel(admin.ShovelFailed, "source amqp://"+haul.address)
	c.send("amq.topic", "old.1", numbered(0))
	here.setShovel(value, haul.uri(), "new.#")
	here.awaitLinks("it has changed", func(s admin.LinkStatus) bool { return s.Shovels[0].SourceKey == "new.#" })
	haul.aim(there.address)
	here.awaitShovel(admin.LinkRunning, "")
	c.send("amq.topic", "old.2", numbered(9))
	c.send("amq.topic", "new.1", numbered(1))
	there.awaitHolding(feed, 0)

	d := here.client().get("out")
	origin := d.Headers["x-shovelled"].([]any)[0].(amqp.Table)
	equal(t, "what it adds", fmt.Sprint(number(d), d.AppId, d.DeliveryMode, origin["shovelled-by"], origin["src-uri"], d.Headers["x-shovelled-timestamp"] != nil),
		fmt.Sprint(0, "moved", 2, "here", "amqp://"+haul.address+"/%2F", true))
	equal(t, "the next", number(here.client().get("out")), 1)

	check(here.ClearParameter(t.Context(), "/", admin.ShovelComponent, "s"))
	there.awaitHolding(feed, -1)
}

func TestTheLogNamesAFeedThatIsLeftToFill(t *testing.T) {
	t.Parallel()
	const value = `"src-uri": %q, "src-exchange": "amq.fanout", "dest-uri": "amqp://", "dest-queue": "out", "paused": %t`
	var log bytes.Buffer
	here, there := startSite(t, broker.Config{Log: slog.New(slog.NewTextHandler(&log, nil))}), startNamed(t, "there")
	here.setShovel(value, there.uri(), false)
	here.awaitShovel(admin.LinkRunning, "")
	here.setShovel(value, "amqp://", true)
	here.awaitShovel(admin.LinkPaused, "")
	here.setShovel(value, "amqp://", false)
	here.awaitShovel(admin.LinkRunning, "")
	here.setShovel(value, "amqp://", true)
	here.awaitShovel(admin.LinkPaused, "")
	check(here.ClearParameter(t.Context(), "/", admin.ShovelComponent, "s"))
	here.awaitLinks("it is gone", func(s admin.LinkStatus) bool { return len(s.Shovels) == 0 })
	here.crash()

	var sources []string
	for line := range strings.Lines(log.String()) {
		if _, source, names := strings.Cut(line, `queue="shovel: s -> warren:/" source=`); names {
			sources = append(sources, strings.Fields(source)[0])
		}
	}
	equal(t, "where it is left", fmt.Sprint(sources), fmt.Sprintf("[amqp://%s/%%2F amqp:///%%2F]", there.address))
}
