package broker_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

func TestAGetRemovesNothingThatItDoesNotReturn(t *testing.T) {
	const count = 50
	s, one := startSite(t, broker.Config{}), admin.GetOptions{Count: 1, AckMode: admin.AckRemove}
	c, root := s.client(), s.As(admin.Unrestricted)
	c.declare("q")
	c.fill("q", count)
	hurried, cancel := context.WithTimeout(t.Context(), 2900*time.Millisecond)
	defer cancel()
	equal(t, "a get with little time fails", errorOf(root.Get(hurried, "/", "q", one)) != nil, true)
	eventually(t, "it has left them all", func() bool { return c.ready("q") == count })

	seen, drained := map[string]bool{}, make(chan error, 1)
	note := func(fetched []admin.Fetched, err error) bool {
		for _, m := range fetched {
			seen[string(m.Body)] = true
		}
		return err == nil
	}
	go func() {
		for c.ready("q") > count-5 {
			time.Sleep(time.Millisecond)
		}
		drained <- s.service.Drain(t.Context())
	}()
	for going := true; going; {
		going = note(root.Get(t.Context(), "/", "q", one))
	}
	check(receive(t, drained))
	s.restart(2)
	note(s.service.Admin().As(admin.Unrestricted).Get(t.Context(), "/", "q", admin.GetOptions{Count: count, AckMode: admin.AckRequeue}))
	equal(t, "messages returned or kept", len(seen), count)
}

func TestALargeImportBindsBeforeItsPoliciesDeadLetter(t *testing.T) {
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

func TestParametersAreLimitedInBytes(t *testing.T) {
	s, ctx := startSite(t, broker.Config{}), t.Context()
	var all []admin.GlobalParameter
	for i := range 33 {
		all = append(all, admin.GlobalParameter{Name: strconv.Itoa(i), Value: []byte(strconv.Quote(strings.Repeat("a", 128<<10-2)))})
	}
	equal(t, "too many refused", must(s.Import(ctx, admin.Definitions{GlobalParameters: all}, admin.ImportOptions{})).Refused, true)
	equal(t, "one fewer applied", must(s.Import(ctx, admin.Definitions{GlobalParameters: all[:32]}, admin.ImportOptions{})).Applied, true)
	failsWith(t, s.SetGlobalParameter(ctx, all[32]), admin.ErrRefused, "4 MiB")
	check(s.SetGlobalParameter(ctx, admin.GlobalParameter{Name: admin.BootImportParameter, Value: []byte("{}")}))
	check(s.SetGlobalParameter(ctx, all[0]))
}

func TestAPolicyIsNotSetForACallerWhoHasGone(t *testing.T) {
	s := startSite(t, broker.Config{})
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, "failed", s.SetPolicy(gone, admin.Policy{Vhost: "/", Name: "p", Pattern: ".", Definition: admin.Table{"max-length": 1}}) != nil, true)
	equal(t, "policies", len(must(s.Policies(t.Context(), ""))), 0)
}
