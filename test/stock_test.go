package test

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

const (
	deepCount = 1200
	// keyLife is about the longest that a deduplication key can have.
	keyLife = 10 * 365 * 24 * time.Hour
)

var (
	largeBody = bytes.Repeat([]byte("large "), 50_000)
	rounds    = []string{"before", "after"}
)

// stock leaves every kind of entry and state, partly behind a trim and partly after it.
func stock(t *testing.T, c *lab.Cluster, node *lab.Node) {
	for _, command := range [][]string{
		{"add_vhost", "shop"},
		{"add_user", "clerk", "paper"},
		{"set_permissions", "-p", "shop", "clerk", "^a", "^b", "^c"},
		{"set_topic_permissions", "-p", "shop", "clerk", "amq.topic", "^d", "^e"},
		{"set_policy", "letters", "^rejecting$", `{"dead-letter-exchange": "outer"}`},
		{"set_policy", "ha", "^ha$", `{"ha-mode": "all"}`},
		{"set_operator_policy", "bound", "^left$", `{"max-length": 77}`},
		{"set_vhost_limits", "-p", "shop", `{"max-queues": 88}`},
		{"set_user_limits", "clerk", `{"max-channels": 99}`},
		{"set_global_parameter", "site", `"north"`},
		{"set_parameter", "federation-upstream", "south", `{"uri": "amqp://127.0.0.1:1"}`},
		{"mode", "active-active"},
	} {
		ctl(t, node, command...)
	}
	ch := bulk{t, c, "deep", 0}.open(bounded(t))
	for queue, arguments := range map[string]amqp.Table{
		"ranked": {"x-max-priority": 9}, "counted": {"x-queue-type": "quorum"}, "rejecting": nil, "left": nil, "right": nil, "ha": nil,
		"once": {"x-message-deduplication": true, "x-cache-ttl": keyLife.Milliseconds()},
	} {
		_, err := ch.QueueDeclare(queue, true, false, false, false, arguments)
		must(t, err)
	}
	must(t, ch.ExchangeDeclare("outer", "topic", true, false, false, false, nil))
	must(t, ch.ExchangeDeclare("inner", "fanout", true, false, false, false, nil))
	must(t, ch.ExchangeBind("inner", "#", "outer", false, nil))
	must(t, ch.QueueBind("left", "", "inner", false, nil))
	must(t, ch.QueueBind("right", "", "inner", false, nil))
	send := func(key string, message amqp.Publishing) { sendConfirmed(t, ch, key, message) }
	c.WaitFor("the queue to have its volume", func() bool { return activeCluster{c, t}.queue(node, "ha").Mirrored })
	send("ha", amqp.Publishing{Body: []byte("mirrored")})
	bulk{t, c, "deep", 16}.fill(deepCount, anyRoom)
	for _, round := range rounds {
		send("once", keyed(round))
		must(t, dedupClient(t, c, node.IPv4, time.Minute).Set(bounded(t), round, "kept", 0).Err())
		send("ranked", amqp.Publishing{Body: []byte("low " + round), Priority: 1})
		send("ranked", amqp.Publishing{Body: []byte("high " + round), Priority: 8, Headers: amqp.Table{"round": round}})
		send("counted", amqp.Publishing{Body: []byte(round)})
		send("rejecting", amqp.Publishing{Body: largeBody})
		must(t, get(t, ch, "counted").Nack(false, true))
		must(t, get(t, ch, "rejecting").Reject(false))
		if round == "before" {
			written := verify(t, node).Copies[0].LastBlock
			c.WaitFor("a trim", func() bool {
				bulk{t, c, "churn", 64 << 10}.churn(256)
				return verify(t, node).Copies[0].FirstBlock > written
			})
		}
	}
	send("churn", amqp.Publishing{})
}

func keyed(key string) amqp.Publishing {
	return amqp.Publishing{Body: []byte(key), Timestamp: time.Now(), Headers: amqp.Table{"x-deduplication-header": key}}
}

func demandStock(t *testing.T, c *lab.Cluster, node *lab.Node) {
	for command, want := range map[string]string{
		"authenticate_user clerk paper":  "",
		"list_permissions -p shop":       "clerk\t^a\t^b\t^c",
		"list_topic_permissions -p shop": "clerk\tamq.topic\t^d\t^e",
		"list_operator_policies":         "77",
		"list_vhost_limits -p shop":      "88",
		"list_user_limits --user clerk":  "99",
		"list_global_parameters":         "north",
		"list_parameters":                "south",
		"list_policies":                  "letters",
		"list_bindings":                  "outer\texchange\tinner\texchange\t#",
	} {
		demandOutput(t, node, command, want)
	}
	ch := bulk{t, c, "deep", 0}.open(bounded(t))
	var got []string
	for _, queue := range []string{"ranked", "ranked", "ranked", "ranked", "counted", "counted", "left", "left", "right", "right"} {
		d := get(t, ch, queue)
		if bytes.Equal(d.Body, largeBody) {
			d.Body = []byte("large")
		}
		note := cmp.Or(d.Headers["round"], d.Headers["x-delivery-count"], d.Headers["x-first-death-queue"], any("-"))
		got = append(got, fmt.Sprintf("%s %t %v", d.Body, d.Redelivered, note))
	}
	want := strings.Join([]string{
		"high before false before", "high after false after", "low before false -", "low after false -", "before true 2", "after false -",
	}, "\n") + strings.Repeat("\nlarge false rejecting", 4)
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("got the messages\n%s\nwant\n%s", got, want)
	}
	demandAll(t, ch, "ha", "mirrored")
	bulk{t, c, "deep", 16}.drain(deepCount, new(atomic.Int64))
	demandKeys(t, c, node, ch)
	if found := verify(t, node); !found.Sound {
		t.Errorf("agentctl verify found %+v", found)
	}
}

func demandKeys(t *testing.T, c *lab.Cluster, node *lab.Node, ch *amqp.Channel) {
	for _, round := range rounds {
		if value, err := dedupClient(t, c, node.IPv4, time.Minute).Get(bounded(t), round).Result(); value != "kept" {
			t.Errorf("the store's key %s holds %q, %v", round, value, err)
		}
		if original := get(t, ch, "once"); string(original.Body) != round {
			t.Errorf("got %q, want %q", original.Body, round)
		} else if time.Since(original.Timestamp) < keyLife {
			sendConfirmed(t, ch, "once", keyed(round))
		}
	}
	sendConfirmed(t, ch, "once", keyed("new"))
	demandAll(t, ch, "once", "new")
}
