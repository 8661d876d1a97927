package broker_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/offline"
)

func TestABackupOfMirroredQueuesIsRestoredInEitherMode(t *testing.T) {
	t.Parallel()
	const large = 300 << 10
	c := startActiveActive(t, 3, traits{cramped: true})
	n1, n2, n3 := c.members[0], c.members[1], c.members[2]
	own := n1.client()
	own.declare("plain", "ha-moved")
	own.say("plain", "p")
	own.say("ha-moved", "acked", "before")
	c.mirror(everywhere)
	c.awaitPlace("ha-moved", "n1", "n2", "n3")
	check(own.get("ha-moved").Ack(false))
	own.say("ha-moved", "after")
	c.place("far", amqp.Table{"x-max-priority": 3}, "n3", "n2")
	c.place("empty", nil, "n2")
	far := n2.client()
	far.declareExchange("x", "fanout", nil)
	check(far.QueueBind("far", "", "x", false, nil))
	far.send("x", "", labelled(0, large))
	far.send("x", "", amqp.Publishing{Body: []byte("urgent"), Priority: 2})

	check(far.ExchangeDeclare("passing", "fanout", false, false, false, false, nil))
	check(far.QueueBind("far", "", "passing", false, nil))
	must(far.QueueDeclare("passing", false, false, false, false, nil))
	must(far.QueueDeclare("ha-passing", false, false, false, false, nil))
	must(far.QueueDeclare("mine", true, false, true, false, nil))
	for _, queue := range []string{"passing", "ha-passing", "mine"} {
		check(far.QueueBind(queue, "", "x", false, nil))
		far.say(queue, "a", "b")
	}
	_, err := n3.service.Backup(t.Context(), io.Discard, admin.BackupOptions{})
	wantError(t, err, "no longer active")

	file, summary := n1.backUp()
	equal(t, "queues, exchanges, bindings and messages", fmt.Sprint(summary.Queues, summary.Exchanges, summary.Bindings, summary.Messages), "4 1 1 5")
	equal(t, "left out", fmt.Sprint(summary.TransientQueues, summary.TransientMessages), "3 6")
	holdsAll := func(c client) {
		c.expect("plain", "p")
		c.expect("ha-moved", "before after")
		equal(t, "the first", string(c.get("far").Body), "urgent")
		isLabelled(t, c.get("far"), 0, large)
		equal(t, "in the empty queue", c.ready("empty"), 0)
		equal(t, "a transient queue exists", c.exists("passing") || c.exists("ha-passing") || c.exists("mine"), false)
	}

	alone := startCramped(t)
	alone.restore(file)
	state := alone.service.ModeState()
	equal(t, "the mode", fmt.Sprint(state.Mode, state.Mirrored), "active-passive0")
	holdsAll(alone.client())

	c = startActiveActive(t, 3, traits{cramped: true})
	n1, n2 = c.members[0], c.members[1]
	visitor := n2.client()
	must(visitor.QueueDeclare("mine", false, false, true, false, nil))
	_, err = n1.service.Restore(t.Context(), bytes.NewReader(file))
	wantError(t, err, `has queues "mine"`)
	must(visitor.QueueDelete("mine", false, false, false))
	closed := visitor.connectionCloses()
	must(n1.service.Restore(t.Context(), halfway(file, func() { wantError(t, receive(t, closed), "a backup is being restored") })))
	equal(t, "the service has ended for a restart", errors.Is(n1.service.Err(), broker.ErrRestart), true)
	n1.service.Close("restart")
	n1.takeOver()
	for _, m := range c.members[1:] {
		awaitDone(t, "the restore has ended the service of "+m.self.Node, m.service.Done())
		m.service.Close("restart")
		m.attend()
	}
	equal(t, "the mode", n1.service.ModeState().Mode, admin.ActiveActive)
	c.awaitPlace("far", "", "n2", "n3")
	c.awaitPlace("ha-moved", "", "n1", "n2", "n3")
	holdsAll(n2.client())
}

