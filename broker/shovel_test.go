package broker_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const fromInToOut = `"src-uri": %q, "src-queue": "in", "dest-uri": %q, "dest-queue": "out"`

func (n *node) fillIn(messages int) {
	c := n.client()
	c.declare("in")
	c.fill("in", messages)
}

func TestAShovelMovesMessagesWholeInEachAckMode(t *testing.T) {
	t.Parallel()
	here, there := startNamed(t, "here"), startNamed(t, "there")
	sent := amqp.Publishing{
		ContentType: "a", ContentEncoding: "b", DeliveryMode: 2, Priority: 3, CorrelationId: "c", ReplyTo: "d", Expiration: "9000000", MessageId: "e",
		Timestamp: time.Unix(1_700_000_000, 0), Type: "f", UserId: "guest", AppId: "g", Body: bytes.Repeat([]byte{0, 0xCE, 7}, 100_000),
		Headers: amqp.Table{
			"t": true, "b": int8(-1), "B": uint8(2), "s": int16(-3), "u": uint16(4), "I": int32(-5), "i": uint32(6), "l": int64(1) << 60, "f": float32(1.5), "d": 2.5,
			"D": amqp.Decimal{Scale: 2, Value: -7}, "S": "\xff", "x": []byte{1}, "T": time.Unix(9, 0), "V": nil, "A": []any{int16(1), amqp.Table{"F": "deep"}},
		},
	}
	for _, mode := range []string{"on-confirm", "on-publish", "no-ack"} {
		here.fillIn(300)
		here.setShovel(fromInToOut+`, "ack-mode": %q, "src-prefetch-count": 50`, "amqp://", there.uri(), mode)
		there.awaitHolding("out", 300)
		there.wantNumbers("out", 300)

		here.client().send("", "in", sent)
		there.awaitHolding("out", 1)
		d := there.client().get("out")
		got := amqp.Publishing{
			Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority, CorrelationId: d.CorrelationId,
			ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
		}
		equal(t, "unchanged", reflect.DeepEqual(got, sent), true)
		check(d.Ack(false))
		here.awaitHolding("in", 0)
		there.awaitHolding("out", 0)
		here.awaitLinks("all are counted", func(s admin.LinkStatus) bool { return s.Shovels[0].Forwarded == 301 })
		check(here.ClearParameter(t.Context(), "/", admin.ShovelComponent, "s"))
		eventually(t, "it has stopped", func() bool { return here.queue("/", "in").Consumers == 0 })
	}
}

func TestAShovelKeepsItsPrefetchInFlightWithNoAnswer(t *testing.T) {
	t.Parallel()
	for _, pushes := range []bool{true, false} {
		from, to := startNamed(t, "from"), startNamed(t, "to")
		var release func()
		if pushes { // no confirm comes back
			haul := startLongHaul(t, to.address)
			from.setShovel(fromInToOut+`, "src-prefetch-count": 200`, "amqp://", haul.uri())
			from.awaitShovel(admin.LinkRunning, "")
			release = holdUp(t, &haul.homeward)
		} else { // no ack gets there
			haul := startLongHaul(t, from.address)
			to.setShovel(fromInToOut+`, "src-prefetch-count": 200`, haul.uri(), "amqp://")
			to.awaitShovel(admin.LinkRunning, "")
			release = holdUp(t, &haul.outward)
		}
		from.fillIn(500)
		to.awaitHolding("out", 200)
		equal(t, "messages that the source still has", from.holds("in"), 500)
		release()
		from.awaitHolding("in", 0)
		to.wantNumbers("out", 500)
	}
}

func TestAShovelHoldsOnlySoManyBytes(t *testing.T) {
	t.Parallel()
	here, there := startNamed(t, "here"), startNamed(t, "there")
	haul := startLongHaul(t, there.address)
	here.setShovel(fromInToOut, "amqp://", haul.uri())
	here.awaitShovel(admin.LinkRunning, "")
	release, c := holdUp(t, &haul.homeward), here.client()
	for range 6 {
		c.send("", "in", amqp.Publishing{Body: make([]byte, 5<<20)})
	}
	there.awaitHolding("out", 3)
	equal(t, "most of what is beyond 16 MiB stays in the queue", here.queue("/", "in").MessagesReady > 0, true)
	release()
	there.awaitHolding("out", 6)
}

