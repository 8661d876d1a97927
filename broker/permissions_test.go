package broker_test

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/wire"
)

func accessRefused(what string) string {
	return fmt.Sprintf("403 ACCESS_REFUSED - %s in vhost '/' refused for user 'app'", what)
}

func TestEachOperationNeedsItsPermission(t *testing.T) {
	s := startSite(t, broker.Config{})
	s.enrol("app", "/", "C", "W", "R") // a name's capitals say what is allowed on it
	guest, app := s.client(), s.logIn("app", "/")
	for _, name := range []string{"CW", "CR", "WR", "W", "R"} {
		guest.declare(name)
		check(guest.ExchangeDeclare(name, "direct", true, false, false, false, nil))
	}
	must(guest.QueueDeclare("C-old", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "CR"}))
	deadLetters := func(queue, exchange string) func(client) error {
		return declaring(queue, amqp.Table{"x-dead-letter-exchange": exchange})
	}
	exchange := func(name string, arguments amqp.Table) func(client) error {
		return func(c client) error { return c.ExchangeDeclare(name, "direct", false, false, false, false, arguments) }
	}
	consume := func(queue string) func(client) error {
		return func(c client) error { return errorOf(c.Consume(queue, "", true, false, false, false, nil)) }
	}
	for i, c := range []struct {
		refused string
		act     func(client) error
	}{
		{"", declaring("C", nil)},
		{"configure access to queue 'WR'", declaring("WR", nil)},
		{"", func(c client) error { return errorOf(c.QueueDeclarePassive("WR", true, false, false, false, nil)) }},
		{"", deadLetters("CR-new", "W")},
		{"", deadLetters("C-old", "CR")},
		{"read access to queue 'CW-new'", deadLetters("CW-new", "W")},
		{"write access to exchange 'CR'", deadLetters("CR-newer", "CR")},
		{"write access to exchange 'amq.default'", deadLetters("CR-newer", "")},
		{"", exchange("C", nil)},
		{"configure access to exchange 'WR'", exchange("WR", nil)},
		{"", exchange("CR-new", amqp.Table{"alternate-exchange": "W"})},
		{"write access to exchange 'CR'", exchange("CR-newer", amqp.Table{"alternate-exchange": "CR"})},
		{"", func(c client) error { return c.QueueBind("W", "", "R", false, nil) }},
		{"write access to queue 'CR'", func(c client) error { return c.QueueBind("CR", "", "R", false, nil) }},
		{"read access to exchange 'CW'", func(c client) error { return c.QueueBind("W", "", "CW", false, nil) }},
		{"", func(c client) error { return c.QueueUnbind("W", "", "R", nil) }},
		{"write access to queue 'CR'", func(c client) error { return c.QueueUnbind("CR", "", "R", nil) }},
		{"", func(c client) error { return c.ExchangeBind("W", "", "R", false, nil) }},
		{"write access to exchange 'CR'", func(c client) error { return c.ExchangeBind("CR", "", "R", false, nil) }},
		{"read access to exchange 'CW'", func(c client) error { return c.ExchangeUnbind("W", "", "CW", false, nil) }},
		{"", publishing("W", "")},
		{"write access to exchange 'CR'", publishing("CR", "")},
		{"write access to exchange 'amq.default'", publishing("", "W")},
		{"", consume("R")},
		{"", consume("amq.rabbitmq.reply-to")},
		{"read access to queue 'CW'", consume("CW")},
		{"read access to queue 'CW'", func(c client) error { c.ready("CW"); return consume("")(c) }},
		{"read access to queue 'CW'", func(c client) error { _, _, err := c.Get("CW", true); return err }},
		{"", func(c client) error { return errorOf(c.QueuePurge("R", false)) }},
		{"read access to queue 'CW'", func(c client) error { return errorOf(c.QueuePurge("CW", false)) }},
		{"", func(c client) error { return errorOf(c.QueueDelete("C", false, false, false)) }},
		{"configure access to queue 'WR'", func(c client) error { return errorOf(c.QueueDelete("WR", false, false, false)) }},
		{"", func(c client) error { return c.ExchangeDelete("C", false, false) }},
		{"configure access to exchange 'WR'", func(c client) error { return c.ExchangeDelete("WR", false, false) }},
	} {
		want := "ok"
		if c.refused != "" {
			want = accessRefused(c.refused)
		}
		if got := app.verdict(c.act); got != want {
			t.Errorf("case %d: got %s, want %s", i, got, want)
		}
	}
}

func TestAServerNamedQueueIsCheckedByItsName(t *testing.T) {
	s := startSite(t, broker.Config{})
	s.enrol("app", "/", `^(?!amq\.)`, "", "")
	app := s.logIn("app", "/")
	equal(t, "a named queue", app.verdict(declaring("q", nil)), "ok")
	equal(t, "refused", strings.HasPrefix(app.verdict(declaring("", nil)), "403 ACCESS_REFUSED - configure access to queue 'amq.gen-"), true)
	s.enrol("app", "/", `^amq\.gen-`, "", "")
	equal(t, "a server-named queue", app.verdict(declaring("", nil)), "ok")
}

