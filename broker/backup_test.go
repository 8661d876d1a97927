package broker_test

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/offline"
)

func TestABackupKeepsAllThatIsDurable(t *testing.T) {
	const count, size, large = 600, 1000, 300 << 10
	n := startCramped(t)
	ctx, a, c := t.Context(), n.service.Admin(), n.client()
	check(a.PutVhost(ctx, admin.Vhost{Name: "shop", Description: "the shop"}))
	check(a.AddUser(ctx, admin.User{Name: "orders", Tags: []string{"monitoring"}}))
	check(a.SetPermission(ctx, admin.Permission{User: "orders", Vhost: "shop", Configure: "a", Write: "b", Read: "c"}))
	check(a.SetVhostLimits(ctx, "shop", admin.Limits{admin.MaxQueues: 3}))
	check(a.SetUserLimits(ctx, "orders", admin.Limits{admin.MaxChannels: 4}))
	check(a.SetGlobalParameter(ctx, admin.GlobalParameter{Name: admin.ClusterNameParameter, Value: []byte(`"shop"`)}))
	n.setPolicy("^none$", admin.Table{"max-length": 5})
	c.declare("worked", "untouched", "expired")
	c.declareExchange("both", "fanout", nil)
	check(c.QueueBind("worked", "", "both", false, nil))
	check(c.QueueBind("untouched", "", "both", false, nil))
	c.fillLabelled("both", "", count, size)
	c.send("both", "", labelled(count, large))
	c.get("worked")
	check(c.get("worked").Ack(false))

	c.declareWith("ranked", amqp.Table{"x-max-priority": 9})
	c.send("", "ranked", amqp.Publishing{Body: []byte("low"), Priority: 1})
	c.send("", "ranked", amqp.Publishing{Body: []byte("high"), Priority: 7})
	c.declareWith("counted", amqp.Table{"x-queue-type": "quorum"})
	c.say("counted", "returned")
	check(c.get("counted").Nack(false, true))
	check(c.get("counted").Nack(false, true))
	// It cannot expire while it is held.
	c.declareWith("timed", deadLetteringTo("expired", amqp.Table{}))
	held := c.sibling().consume("timed", 0)
	c.send("", "timed", amqp.Publishing{Body: []byte("late"), Expiration: "300"})
	receive(t, held)
	n.trimAll()
	want := operate(n).catalog()
	must(c.QueueDeclare("passing", false, false, false, false, nil))
	c.say("passing", "a", "b")

	file, summary := n.backUp()
	equal(t, "messages", summary.Messages, 2*(count+1)-1+4)
	equal(t, "queues left out", summary.TransientQueues, 1)
	equal(t, "messages left out", summary.TransientMessages, 2)
	equal(t, "size", summary.Bytes, int64(len(file)))
	if once := count*size + large; len(file) > once+once/4 {
		t.Errorf("the file takes %d bytes for bodies of %d", len(file), once)
	}

	p := startPairWith(t, traits{cramped: true})
	if restored := p.active.restore(file); !reflect.DeepEqual(restored, summary) {
		t.Errorf("restored %+v from a backup of %+v", restored, summary)
	}
	n = p.failOver()
	if got := operate(n).catalog(); !reflect.DeepEqual(got, want) {
		t.Errorf("got the definitions %+v, want %+v", got, want)
	}
	n.trimAll()
	n.restart(3)
	c = n.client()
	equal(t, "a queue that is not durable exists", c.exists("passing"), false)
	c.expect("ranked", "high low")
	equal(t, "deliveries", c.get("counted").Headers["x-delivery-count"], any(int64(2)))
	c.awaitReady("expired", 1)
	c.send("both", "", labelled(count+1, size))
	for _, queue := range []string{"worked", "untouched"} {
		deliveries := c.consume(queue, 0)
		for i := range count + 2 {
			if queue == "worked" && i == 1 {
				continue
			}
			d, bodyBytes := receive(t, deliveries), size
			if i == count {
				bodyBytes = large
			}
			isLabelled(t, d, i, bodyBytes)
			equal(t, "redelivered", d.Redelivered, queue == "worked" && i == 0)
		}
	}
}