func TestAShovelLosesNothingOnALinkThatIsSlowAndCut(t *testing.T) {
	t.Parallel()
	const messages = 1500
	from, to, runner := startNamed(t, "from"), startNamed(t, "to"), startNamed(t, "runner")
	hauls := []*longHaul{startLongHaul(t, from.address), startLongHaul(t, to.address)}
	from.fillIn(messages)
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
	to.wantNumbers("out", messages)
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
		(*from).fillIn(messages)
		here.active.setShovel(fromInToOut+`, "src-prefetch-count": 20`, uris...)
		for i, p := range []*pair{there, here} {
			eventually(t, "more has arrived", func() bool { return (*to).holds("out") >= 150*(i+1) })
			release := holdUp(t, &haul.outward)
			p.active = p.failOver()
			haul.aim(there.active.address)
			release()
		}
		(*from).awaitHolding("in", 0)
		(*to).wantNumbers("out", messages)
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
		there.wantNumbers("out", 50)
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
		s.fillIn(40)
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
		s.fillIn(30)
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
		s.fillIn(30)
		s.setShovel(toExchange + `, "dest-drop-unroutable": true`)
		s.awaitHolding("in", 0)
	})
	t.Run("a deleted queue", func(t *testing.T) {
		s := startNamed(t, "here")
		s.setShovel(fromInToOut, "amqp://", "amqp://")
		s.awaitShovel(admin.LinkRunning, "")
		must(s.DeleteQueue(t.Context(), "/", "out", admin.DeleteConditions{}))
		s.fillIn(30)
		s.awaitHolding("in", 0)
		s.wantNumbers("out", 30)
	})
	t.Run("an alarm", func(t *testing.T) {
		here, there := startNamed(t, "here"), startNamed(t, "there")
		there.service.SetAlarm("the disk is full")
		here.fillIn(30)
		here.setShovel(fromInToOut, "amqp://", there.uri())
		here.awaitShovel(admin.LinkBlocked, "the disk is full")
		equal(t, "kept", here.holds("in"), 30)
		there.service.SetAlarm("")
		here.awaitHolding("in", 0)
		there.wantNumbers("out", 30)
	})
	t.Run("a message that closes the channel", func(t *testing.T) {
		here, there := startNamed(t, "here"), startSite(t, broker.Config{MaxMessageBytes: 10})
		here.fillIn(20)
		here.client().send("", "in", amqp.Publishing{Body: make([]byte, 11)})
		here.setShovel(fromInToOut, "amqp://", there.uri())
		here.awaitHolding("in", 1)
		here.awaitShovel(admin.ShovelFailed, "PRECONDITION_FAILED - message size")
		there.wantNumbers("out", 20)
	})
}

// Each new connection would count against the delivery limit of all that is in flight.
func TestAShovelKeepsItsConnectionsThroughALongAlarm(t *testing.T) {
	t.Parallel()
	here, there := startNamed(t, "here"), startNamed(t, "there")
	there.fillIn(30)
	clock := here.raw(1)
	here.service.SetAlarm("the disk is full")
	here.setShovel(fromInToOut, there.uri(), "amqp://?heartbeat=3")
	here.awaitShovel(admin.LinkBlocked, "the disk is full")
	clock.publish(&wire.BasicPublish{}, nil)
	clock.flush()
	for range 27 { // three a second, so twice the silence that the link allows
		must(clock.frames.Next())
	}
	here.service.SetAlarm("")
	there.awaitHolding("in", 0)
	equal(t, "failures", here.awaitShovel(admin.LinkRunning, "").Failures, 0)
	here.wantNumbers("out", 30)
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
	there.fillIn(5)
	there.awaitHolding("in", 0)
	equal(t, "one was misaddressed", haul.tamper.Load() == nil, true)
	here.wantNumbers("out", 5)
}

func TestAShovelToAQueueSendsNoCopiesToOthers(t *testing.T) {
	t.Parallel()
	here, there := startNamed(t, "here"), startNamed(t, "there")
	c := here.client()
	c.declare("in")
	there.client().declare("other")
	here.setShovel(fromInToOut, "amqp://", there.uri())
	here.awaitShovel(admin.LinkRunning, "")
	must(there.DeleteQueue(t.Context(), "/", "out", admin.DeleteConditions{})) // a copy would hide that it is missing
	c.send("", "in", amqp.Publishing{Headers: amqp.Table{"CC": []any{"other"}}})
	here.awaitHolding("in", 0)
	equal(t, "in out and other", fmt.Sprint(there.holds("out"), there.holds("other")), "1 0")
	equal(t, "headers", fmt.Sprint(there.client().get("out").Headers), "map[x-original-cc:[other]]")
}

