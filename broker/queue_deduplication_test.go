package broker_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

func deduplicating(arguments amqp.Table) amqp.Table {
	arguments["x-message-deduplication"] = true
	return arguments
}

func keyed(key any, body string) amqp.Publishing {
	return amqp.Publishing{Headers: amqp.Table{"x-deduplication-header": key}, Body: []byte(body)}
}

// sayOnce publishes each body with itself as its key.
func (c client) sayOnce(queue string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.send("", queue, keyed(body, body))
	}
}

// fillOnce is fill, with each number as its key.
func (c client) fillOnce(queue string, count int) {
	c.t.Helper()
	c.sendMany("", queue, count, func(i int) amqp.Publishing { return keyed(i, strconv.Itoa(i)) })
}

func TestADuplicateIsConfirmedDroppedAndCounted(t *testing.T) {
	n := start(t)
	c := n.client()
	c.declareWith("by header", deduplicating(amqp.Table{}))
	must(c.QueueDeclare("by id", false, false, false, false, deduplicating(amqp.Table{"x-deduplication-key": "message_id"})))
	c.declare("plain")
	for _, queue := range []string{"by header", "by id", "plain"} {
		check(c.QueueBind(queue, "", "amq.fanout", false, nil))
	}
	for i, m := range []struct {
		header any
		id     string
	}{{"a", "x"}, {"a", "y"}, {"b", "x"}, {[]byte("b"), ""}, {int8(7), ""}, {int64(7), "y"}, {"", "z"}, {"", "z"}, {nil, ""}, {true, ""}, {true, ""}} {
		message := keyed(m.header, strconv.Itoa(i))
		message.MessageId = m.id
		c.send("amq.fanout", "", message)
	}
	c.expect("by header", "0 2 4 6 7 8 9 10")
	c.expect("by id", "0 1 3 4 6 8 9 10")
	equal(t, "in the plain queue", c.ready("plain"), 11)

	c.sayOnce("by header", "a") // though the first has been consumed
	q := n.queue("by header")
	equal(t, "messages, keys and duplicates", fmt.Sprint(q.Messages, q.DeduplicationKeys, q.DuplicatesDropped), "0 3 4")
	equal(t, "the node's count", n.service.Totals().Duplicates, 7)
}

