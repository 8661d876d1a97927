package broker_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/definitions"
)

func importText(t *testing.T, b admin.Broker, options admin.ImportOptions, text string) admin.ImportReport {
	return must(b.Import(t.Context(), must(definitions.Read("/", definitions.File{Content: []byte(text)})), options))
}

// manyQueues are each bound to amq.direct by their name.
func manyQueues(count int) (d admin.Definitions) {
	for i := range count {
		name := fmt.Sprintf("a queue with a name that is long enough to fill several blocks %0190d", i)
		d.Queues = append(d.Queues, admin.DefinedQueue{QueueDeclaration: admin.QueueDeclaration{Vhost: "/", Name: name, Durable: true}})
		d.Bindings = append(d.Bindings, admin.Binding{Vhost: "/", Source: "amq.direct", Destination: name, DestinationType: "queue", RoutingKey: name})
	}
	return d
}

func TestClientsFindWhatWasImportedAsTheyDeclareIt(t *testing.T) {
	p := startPair(t)
	p.active.client().declare("old")
	const file = `{
		"policies": [{"name": "short", "pattern": "^(old|new)$", "definition": {"max-length": 1}}],
		"queues": [{"name": "old", "arguments": {"x-expires": 5}}, {"name": "new", "arguments": {"x-message-ttl": 3.6e6, "x-max-priority": 5}}, {"name": "log", "type": "stream"}],
		"bindings": [{"source": "amq.headers", "destination": "new", "arguments": {"id": 9007199254740993}}, {"source": "amq.fanout", "destination": "log"}]}`
	b := p.active.service.Admin()
	equal(t, "refused for a stream", importText(t, b, admin.ImportOptions{}, file).Refused, true)
	rehearsed := importText(t, b, admin.ImportOptions{SkipUnsupported: true, DryRun: true}, file)
	equal(t, "queues after a dry run", len(must(b.Queues(t.Context(), "/"))), 1)
	report := importText(t, b, admin.ImportOptions{SkipUnsupported: true}, file)
	equal(t, "the counts", fmt.Sprint(report.Tallies), "[{policy 1 0 0 0} {queue 1 0 1 1} {binding 1 0 0 1}]")
	rehearsed.Applied = true
	equal(t, "the dry run's report", fmt.Sprint(rehearsed), fmt.Sprint(report))
	equal(t, "a warning of the difference", strings.Contains(report.Findings[0].String(), "queue 'old' in vhost '/': it exists and is left as it is"), true)
	for _, q := range must(b.Queues(t.Context(), "/")) {
		equal(t, "the policy of "+q.Name, q.Policy, "short")
	}

	c := p.failOver().client()
	must(c.QueueDeclare("new", true, false, false, false, amqp.Table{"x-message-ttl": int32(3_600_000), "x-max-priority": uint8(5)}))
	c.send("amq.headers", "", amqp.Publishing{Headers: amqp.Table{"id": int64(9007199254740992)}})
	equal(t, "messages with a neighbouring id", c.ready("new"), 0)
	c.send("amq.headers", "", amqp.Publishing{Headers: amqp.Table{"id": int64(9007199254740993)}})
	equal(t, "messages with the id", c.ready("new"), 1)
}

func TestAnImportIsHeldToTheQueueLimitBeforehand(t *testing.T) {
	b := start(t).service.Admin()
	check(b.SetVhostLimits(t.Context(), "/", admin.Limits{admin.MaxQueues: 1}))
	const queues = `"queues": [{"name": "a"}, {"name": "b"}]`
	equal(t, "the findings", fmt.Sprint(importText(t, b, admin.ImportOptions{}, "{"+queues+"}").Findings),
		"[queue 'b' in vhost '/': it would go past the limit of 1 on queues; remove some, or put it in another vhost]")
	equal(t, "queues", len(must(b.Queues(t.Context(), "/"))), 0)
	equal(t, "applied with a limit of its own", importText(t, b, admin.ImportOptions{}, `{"limits": {"max-queues": 2}, `+queues+"}").Applied, true)
}

func TestALargeImportIsCheckedWholeAndSurvivesAFailover(t *testing.T) {
	t.Parallel()
	const count = 6000
	p, d := startPair(t), manyQueues(count)
	b, faulty := p.active.service.Admin(), d
	faulty.Bindings = append(slices.Clone(d.Bindings), admin.Binding{Vhost: "/", Source: "none", Destination: "amq.topic", DestinationType: "exchange"})
	equal(t, "refused for its last item", must(b.Import(t.Context(), faulty, admin.ImportOptions{})).Refused, true)
	equal(t, "queues after that", len(must(b.Queues(t.Context(), "/"))), 0)

	equal(t, "added", len(must(b.Import(t.Context(), d, admin.ImportOptions{})).Added), 2*count)
	again := must(p.failOver().service.Admin().Import(t.Context(), d, admin.ImportOptions{}))
	equal(t, "a second import", fmt.Sprint(again.Tallies), "[{queue 0 0 6000 0} {binding 0 0 6000 0}]")
}