func TestAShovelThatIsRemovedInMidTransferLosesNothing(t *testing.T) {
	t.Parallel()
	here, there := startNamed(t, "here"), startNamed(t, "there")
	haul := startLongHaul(t, there.address)
	here.setShovel(fromInToOut+`, "src-prefetch-count": 10`, "amqp://", haul.uri())
	here.awaitShovel(admin.LinkRunning, "")
	release := holdUp(t, &haul.outward)
	here.fillIn(50)
	here.awaitLinks("messages are in flight", func(s admin.LinkStatus) bool { return s.Shovels[0].Pending == 10 })
	check(here.ClearParameter(t.Context(), "/", admin.ShovelComponent, "s"))
	eventually(t, "all is back", func() bool { return here.queue("/", "in").MessagesReady == 50 })
	release()
	here.wantNumbers("in", 50)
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

func TestAShovelDeletesItselfWhenItHasMovedEnough(t *testing.T) {
	t.Parallel()
	s := startNamed(t, "here")
	s.fillIn(30)
	for _, step := range []struct {
		after string
		left  int
	}{{"0", 30}, {"6", 24}, {"6", 18}, {`"queue-length"`, 0}} {
		s.setShovel(fromInToOut+`, "src-prefetch-count": 5, "src-delete-after": %s`, "amqp://", "amqp://", step.after)
		eventually(t, "it is gone", func() bool { return len(must(s.Parameters(t.Context(), "/"))) == 0 })
		equal(t, "left", s.holds("in"), step.left)
		equal(t, "moved", s.holds("out"), 30-step.left)
	}
}

func TestAShovelTriesEachURIAndSpeaksTLS(t *testing.T) {
	t.Parallel()
	certificate := selfSigned(pkix.RDNSequence{{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: "till"}}})
	trusted, dir := x509.NewCertPool(), t.TempDir()
	trusted.AddCert(certificate.Leaf)
	for name, block := range map[string]*pem.Block{
		"cert": {Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}, "key": {Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))},
	} {
		check(os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	there := configured(t, broker.Config{CertificateLogin: true, CertificateLoginFrom: "common_name"})
	there.wrap = func(l net.Listener) net.Listener {
		return tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{certificate}, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert})
	}
	there.lead(1)
	operate(there).enrol("till", "/", ".*", ".*", ".*")
	here, secure := startNamed(t, "here"), "amqps://"+there.address+"?server_name_indication=warren&auth_mechanism=external"
	here.fillIn(5)
	here.setShovel(fromInToOut, "amqp://", secure)
	here.awaitShovel(admin.ShovelFailed, "failed to verify certificate")

	secure += fmt.Sprintf("&cacertfile=%[1]s/cert&certfile=%[1]s/cert&keyfile=%[1]s/key", dir)
	dead := startLongHaul(t, "").uri()
	here.setShovel(`"src-uri": "amqp://", "src-queue": "in", "dest-queue": "out", "dest-uri": [%q, %q, %[1]q]`, dead, secure)
	there.awaitHolding("out", 5)
	status := here.awaitShovel(admin.LinkRunning, "")
	equal(t, "the URI in use", status.DestinationURI, "amqps://"+there.address+"/%2F")
	equal(t, "failures", status.Failures, 0)
}