func TestOnlyWhatAQueueHasTakenIsRemembered(t *testing.T) {
	n := start(t)
	c := n.client()
	c.declareWith("q", deduplicating(amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"}))
	c.sayOnce("q", "first", "first")
	equal(t, "a full queue confirms a new one", c.confirmed(must(c.PublishWithDeferredConfirm("", "q", false, false, keyed("refused", "")))), false)
	c.expect("q", "first")
	c.sayOnce("q", "refused")
	c.expect("q", "refused")

	tx := must(c.connection.Channel())
	check(tx.Tx())
	check(tx.Publish("", "q", false, false, keyed("tx", "undone")))
	check(tx.TxRollback())
	check(tx.Publish("", "q", false, false, keyed("tx", "done")))
	check(tx.Publish("", "q", false, false, keyed("tx", "again")))
	check(tx.TxCommit())
	n.restart(2)
	c = n.client()
	c.expect("q", "done")
	c.sayOnce("q", "tx")
	c.expect("q", "")
}

func TestADuplicateIsNotConfirmedBeforeTheFirst(t *testing.T) {
	p := startPair(t)
	first, second := p.active.client(), p.active.client()
	first.declareWith("q", deduplicating(amqp.Table{}))
	p.cut()
	confirmations := []*amqp.DeferredConfirmation{
		must(first.PublishWithDeferredConfirm("", "q", false, false, keyed("k", "k"))),
		must(second.PublishWithDeferredConfirm("", "q", false, false, keyed("k", "k"))),
	}
	eventually(t, "one is dropped", func() bool { return p.active.service.Totals().Duplicates == 1 })
	c := p.failOver().client()
	for _, confirmation := range confirmations {
		equal(t, "confirmed", first.confirmed(confirmation), false)
	}
	c.sayOnce("q", "k")
	c.expect("q", "k")
}

func TestRequeuedAndDeadLetteredMessagesAreNoDuplicates(t *testing.T) {
	for where, definition := range map[string]admin.Table{"on home": {}, "mirrored": {"ha-mode": "all"}} {
		t.Run(where, func(t *testing.T) {
			cluster := startActiveActive(t, 3, traits{})
			definition["message-deduplication"] = true
			cluster.mirror(definition)
			c := cluster.members[1].client()
			c.declareWith("ha-work", deadLetteringTo("ha-retry", amqp.Table{}))
			c.declareWith("ha-retry", deadLetteringTo("ha-work", amqp.Table{}))
			c.sayOnce("ha-work", "job", "job")
			check(c.get("ha-work").Reject(true))
			for _, queue := range []string{"ha-work", "ha-retry", "ha-work", "ha-retry"} {
				eventually(t, "it is in "+queue, func() bool { return c.ready(queue) > 0 })
				check(c.get(queue).Reject(false))
			}
			eventually(t, "it is back", func() bool { return c.ready("ha-work") > 0 })
			c.expect("ha-work", "job")
		})
	}
}

func TestKeysAreForgotten(t *testing.T) {
	t.Parallel()
	const count = 300 // some in runs, and some not
	n := start(t)
	c := n.client()
	c.declareWith("expired", deduplicating(amqp.Table{"x-cache-ttl": 1}))
	c.declareWith("purged", deduplicating(amqp.Table{}))
	c.declareWith("crowded", deduplicating(amqp.Table{"x-cache-size": 100}))
	for _, queue := range []string{"expired", "purged"} {
		c.fillOnce(queue, count)
	}
	must(c.QueuePurge("purged", false))
	eventually(t, "the keys have expired", func() bool { return n.queue("expired").DeduplicationKeys == 0 })
	for i := range count {
		c.sayOnce("crowded", strconv.Itoa(i))
	}

	n.restart(2)
	c = n.client()
	c.fillOnce("expired", count)
	c.fillOnce("purged", count)
	c.sayOnce("crowded", strconv.Itoa(count-100), "0")
	equal(t, "the messages", fmt.Sprint(c.ready("expired"), c.ready("purged"), c.ready("crowded")), fmt.Sprint(2*count, count, count+1))
}

func TestAKeyIsKeptForItsWindow(t *testing.T) {
	const window = 300 * time.Millisecond
	c := start(t).client()
	c.declareWith("q", deduplicating(amqp.Table{"x-cache-ttl": window.Milliseconds()}))
	began := time.Now()
	eventually(t, "it is taken again", func() bool { c.sayOnce("q", "k"); return c.ready("q") > 1 })
	if after := time.Since(began); after < window {
		t.Errorf("it was forgotten after %s", after)
	}
}

func TestKeysOutliveTheBlocksThatTheyCameIn(t *testing.T) {
	t.Parallel()
	const count = 1000
	successions := pairSuccessions()
	successions["restore"] = func(p *pair) *node {
		file, summary := p.active.backUp()
		equal(p.active.t, "messages in the backup", summary.Messages, 0)
		wantQueues(p.active.t, exportedBackup(p.active.t, file), map[string]string{})
		other := startCramped(p.active.t)
		other.restore(file)
		return other
	}
	for name, succeed := range successions {
		t.Run(name, func(t *testing.T) {
			p := startPairWith(t, traits{cramped: true, copies: 2})
			c := p.active.client()
			c.declareWith("q", deduplicating(amqp.Table{"x-max-length": 0}))
			c.fillOnce("q", count)
			p.active.trimAll()

			n := succeed(p)
			n.client().fillOnce("q", count+1)
			equal(t, "duplicates", n.queue("q").DuplicatesDropped, count)
		})
	}
}

func TestKeysGoWhereverTheirQueueGoes(t *testing.T) {
	t.Parallel()
	cluster := startActiveActive(t, 3, traits{cramped: true})
	c, count := cluster.member("n2").client(), 0
	c.declareWith("ha", deduplicating(amqp.Table{}))
	sendOldAndNew := func() {
		t.Helper()
		count += 150
		c.fillOnce("ha", count)
		equal(t, "the messages", c.ready("ha"), count)
	}
	sendOldAndNew()
	cluster.mirror(everywhere)
	sendOldAndNew()
	cluster.awaitPlace("ha", "n1", "n2", "n3")
	sendOldAndNew()
	cluster.fail(cluster.member("n1"))
	sendOldAndNew()
	cluster.member("n1").revive()

	minority := cluster.member("n1")
	spooler := minority.client()
	minority.isolate()
	spooler.fillOnce("ha", count)
	minority.rejoin()
	minority.awaitEmptySpool()

	cluster.unmirror()
	sendOldAndNew()
	cluster.awaitHome("ha")
	sendOldAndNew()
	c.wantNumbers("ha", count)
}

func TestABackupHasTheKeysOfAnEmptyMirroredQueue(t *testing.T) {
	cluster := startActiveActive(t, 3, traits{})
	cluster.place("q", deduplicating(amqp.Table{}), "n3", "n2")
	c := cluster.leader().client()
	c.sayOnce("q", "old")
	c.expect("q", "old")
	c.awaitCommit("q")
	file, _ := cluster.leader().backUp()
	alone := startCramped(t)
	alone.restore(file)
	c = alone.client()
	c.sayOnce("q", "old", "new")
	c.expect("q", "new")
}

func TestAHeaderIsNotTakenForAMessageID(t *testing.T) {
	n := start(t)
	c := n.client()
	c.declare("q")
	goBy := func(source string) {
		definition := admin.Table{"message-deduplication": true, "deduplication-key": source}
		check(n.service.Admin().SetPolicy(t.Context(), admin.Policy{Vhost: "/", Name: "once", Pattern: "^q$", Definition: definition}))
	}
	goBy("header")
	c.send("", "q", keyed(1, "first"))
	goBy("message_id")
	c.send("", "q", amqp.Publishing{MessageId: "1", Body: []byte("other")})
	c.expect("q", "first other")
}

func TestAMessageThatDamageHasTakenCanBeSentAgain(t *testing.T) {
	const count, spoilt = 64, "the last of a run"
	for name, lose := range map[string]func(*node) *node{
		"named": func(n *node) *node {
			n.restart(2)
			must(n.volume.Verify(n.t.Context(), func(int64, int64) {}))
			check(n.broker.Inspect(n.t.Context()))
			n.restart(3)
			return n
		},
		"never replayed": func(n *node) *node {
			n.removeCheckpoint()
			n.restart(2)
			return n
		},
		"missing from a backup": func(n *node) *node {
			n.restart(2)
			file, _ := n.backUp()
			blank := start(n.t)
			blank.restore(file)
			return blank
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := startCramped(t)
			c := n.client()
			c.declareWith("q", deduplicating(amqp.Table{}))
			c.fillOnce("q", count-1)
			c.sayOnce("q", spoilt)
			c.declare("later", "last")
			n.stopWithCheckpoint()
			n.spoil([]byte(spoilt))

			n = lose(n)
			n.client().sayOnce("q", spoilt)
			equal(t, "dropped", n.queue("q").DuplicatesDropped, 0)
		})
	}
}

// The model is a set, which purges empty.
func TestDeduplicationAgreesWithAModel(t *testing.T) {
	t.Parallel()
	random, n := rand.New(rand.NewPCG(1, 1)), startCramped(t)
	c, seen, taken := n.client(), map[int]bool{}, 0
	c.declareWith("q", deduplicating(amqp.Table{"x-max-priority": 1}))
	for epoch := uint64(2); epoch < 40; epoch++ {
		for range random.IntN(400) {
			key := random.IntN(3000)
			message := keyed(key, "")
			message.Priority = uint8(key % 2)
			if check(c.Publish("", "q", false, false, message)); !seen[key] {
				seen[key], taken = true, taken+1
			}
		}
		equal(t, "the messages", c.ready("q"), taken)
		switch random.IntN(12) {
		case 0:
			must(c.QueuePurge("q", false))
			seen, taken = map[int]bool{}, 0
		case 1:
			n.trimAll()
		case 2, 3:
			n.restart(epoch)
			c = n.client()
		}
	}
}