// Transactions move each message from one queue to the other, so every block has each in exactly one.
func TestABackupIsOfOneMomentThoughItsBlocksAreTrimmed(t *testing.T) {
	t.Parallel()
	const count, size = 100, 2000
	n := startCramped(t)
	c, mover := n.client(), n.transactor()
	c.declare("left", "right")
	c.fillLabelled("", "left", count, size)
	stop := background(t, func(ctx context.Context) {
		for from, to := "left", "right"; ctx.Err() == nil; {
			if d, ok, err := mover.Get(from, false); !ok {
				check(err)
				from, to = to, from
			} else {
				check(errors.Join(mover.Publish("", to, false, false, amqp.Publishing{Body: d.Body}), d.Ack(false), mover.TxCommit()))
			}
		}
	})
	var files [][]byte
	for range 2 {
		out := &pausing{pause: func() { n.trimAll(); n.trimAll() }}
		equal(t, "missing", must(n.service.Backup(t.Context(), out, admin.BackupOptions{})).MissingMessages, 0)
		files = append(files, out.Bytes())
	}
	stop()

	for _, file := range files {
		blank := startCramped(t)
		blank.restore(file)
		c := blank.client()
		var bodies []string
		for _, queue := range []string{"left", "right"} {
			ready := c.ready(queue)
			deliveries := c.consume(queue, 0)
			for range ready {
				bodies = append(bodies, string(receive(t, deliveries).Body))
			}
		}
		equal(t, "messages", len(bodies), count)
		for i, body := range slices.Sorted(slices.Values(bodies)) {
			isLabelled(t, amqp.Delivery{Body: []byte(body)}, i, size)
		}
	}
}

func TestAStalledBackupLetsGoOfItsBlocks(t *testing.T) {
	t.Parallel()
	n := startCramped(t)
	c := n.client()
	c.declare("q")
	c.fillLabelled("", "q", 2000, 1<<10)
	full := n.logBytes()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	out := &pausing{pause: func() {
		must(c.QueuePurge("q", false))
		n.trimAll()
		if diskBytes(n.path("home")) < full {
			t.Error("the backup's blocks have gone")
		}
		cancel()
		eventually(t, "the space is back", func() bool { return diskBytes(n.path("home")) < full/2 })
	}}
	_, err := n.service.Backup(ctx, out, admin.BackupOptions{})
	wantError(t, err, "canceled")
}

func TestAFailoverEndsABackup(t *testing.T) {
	n := start(t)
	n.client().declare("q")
	n.client().fill("q", 10)
	service, out := n.service, &pausing{pause: n.crash}
	_, err := service.Backup(t.Context(), out, admin.BackupOptions{})
	wantError(t, err, "no longer active")
	_, err = offline.Check(t.Context(), out, nil)
	wantError(t, err, "it was not finished: the node is no longer active")
}

func TestABackupNamesWhatCannotBeRead(t *testing.T) {
	n := startCramped(t)
	c := n.client()
	c.declare("q")
	c.say("q", "first", "spoilt", "last")
	n.restart(2)
	n.crash()
	n.spoil([]byte("spoilt"))
	n.restart(3)

	file, summary := n.backUp()
	equal(t, "messages", summary.Messages, 2)
	equal(t, "missing", summary.MissingMessages, 1)
	equal(t, "the loss", summary.Losses[0].String(), `lost message 2 of queue "q" in vhost "/"`)
	blank := start(t)
	equal(t, "missing from the restore", blank.restore(file).MissingMessages, 1)
	equal(t, "ready", blank.client().ready("q"), 2)
	blank.client().expect("q", "first last")
}

func TestEveryFlawInABackupIsNoticed(t *testing.T) {
	t.Parallel()
	n := start(t)
	c := n.client()
	c.declare("q")
	c.fill("q", 5)
	file, _ := n.backUp()
	refusal := func(file []byte) error {
		_, err := offline.Check(t.Context(), bytes.NewReader(file), nil)
		return err
	}
	check(refusal(file))
	for size := range file {
		wantError(t, refusal(file[:size]), "cut short")
	}
	for bit := range 8 * len(file) {
		flipped := slices.Clone(file)
		if flipped[bit/8] ^= 1 << (bit % 8); refusal(flipped) == nil {
			t.Fatalf("bit %d may be flipped", bit)
		}
	}
	wantError(t, refusal(append(file, 0)), "goes on after its end")
	wantError(t, refusal([]byte(`{"queues": []}`)), "not a Warren backup")
	wantError(t, refusal([]byte("WARRENBK\x07\x00\x00\x00")), "format version 7")
}
