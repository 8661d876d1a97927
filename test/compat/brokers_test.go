package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/compat/internal/differential"
	"github.com/warrenmq/warren/test/compat/internal/frames"
	"github.com/warrenmq/warren/test/compat/internal/rabbitmq"
	"github.com/warrenmq/warren/test/internal/lab"
)

// brokers is Warren and RabbitMQ, and the differences between them that are known.
type brokers struct {
	differential.Pair
	avoided []*regexp.Regexp
	network *lab.Network
	node    *lab.Node
	rabbit  *rabbitmq.Server
}

func startBrokers(t *testing.T) *brokers {
	t.Helper()
	c := startAlone(t, func(config lab.Config) { config.Set("dedup.port", 6379) })
	node, rabbit := c.Nodes[0], rabbitmq.Start(t, c.Network)
	_, err := node.Ctl("add_user", differential.RestrictedUser, lab.Password)
	must(t, err)
	must(t, rabbit.Request(t.Context(), http.MethodPut, "users/"+differential.RestrictedUser, frames.Table{"password": lab.Password, "tags": ""}))

	b := &brokers{network: c.Network, node: node, rabbit: rabbit, Pair: differential.Pair{
		Reference: differential.Broker{
			Name: "RabbitMQ",
			Dial: rabbit.Dial,
			Admin: func(ctx context.Context, m frames.Method) error {
				verb, path := managementRoute(m)
				return rabbit.Request(ctx, verb, path, m.Fields)
			},
		},
		Subject: differential.Broker{
			Name:  "Warren",
			Dial:  func(ctx context.Context) (net.Conn, error) { return dialOn(ctx, node) },
			Admin: func(_ context.Context, m frames.Method) error { return agentctl(t, node, m) },
		},
	}}
	b.allowKnownDifferences(t, rabbit.Series)
	return b
}

// activeActive returns the same RabbitMQ beside a spread cluster.
func (b brokers) activeActive(t *testing.T) *brokers {
	c := startSpread(t, asItIs)
	_, err := c.Nodes[0].Ctl("add_user", differential.RestrictedUser, lab.Password)
	must(t, err)
	b.Subject.Dial, b.avoided = c.dial, append(slices.Clip(b.avoided), refusedTransactions)
	b.Subject.Admin = func(_ context.Context, m frames.Method) error {
		if definition, given := m.Fields["definition"].(frames.Table); given && m.Name == "set_operator_policy" { // it displaces the one that mirrors
			m.Fields, definition = maps.Clone(m.Fields), maps.Clone(definition)
			m.Fields["definition"], definition["ha-mode"] = definition, "all"
		}
		return agentctl(t, c.Nodes[0], m)
	}
	return &b
}

func agentctl(t *testing.T, node *lab.Node, m frames.Method) error {
	_, err := node.Ctl(append([]string{m.Name}, agentctlArguments(t, m)...)...)
	return err
}

func managementRoute(m frames.Method) (verb, path string) {
	action, subject, _ := strings.Cut(m.Name, "_")
	return map[string]string{"set": http.MethodPut, "clear": http.MethodDelete}[action], map[string]string{
		"policy":            "policies/%2F/" + m.Text("name"),
		"operator_policy":   "operator-policies/%2F/" + m.Text("name"),
		"permissions":       "permissions/%2F/" + differential.RestrictedUser,
		"topic_permissions": "topic-permissions/%2F/" + differential.RestrictedUser,
	}[subject]
}

func agentctlArguments(t *testing.T, m frames.Method) []string {
	switch m.Name {
	case "set_policy", "set_operator_policy":
		definition, err := json.Marshal(m.Fields["definition"])
		if err != nil {
			t.Errorf("%s: %v", m, err)
		}
		return []string{"--priority", fmt.Sprint(m.Number("priority")), "--apply-to", m.Text("apply-to"), m.Text("name"), m.Text("pattern"), string(definition)}
	case "clear_policy", "clear_operator_policy":
		return []string{m.Text("name")}
	case "set_permissions":
		return []string{differential.RestrictedUser, m.Text("configure"), m.Text("write"), m.Text("read")}
	case "set_topic_permissions":
		return []string{differential.RestrictedUser, m.Text("exchange"), m.Text("write"), m.Text("read")}
	default:
		return []string{differential.RestrictedUser}
	}
}
