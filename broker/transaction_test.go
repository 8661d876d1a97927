package broker_test

import (
	"bytes"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestOnlyCommittedWorkTakesEffect(t *testing.T) {
	eachSuccession(t, func(t *testing.T, n *node, succeed func() *node) {
		c, tx := n.client(), n.transactor()
		c.declare("out", "dead")
		c.declareWith("in", deadLetteringTo("dead", amqp.Table{}))
		c.fill("in", 4)
		held := []amqp.Delivery{tx.get("in"), tx.get("in"), tx.get("in"), tx.get("in")}

		tx.post("out", "rolled back")
		check(held[3].Ack(true))
		check(tx.TxRollback())
		equal(t, "requeued by the rollback", c.ready("in"), 0)

		tx.post("out", "a", "b")
		check(held[1].Reject(false))
		check(held[2].Ack(true))
		equal(t, "published before the commit", tx.ready("out"), 0)
		check(tx.TxCommit())
		tx.post("out", "left open")
		check(held[3].Ack(false))
		tx.awaitCommit("out")

		c = succeed().client()
		c.expect("out", "a b")
		c.expect("in", "3")
		c.expect("dead", "1")
	})
}

func TestAnAckFreesItsCreditAtTheCommit(t *testing.T) {
	t.Parallel()
	n := start(t)
	c, tx := n.client(), n.transactor()
	c.declare("q")
	c.fill("q", 2)
	deliveries := tx.consume("q", 1)
	check(receive(t, deliveries).Ack(false))
	equal(t, "ready", tx.ready("q"), 1)
	check(tx.TxCommit())
	second := receive(t, deliveries)
	closes := tx.closes()
	check(second.Ack(false))
	check(second.Ack(false))
	equal(t, "the reason", receive(t, closes).Reason, "PRECONDITION_FAILED - unknown delivery tag 2")
	c.expect("q", "1")
}

func TestATransactionOfManyBlocksIsAllOrNothing(t *testing.T) {
	t.Parallel()
	const small = 60
	n := start(t)
	c, tx := n.client(), n.transactor()
	c.declare("in", "out")
	c.fill("in", 1)
	check(tx.get("in").Ack(false))
	large := randomBody(3 << 20)
	check(tx.Publish("", "out", false, false, amqp.Publishing{Body: large}))
	for range small {
		check(tx.Publish("", "out", false, false, amqp.Publishing{Body: make([]byte, 100<<10)}))
	}
	check(tx.TxCommit())

	published := false
	n.replayEachPrefix(func(count map[string]int) {
		published = published || count["in"] == 1
		if before, after := count["in"] == 1 && count["out"] == 0, count["in"] == 0 && count["out"] == small+1; published && !before && !after {
			t.Errorf("a crash could leave %v", count)
		}
	})
	n.restart(2)
	c = n.client()
	equal(t, "ready", c.ready("out"), small+1)
	equal(t, "the large body is whole", bytes.Equal(c.get("out").Body, large), true)
}

func TestATransactionHasALimit(t *testing.T) {
	t.Parallel()
	n := start(t)
	tx := n.transactor()
	tx.declare("q")
	closes, message := tx.closes(), amqp.Publishing{Body: make([]byte, 120<<10)}
	for range 600 {
		_ = tx.Publish("", "q", false, false, message)
	}
	equal(t, "the limit is named", strings.Contains(receive(t, closes).Reason, "limit of 64 MiB"), true)

	tx.Channel = must(tx.connection.Channel())
	check(tx.Tx())
	check(tx.Publish("", "q", false, false, message))
	check(tx.TxCommit())
	equal(t, "ready", tx.ready("q"), 1)
}

func TestACommitReportsReturnsAndRefusals(t *testing.T) {
	t.Parallel()
	n := start(t)
	tx := n.transactor()
	tx.declareWith("q", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	returns := tx.NotifyReturn(make(chan amqp.Return, 1))
	check(tx.Publish("", "nowhere", true, false, saying("lost")))
	check(tx.TxCommit())
	equal(t, "returns before commit-ok", len(returns), 1)
	tx.post("q", "a", "b")
	equal(t, "the error", tx.TxCommit().Error(), `Exception (406) Reason: "PRECONDITION_FAILED - partial tx completion"`)
	n.client().expect("q", "a")
}
