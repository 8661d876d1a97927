package broker_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

func TestPoliciesReachOldAndNewQueuesAndExchanges(t *testing.T) {
	s, ctx := startSite(t, broker.Config{}), t.Context()
	c := s.client()
	c.declare("old")
	check(s.SetPolicy(ctx, admin.Policy{Vhost: "/", Name: "all", Pattern: `^(?!amq\.)`, Definition: admin.Table{"max-length": 5}}))
	check(s.SetPolicy(ctx, admin.Policy{Vhost: "/", Name: "ha", ApplyTo: "queues", Priority: 1, Definition: admin.Table{"ha-mode": "all"}}))
	c.declare("new")
	check(declaring("quorum", amqp.Table{"x-queue-type": "quorum"})(c))
	check(c.ExchangeDeclare("x", "direct", false, false, false, false, nil))
	applied := func() (names []string) {
		for _, q := range must(s.Queues(ctx, "/")) {
			names = append(names, q.Name+"="+q.Policy)
		}
		for _, x := range must(s.Exchanges(ctx, "/")) {
			if x.Policy != "" {
				names = append(names, x.Name+"="+x.Policy)
			}
		}
		return names
	}
	equal(t, "with both", fmt.Sprint(applied()), "[new=ha old=ha quorum=all x=all]")
	check(s.ClearPolicy(ctx, "/", "ha"))
	equal(t, "with one", fmt.Sprint(applied()), "[new=all old=all quorum=all x=all]")
	check(s.ClearPolicy(ctx, "/", "all"))
	equal(t, "with none", fmt.Sprint(applied()), "[new= old= quorum=]")
}

func TestQueuesDeclaredDuringAChangeGetTheNewPolicy(t *testing.T) {
	t.Parallel()
	s := startSite(t, broker.Config{})
	c := s.client()
	background(t, func(ctx context.Context) {
		for i := 0; ctx.Err() == nil && i < 5000; i++ {
			must(c.QueueDeclare(fmt.Sprint("q", i), false, false, false, i%5 > 0, nil))
		}
	})
	eventually(t, "it declares", func() bool { return len(must(s.Queues(t.Context(), "/"))) > 0 })
	for limit := range int64(30) {
		check(s.SetPolicy(t.Context(), admin.Policy{Vhost: "/", Name: "p", Pattern: "^q", Definition: admin.Table{"max-length": limit}}))
		for _, q := range must(s.Queues(t.Context(), "/")) {
			equal(t, "the limit of "+q.Name, q.EffectivePolicyDefinition["max-length"], any(limit))
		}
	}
}

func TestAPolicyThatBacktracksIsNeverQuietlySkipped(t *testing.T) {
	t.Parallel()
	s := startSite(t, broker.Config{})
	c, slow := s.client(), admin.Policy{Vhost: "/", Name: "slow", Pattern: backtracker, Definition: admin.Table{"max-length": 1}}
	c.declare(bait)
	failsWith(t, s.SetPolicy(t.Context(), slow), admin.ErrInvalid, "backtracks too much")
	must(c.QueueDelete(bait, false, false, false))
	check(s.SetPolicy(t.Context(), slow))
	equal(t, "refused", strings.HasPrefix(c.verdict(declaring(bait, nil)), "406 PRECONDITION_FAILED - policy 'slow'"), true)
}

func TestADefaultQueueTypeIsForNewQueuesThatCanHaveIt(t *testing.T) {
	s := startSite(t, broker.Config{})
	c := s.client()
	c.declare("old")
	check(s.PutVhost(t.Context(), admin.Vhost{Name: "/", DefaultQueueType: "quorum"}))
	c.declare("old", "new", "new")
	must(c.QueueDeclare("transient", false, false, false, false, nil))
	for name, want := range map[string]string{"old": "classic", "new": "quorum", "transient": "classic"} {
		equal(t, "the type of "+name, s.queue("/", name).Type, want)
	}
}

func TestAPolicyIsNotSetForACallerWhoHasGone(t *testing.T) {
	s := startSite(t, broker.Config{})
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, "failed", s.SetPolicy(gone, admin.Policy{Vhost: "/", Name: "p", Pattern: ".", Definition: admin.Table{"max-length": 1}}) != nil, true)
	equal(t, "policies", len(must(s.Policies(t.Context(), ""))), 0)
}

func TestAPreviewForeseesAPolicyAndChangesNothing(t *testing.T) {
	c, ctx := startActiveActive(t, 3, traits{}), t.Context()
	c.members[0].client().declare("ha1", "plain")
	p := admin.Policy{Vhost: "/", Name: "p", Pattern: "^(ha|amq.topic)", Definition: admin.Table{"ha-mode": "nodes", "ha-params": []string{"n3"}}}
	preview := must(c.admin().PreviewPolicy(ctx, admin.PolicyChange{Policy: p}))
	equal(t, "the queues", asJSON(preview.Queues), `[{"name":"ha1","from":"","to":"p","definition":{"ha-mode":"nodes","ha-params":["n3"]}}]`)
	equal(t, "the moves", fmt.Sprint(preview.Moves), "[{ha1 {false n1 [n1 n2 n3]} {true n3 [n3]}}]")
	equal(t, "policies", len(must(c.admin().Policies(ctx, ""))), 0)
	failsWith(t, errorOf(c.admin().PreviewPolicy(ctx, admin.PolicyChange{Policy: p, Clear: true})), admin.ErrNotFound, "no policy 'p'")

	check(c.admin().SetPolicy(ctx, p))
	c.awaitPlace("ha1", "n3")
	equal(t, "saving it again", asJSON(must(c.admin().PreviewPolicy(ctx, admin.PolicyChange{Policy: p}))), `{"queues":[],"exchanges":[],"moves":[]}`)
	preview = must(c.admin().PreviewPolicy(ctx, admin.PolicyChange{Policy: p, Clear: true}))
	equal(t, "the moves back", fmt.Sprint(preview.Moves), "[{ha1 {true n3 [n3]} {false n1 [n1 n2 n3]}}]")
	p.Definition = admin.Table{"alternate-exchange": "x"}
	equal(t, "the exchange", must(c.admin().PreviewPolicy(ctx, admin.PolicyChange{Policy: p})).Exchanges[0].Name, "amq.topic")
}
