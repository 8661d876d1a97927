package broker_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

const backlogCount, backlogBytes = 1000, 2000

func backlogFile(t testing.TB) []byte {
	n := start(t)
	n.client().declare("q")
	n.client().fillLabelled("", "q", backlogCount, backlogBytes)
	file, _ := n.backUp()
	return file
}

func (n *node) hasBacklog() {
	c := n.client()
	equal(n.t, "ready", c.ready("q"), backlogCount)
	deliveries := c.consume("q", 0)
	for i := range backlogCount {
		isLabelled(n.t, receive(n.t, deliveries), i, backlogBytes)
	}
}

func TestOnlyABlankBrokerIsRestoredInto(t *testing.T) {
	file, n := backlogFile(t), start(t)
	ctx, a, c := t.Context(), n.service.Admin(), n.client()
	refused := func(phrase string) {
		t.Helper()
		_, err := n.service.Restore(ctx, bytes.NewReader(file))
		wantError(t, err, phrase)
		_, definite := errors.AsType[*admin.Error](err)
		equal(t, "it is a refusal", definite, true)
	}
	n.service.SetAlarm("low on disk")
	refused("low on disk")
	n.service.SetAlarm("")
	must(c.QueueDeclare("passing", false, false, false, false, nil))
	refused(`has queues "passing";`)
	c.declare("a", "b", "c", "d")
	c.declareExchange("x", "direct", nil)
	check(a.AddUser(ctx, admin.User{Name: "u"}))
	check(a.PutVhost(ctx, admin.Vhost{Name: "v"}))
	refused(`has exchanges "x"; queues "a", "b", "c" and 2 more; users "u"; vhosts "v";`)
	c.say("a", "undisturbed")
	c.expect("a", "undisturbed")
}

// The blank broker has used the backup's queue id, and a client still holds that queue's messages.
func TestARestoreOwesNothingToQueuesThatWereDeleted(t *testing.T) {
	t.Parallel()
	file, n := backlogFile(t), startCramped(t)
	c := n.client()
	c.declare("old")
	c.fill("old", 3)
	c.get("old")
	must(c.QueueDelete("old", false, false, false))
	closed := c.connectionCloses()

	must(n.service.Restore(t.Context(), halfway(file, func() {
		wantError(t, receive(t, closed), "a backup is being restored")
		if _, err := amqp.Dial(n.uri()); err == nil {
			t.Error("a client has logged in during the restore")
		}
	})))
	n.restart(2)
	n.hasBacklog()
}

func TestAnInterruptedRestoreLeavesTheBrokerBlank(t *testing.T) {
	t.Parallel()
	file := backlogFile(t)
	interruptions := map[string]func(*pair) (*node, error){
		"a file that ends early": func(p *pair) (*node, error) {
			_, err := p.active.service.Restore(t.Context(), bytes.NewReader(file[:len(file)-1]))
			p.active.startAnew()
			return p.active, err
		},
		"a flipped bit": func(p *pair) (*node, error) {
			flipped := slices.Clone(file)
			flipped[len(file)-1000] ^= 1
			_, err := p.active.service.Restore(t.Context(), bytes.NewReader(flipped))
			p.active.startAnew()
			return p.active, err
		},
		"a client that leaves": func(p *pair) (*node, error) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, err := p.active.service.Restore(ctx, halfway(file, func() { cancel(); <-ctx.Done() }))
			p.active.startAnew()
			return p.active, err
		},
		"a disk that fills": func(p *pair) (*node, error) {
			_, err := p.active.service.Restore(t.Context(), halfway(file, func() { p.active.service.SetAlarm("low on disk") }))
			p.active.startAnew()
			return p.active, err
		},
		"a failover": func(p *pair) (*node, error) {
			_, err := p.active.service.Restore(t.Context(), halfway(file, func() {
				eventually(p.active.t, "messages have been copied", func() bool { return p.passive.logBytes() > int64(len(file)/4) })
				p.failOver()
			}))
			return p.passive, err
		},
	}
	for name, interrupt := range interruptions {
		t.Run(name, func(t *testing.T) {
			n, err := interrupt(startPair(t))
			wantError(t, err, "the cluster is still blank")
			equal(t, "queues", len(must(n.service.Admin().Queues(t.Context(), ""))), 0)

			// This queue has the id that the messages left behind are addressed to.
			c := n.client()
			c.declare("new")
			c.say("new", "mine")
			n.restart(3)
			equal(t, "ready", n.client().ready("new"), 1)
			n.client().expect("new", "mine")
			must(n.client().QueueDelete("new", false, false, false))

			n.restore(file)
			n.hasBacklog()
		})
	}
}

func TestAnEmptyBackupReplacesTheDefaultUser(t *testing.T) {
	old, n := start(t), start(t)
	check(old.service.Admin().AddUser(t.Context(), admin.User{Name: "heir"}))
	check(old.service.Admin().DeleteUser(t.Context(), "guest"))
	file, _ := old.backUp()
	n.restore(file)
	n.restart(2)
	users := must(n.service.Admin().Users(t.Context()))
	equal(t, "users", len(users), 1)
	equal(t, "the user", users[0].Name, "heir")
}
