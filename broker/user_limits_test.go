package broker_test

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
)

func TestLimitsAreCountedOverAllNodes(t *testing.T) {
	c, ctx := startActiveActive(t, 3, traits{}), t.Context()
	b := c.admin()
	on := func(i int) site { return site{c.members[i].node, b} }
	on(0).enrol("ann", "shop", ".*", ".*", ".*")
	check(b.SetVhostLimits(ctx, "shop", admin.Limits{admin.MaxConnections: 2, admin.MaxQueues: 1}))
	check(b.SetUserLimits(ctx, "ann", admin.Limits{admin.MaxChannels: 2}))
	dial := func(i int) *amqp.Connection { return must(on(i).tryLogIn("ann", "secret", "shop")) }
	first, second := dial(0), dial(1)
	for i := range 3 {
		_, err := on(i).tryLogIn("ann", "secret", "shop")
		equal(t, "a third connection", fmt.Sprint(err), `Exception (530) Reason: "NOT_ALLOWED - access to vhost 'shop' refused for user 'ann': connection limit (2) is reached"`)
	}
	ch := must(second.Channel())
	must(ch.QueueDeclare("q", true, false, false, false, nil))
	must(first.Channel())
	_, err := first.Channel()
	equal(t, "a third channel", fmt.Sprint(err), `Exception (530) Reason: "NOT_ALLOWED - number of channels opened for user 'ann' has reached the maximum allowed user limit of (2)"`)
	_, err = ch.QueueDeclare("r", true, false, false, false, nil)
	equal(t, "a second queue", strings.Contains(fmt.Sprint(err), "cannot declare queue 'r': queue limit in vhost 'shop' (1) is reached"), true)

	check(dial(2).Close()) // in the place of the first
	check(b.SetVhostLimits(ctx, "shop", admin.Limits{admin.MaxConnections: -1}))
	check(b.SetUserLimits(ctx, "ann", admin.Limits{admin.MaxConnections: 1}))
	_, err = on(2).tryLogIn("ann", "secret", "shop")
	equal(t, "the user's second connection", fmt.Sprint(err), `Exception (530) Reason: "NOT_ALLOWED - connection refused for user 'ann': user connection limit (1) is reached"`)
	must(b.As("ann").Publish(ctx, "shop", admin.Message{})) // which is no connection
	check(b.ClearUserLimits(ctx, "ann", admin.MaxConnections))
	dial(2)
	equal(t, "what is left", asJSON(must(b.UserLimits(ctx, ""))), `[{"user":"ann","value":{"max-channels":2}}]`)
}

func TestAChannelLimitHoldsOnAllNodesOnceItIsSet(t *testing.T) {
	t.Parallel()
	c, ctx := startActiveActive(t, 3, traits{}), t.Context()
	for i := range 60 {
		connection := c.members[1+i%2].dial()
		check(c.admin().SetUserLimits(ctx, "guest", admin.Limits{admin.MaxChannels: 0}))
		_, err := connection.Channel()
		equal(t, "refused", strings.Contains(fmt.Sprint(err), "user limit of (0)"), true)
		check(c.admin().ClearUserLimits(ctx, "guest"))
	}
}