// Messages go round three volumes as dead letters, so no order of snapshots would find them all.
func TestABackupHasEachDeadLetterOnce(t *testing.T) {
	t.Parallel()
	const count = 60
	c := startActiveActive(t, 3, traits{})
	ring := []string{"a", "b", "home"}
	c.place("a", deadLetteringTo("b", amqp.Table{}), "n2")
	c.place("b", deadLetteringTo("home", amqp.Table{}), "n3")
	c.members[0].client().declareWith("home", deadLetteringTo("a", amqp.Table{}))
	c.members[0].client().fill("a", count)
	var rejecters []func(context.Context)
	for i, queue := range ring {
		deliveries := c.members[i].client().consume(queue, 3)
		rejecters = append(rejecters, func(ctx context.Context) {
			for {
				select {
				case d := <-deliveries:
					if err := d.Reject(false); err != nil {
						t.Errorf("reject in %s: %v", queue, err)
						return
					}
				case <-ctx.Done():
					return
				}
			}
		})
	}
	stop := background(t, rejecters...)
	var inTransit []byte
	backUp := func() {
		file, _ := c.members[0].backUp()
		seen := map[string]bool{}
		for queue, payloads := range exportedBackup(t, file) {
			if queue == "warren.dead-letters" {
				inTransit = file
			}
			for payload := range bytes.FieldsSeq([]byte(payloads)) {
				seen[string(bytes.TrimRight(payload, "*"))] = true
			}
		}
		equal(t, "different messages", len(seen), count)
	}
	for range 40 {
		backUp()
	}
	eventually(t, "a backup has letters in transit", func() bool { backUp(); return inTransit != nil })
	stop()

	blank := start(t)
	blank.restore(inTransit)
	eventually(t, "all letters have arrived", func() bool {
		file, _ := blank.backUp()
		return exportedBackup(t, file)["warren.dead-letters"] == ""
	})
	var numbers []int
	for _, queue := range ring {
		reader := blank.client()
		for range reader.ready(queue) {
			numbers = append(numbers, number(reader.get(queue)))
		}
	}
	slices.Sort(numbers)
	equal(t, "messages", len(numbers), count)
	equal(t, "different messages", len(slices.Compact(numbers)), count)
}

func TestABackupDuringAMoveIsWholeOrFails(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	n1 := c.members[0]
	n1.client().declare("ha")
	n1.client().say("ha", "one", "two")
	steps, proceed := make(chan string), make(chan struct{})
	c.step = func(_ *member, name string) { steps <- name; <-proceed }
	backUpAt := func(last string, whileRetired ...string) {
		for name := ""; name != last; proceed <- struct{}{} {
			if name = receive(t, steps); !slices.Contains(whileRetired, name) {
				file, _ := n1.backUp()
				equal(t, "the backup before "+name, exportedBackup(t, file)["ha"], "one two")
			}
		}
	}
	c.mirror(everywhere)
	backUpAt("switch")
	c.awaitPlace("ha", "n1", "n2", "n3")

	// This one has its snapshots before the queue leaves its volume, and wants the messages after that.
	out := &pausing{pause: func() {
		check(c.admin().ClearPolicy(t.Context(), "/", "ha"))
		backUpAt("switch", "finish", "complete", "switch")
		file, _ := n1.backUp()
		equal(t, "the backup at the switch", exportedBackup(t, file)["ha"], "one two")
	}}
	_, err := n1.service.Backup(t.Context(), out, admin.BackupOptions{})
	wantError(t, err, `queue "ha" in vhost "/" has moved`)
	_, err = offline.Check(t.Context(), out, nil)
	wantError(t, err, "it was not finished")
}

func TestAQueueWithNoMasterFailsABackupOrIsNamed(t *testing.T) {
	t.Parallel()
	c := startActiveActive(t, 3, traits{})
	n1 := c.members[0]
	c.place("down", nil, "n3")
	c.place("outlasting", nil, "n3", "n2", "n1")
	n1.client().say("down", "gone")
	n1.client().say("outlasting", "kept")
	c.fail(c.members[2])

	skipping := make(chan *bytes.Buffer, 1)
	go func() {
		var file bytes.Buffer
		must(n1.service.Backup(t.Context(), &file, admin.BackupOptions{SkipDown: true}))
		skipping <- &file
	}()
	var nothing bytes.Buffer
	_, err := n1.service.Backup(t.Context(), &nothing, admin.BackupOptions{})
	wantError(t, err, "queue 'down' in vhost '/' cannot be backed up")
	equal(t, "bytes written", nothing.Len(), 0)

	blank := start(t)
	equal(t, "skipped", fmt.Sprint(blank.restore(receive(t, skipping).Bytes()).Skipped), "[{/ down}]")
	equal(t, "in the skipped queue", blank.client().ready("down"), 0)
	blank.client().expect("outlasting", "kept")
}