func TestAChangeOfPermissionReachesOpenChannels(t *testing.T) {
	s := startSite(t, broker.Config{})
	s.enrol("app", "/", "", "^amq", "")
	app := s.logIn("app", "/")
	equal(t, "once narrowed", app.verdict(func(c client) error {
		c.send("amq.direct", "", amqp.Publishing{})
		s.enrol("app", "/", "", "fanout", "")
		return publishing("amq.direct", "")(c)
	}), accessRefused("write access to exchange 'amq.direct'"))
	equal(t, "what is left", app.verdict(publishing("amq.fanout", "")), "ok")

	check(s.ClearPermission(t.Context(), "/", "app"))
	equal(t, "once cleared", app.verdict(publishing("amq.fanout", "")), accessRefused("write access to exchange 'amq.fanout'"))
	equal(t, "a new connection", fmt.Sprint(errorOf(s.tryLogIn("app", "secret", "/"))), `Exception (530) Reason: "NOT_ALLOWED - access to vhost '/' refused for user 'app'"`)
}

func TestTopicPermissions(t *testing.T) {
	s := startSite(t, broker.Config{})
	s.enrol("app", "/", ".*", ".*", ".*")
	app := s.logIn("app", "/")
	app.declare("q")
	for _, exchange := range []string{"amq.topic", "amq.direct"} {
		check(s.SetTopicPermission(t.Context(), admin.TopicPermission{User: "app", Vhost: "/", Exchange: exchange, Write: `^{username}\.`, Read: `^{vhost}news`}))
	}
	bind := func(key string) func(client) error {
		return func(c client) error { return c.QueueBind("q", key, "amq.topic", false, nil) }
	}
	copying := func(header, key string) func(client) error {
		return func(c client) error {
			return c.Publish("amq.topic", "app.1", false, false, amqp.Publishing{Headers: amqp.Table{header: []any{key}}})
		}
	}
	other := accessRefused("write access to topic 'other.1' in exchange 'amq.topic'")
	equal(t, "its own key", app.verdict(publishing("amq.topic", "app.1")), "ok")
	equal(t, "another's key", app.verdict(publishing("amq.topic", "other.1")), other)
	equal(t, "its own key in CC", app.verdict(copying("CC", "app.2")), "ok")
	equal(t, "another's key in CC", app.verdict(copying("CC", "other.1")), other)
	equal(t, "another's key in BCC", app.verdict(copying("BCC", "other.1")), other)
	equal(t, "not a topic exchange", app.verdict(publishing("amq.direct", "other.1")), "ok")
	equal(t, "a narrow binding", app.verdict(bind("/news.#")), "ok")
	equal(t, "a wide binding", app.verdict(bind("#")), accessRefused("read access to topic '#' in exchange 'amq.topic'"))

	check(s.ClearTopicPermission(t.Context(), "/", "app", "amq.topic"))
	equal(t, "once cleared", app.verdict(bind("#")), "ok")
	equal(t, "those left", len(must(s.TopicPermissions(t.Context(), "/"))), 1)
	check(s.ClearTopicPermission(t.Context(), "/", "app", ""))
	equal(t, "those left", len(must(s.TopicPermissions(t.Context(), "/"))), 0)
}

func TestOnlyAnImpersonatorMayGiveAnotherUserID(t *testing.T) {
	s := startSite(t, broker.Config{})
	s.enrol("app", "/", ".*", ".*", ".*")
	app := s.logIn("app", "/")
	asRoot := func(c client) error { return c.Publish("", "q", false, false, amqp.Publishing{UserId: "root"}) }
	equal(t, "without the tag", app.verdict(asRoot), "406 PRECONDITION_FAILED - user_id property set to 'root' but authenticated user was 'app'")
	check(s.SetUserTags(t.Context(), "app", []string{"impersonator"}))
	equal(t, "with it", app.verdict(asRoot), "ok")
}

// backtracker takes for ever to find that it does not match bait.
const backtracker = `^(a|aa|a?)+(?=b)`

var bait = strings.Repeat("a", 100)

func TestAPermissionThatBacktracksRefuses(t *testing.T) {
	s := startSite(t, broker.Config{})
	s.enrol("app", "/", backtracker, "", "")
	app := s.logIn("app", "/")
	equal(t, "a slow name", app.verdict(declaring(bait, nil)), accessRefused("configure access to queue '"+bait+"'"))
	equal(t, "a quick one", app.verdict(declaring("aab", nil)), "ok")
}

func TestABacklogOfSlowChecksDoesNotHoldUpTheEndOfTheService(t *testing.T) {
	t.Parallel()
	s := startSite(t, broker.Config{})
	check(s.SetPermission(t.Context(), admin.Permission{User: "guest", Vhost: "/", Configure: backtracker, Write: ".*"}))
	r := s.raw(0)
	r.publish(&wire.BasicPublish{}, make([]byte, 1<<20)) // after which the broker reads much at a time
	call[*wire.BasicQosOk](r, &wire.BasicQos{})
	const channels = 500 // over 100 s of checks
	for id := range uint16(channels) {
		r.out.Method(2+id, &wire.ChannelOpen{})
	}
	for id := range uint16(channels) {
		r.out.Method(2+id, &wire.QueueDeclare{Queue: bait})
	}
	r.flush()
	eventually(t, "it has begun on them", func() bool { return s.connections()[0].Channels > channels })
	closed := make(chan bool, 1)
	go func() { s.service.Close("handover"); closed <- true }()
	receive(t, closed)
}