func TestALinkHasOnlyItsCreatorsPermissions(t *testing.T) {
	t.Parallel()
	s, ctx := startNamed(t, "here"), t.Context()
	set := func(format string, args ...any) error {
		p := linkOf(admin.ShovelComponent, "s", format, args...)
		p.Creator = "ann"
		return s.SetParameter(ctx, p)
	}
	s.enrol("ann", "/", "^out$", ".*", "^out$")
	check(s.PutVhost(ctx, admin.Vhost{Name: "other"}))
	s.fillIn(3)
	failsWith(t, set(fromInToOut, "amqp:///other", "amqp://"), admin.ErrNotAuthorised, "has none in vhost 'other'")
	failsWith(t, set(fromInToOut, "amqps://"+s.address+"?cacertfile="+t.TempDir(), "amqp://"), admin.ErrNotAuthorised, "only an administrator")
	check(set(fromInToOut, s.uri(), "amqp://"))
	s.awaitShovel(admin.ShovelFailed, "as guest over loopback")
	check(set(fromInToOut, "amqp://guest:guest@", "amqp://"))
	s.awaitShovel(admin.ShovelFailed, "read access to queue 'in' in vhost '/' refused for user 'ann'")

	exported := must(s.Export(ctx, ""))
	s.restart(2)
	s = operate(s.node)
	s.awaitShovel(admin.ShovelFailed, "refused for user 'ann'")
	elsewhere := startNamed(t, "elsewhere")
	equal(t, "imported", must(elsewhere.Import(ctx, exported, admin.ImportOptions{})).Applied, true)
	elsewhere.awaitShovel(admin.ShovelFailed, "refused for user 'ann'")

	s.enrol("ann", "/", "^out$", ".*", ".*")
	s.awaitHolding("out", 3)
	s.enrol("ann", "/", "^out$", ".*", "^$")
	s.awaitShovel(admin.ShovelFailed, "refused for user 'ann'")
	check(s.DeleteUser(ctx, "ann"))
	s.awaitShovel(admin.ShovelFailed, "access to vhost '/' refused")
}

func TestALinksPasswordIsOnlyInTheExport(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	here, there, ctx := startSite(t, broker.Config{Log: slog.New(slog.NewTextHandler(&log, nil))}), startNamed(t, "there"), t.Context()
	here.enrol("ann", "/", ".*", ".*", ".*")
	here.fillIn(1)
	here.setShovel(fromInToOut, "amqp://", "amqp://app:secret@"+there.address)
	status := here.awaitShovel(admin.ShovelFailed, "password not allowed")
	listed := must(here.Parameters(ctx, "/"))[0]
	equal(t, "the user is listed", strings.Contains(string(listed.Value), "amqp://app:********@"+there.address), true)
	equal(t, "it is exported", strings.Contains(string(must(here.Export(ctx, "")).Parameters[0].Value), "app:secret@"), true)

	byAnother, elsewhere := listed, listed
	byAnother.Creator, elsewhere.Value = "ann", bytes.Replace(listed.Value, []byte(there.address), []byte(here.address), 1)
	failsWith(t, here.SetParameter(ctx, byAnother), admin.ErrInvalid, "give the password")
	failsWith(t, here.SetParameter(ctx, elsewhere), admin.ErrInvalid, "give the password")

	paused := listed
	paused.Value = append([]byte(`{"paused": true,`), listed.Value[1:]...)
	check(here.SetParameter(ctx, paused))
	here.awaitShovel(admin.LinkPaused, "")
	there.enrol("app", "/", ".*", ".*", ".*")
	check(here.SetParameter(ctx, listed))
	there.awaitHolding("out", 1)

	here.crash()
	equal(t, "the failure is logged", strings.Contains(log.String(), "password not allowed"), true)
	equal(t, "it is shown", strings.Contains(fmt.Sprint(status, string(listed.Value), log.String()), "secret"), false)
}

// BenchmarkShovelOverADistance pushes and pulls messages of 1 KiB across a round trip of 100 ms.
func BenchmarkShovelOverADistance(b *testing.B) {
	for _, way := range []string{"push", "pull"} {
		for _, prefetch := range []int{1000, 5000} {
			b.Run(fmt.Sprint(way, "/prefetch=", prefetch), func(b *testing.B) {
				from, to := startNamed(b, "from"), startNamed(b, "to")
				runner, haul := from, startLongHaul(b, to.address)
				uris := []any{"amqp://", haul.uri(), prefetch}
				if way == "pull" {
					haul.aim(from.address)
					runner, uris = to, []any{haul.uri(), "amqp://", prefetch}
				}
				runner.setShovel(fromInToOut+`, "src-prefetch-count": %d`, uris...)
				runner.awaitShovel(admin.LinkRunning, "")
				haul.delay.Store(int64(50 * time.Millisecond))
				c, m := from.client(), amqp.Publishing{Body: make([]byte, 1024)}
				releases := []func(){holdUp(b, &haul.outward), holdUp(b, &haul.homeward)}
				for range b.N - 1 {
					check(c.Publish("", "in", false, false, m))
				}
				c.send("", "in", m)
				b.ResetTimer()
				releases[0]()
				releases[1]()
				for from.holds("in") > 0 {
					time.Sleep(10 * time.Millisecond)
				}
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
				b.StopTimer()
			})
		}
	}
}