func TestAnImportThatACrashCutsShortIsWholeOrAbsent(t *testing.T) {
	const count = 2500
	n := newNode(t)
	n.lead(1)
	b, before, ended := n.service.Admin(), n.writer.Reached(), make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = b.Import(context.Background(), manyQueues(count), admin.ImportOptions{})
	}()
	must(n.writer.Wait(t.Context(), before))
	check(n.volume.Close())
	awaitDone(t, "the import has ended", ended)
	n.restart(2)
	d := must(n.service.Admin().Export(t.Context(), "/"))
	if found := len(d.Queues) + len(d.Bindings); found != 0 && found != 2*count {
		t.Fatalf("%d queues and %d bindings are there, of %d each", len(d.Queues), len(d.Bindings), count)
	}
}

func TestAnImportReachesEveryNodeAndSpreadsItsMasters(t *testing.T) {
	t.Parallel()
	c := startActiveActive(t, 3, traits{})
	c.leader().client().declare("old")
	equal(t, "an import in several steps", must(c.admin().Import(t.Context(), manyQueues(2600), admin.ImportOptions{})).Applied, true)
	report := importText(t, c.admin(), admin.ImportOptions{}, `{
		"policies": [
			{"name": "ha", "pattern": "^(old|a|b|c)$", "definition": {"ha-mode": "all", "ha-sync-mode": "automatic"}},
			{"name": "there", "pattern": "^none", "definition": {"ha-mode": "nodes", "ha-params": ["rabbit@n1", "rabbit@elsewhere"]}}],
		"exchanges": [{"name": "all", "type": "fanout", "durable": false}],
		"queues": [{"name": "a"}, {"name": "b"}, {"name": "c"}, {"name": "transient", "durable": false}],
		"bindings": [{"source": "all", "destination": "a"}, {"source": "all", "destination": "old"}, {"source": "all", "destination": "transient"}]}`)
	equal(t, "the findings", fmt.Sprint(report.Findings), "[policy 'there' in vhost '/': ha-params names elsewhere, which this cluster has no node for; name its own nodes]")
	masters := map[string]bool{}
	for _, queue := range []string{"a", "b", "c", "old"} {
		eventually(t, queue+" is mirrored", func() bool { q := c.queue(queue); return len(q.SynchronisedMirrors) == 2 && q.MovingTo == "" })
		masters[c.queue(queue).Node] = true
	}
	equal(t, "the masters are spread", len(masters) > 1, true)
	for _, name := range []string{"n1", "n2", "n3"} {
		c.member(name).client().send("all", "", numbered(0))
	}
	for _, queue := range []string{"a", "old", "transient"} {
		equal(t, "messages in "+queue, c.member("n3").client().ready(queue), 3)
	}
}

func TestALargeImportBindsBeforeItsPoliciesDeadLetter(t *testing.T) {
	t.Parallel()
	s := startSite(t, broker.Config{})
	c := s.client()
	c.declare("old")
	c.fill("old", 3)
	d := admin.Definitions{
		Policies: []admin.Policy{{Vhost: "/", Name: "p", Pattern: "^old$", Definition: admin.Table{"max-length": 1, "dead-letter-exchange": "amq.fanout"}}},
		Queues:   []admin.DefinedQueue{{QueueDeclaration: admin.QueueDeclaration{Vhost: "/", Name: "dead", Durable: true}}},
	}
	for i := range 10_000 {
		d.Bindings = append(d.Bindings, admin.Binding{Vhost: "/", Source: "amq.direct", Destination: "dead", DestinationType: "queue", RoutingKey: strconv.Itoa(i)})
	}
	d.Bindings = append(d.Bindings, admin.Binding{Vhost: "/", Source: "amq.fanout", Destination: "dead", DestinationType: "queue"})
	equal(t, "applied", must(s.Import(t.Context(), d, admin.ImportOptions{})).Applied, true)
	eventually(t, "the backlog is dead-lettered", func() bool { return c.ready("dead") == 2 })
}

func TestAnImportChangesTheRightsOfOpenConnections(t *testing.T) {
	s := startSite(t, broker.Config{})
	c := s.client()
	must(s.Import(t.Context(), admin.Definitions{Permissions: []admin.Permission{{User: "guest", Vhost: "/"}}}, admin.ImportOptions{}))
	_, err := c.QueueDeclare("q", true, false, false, false, amqp.Table{})
	equal(t, "refused", strings.Contains(fmt.Sprint(err), "ACCESS_REFUSED"), true)
}
