package compat

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/compat/internal/differential"
	"github.com/warrenmq/warren/test/compat/internal/frames"
)

const traveller, travellersPassword = "traveller", "pässwörd"

// tradeDefinitions has a client and an operator set RabbitMQ up, and takes that to Warren and back.
func (b *brokers) tradeDefinitions(t *testing.T) {
	ctx := t.Context()
	for _, put := range []struct {
		path string
		body frames.Table
	}{
		{"vhosts/trip", nil},
		{"users/" + traveller, frames.Table{"password": travellersPassword, "tags": "management,policymaker"}},
		{"user-limits/" + traveller + "/max-channels", frames.Table{"value": 20}},
		{"permissions/trip/" + traveller, frames.Table{"configure": `^(?!secret\.).*`, "write": ".*", "read": ".*"}},
		{"topic-permissions/trip/" + traveller, frames.Table{"exchange": "amq.topic", "write": "^{username}", "read": ".*"}},
		{"vhost-limits/trip/max-queues", frames.Table{"value": 10}},
		{"policies/trip/short", frames.Table{"pattern": `^(?!amq\.).*`, "apply-to": "queues", "priority": -1, "definition": frames.Table{"max-length": 100}}},
		{"operator-policies/trip/cap", frames.Table{"pattern": "", "apply-to": "queues", "priority": 0, "definition": frames.Table{"message-ttl": 3_600_000}}},
		{"global-parameters/trip", frames.Table{"value": frames.Table{"stops": []any{1, "two"}}}},
	} {
		must(t, b.rabbit.Request(ctx, http.MethodPut, put.path, put.body))
	}
	forget := func() {
		for _, path := range []string{"vhosts/trip", "users/" + traveller, "global-parameters/trip"} {
			must(t, b.rabbit.Request(ctx, http.MethodDelete, path, nil))
		}
	}
	travel(t, b.Reference, true)
	original, err := b.rabbit.Export(ctx)
	must(t, err)

	file := filepath.Join(t.TempDir(), "definitions.json")
	must(t, os.WriteFile(file, []byte(original), 0o600))
	_, err = b.node.Ctl("import_definitions", file)
	must(t, err)
	travel(t, b.Subject, false)
	travel(t, b.Subject, true)
	exported, err := b.node.Ctl("export_definitions", "-", "--for", b.rabbit.Series)
	must(t, err)

	forget()
	must(t, b.rabbit.Import(ctx, exported))
	travel(t, b.Reference, false)
	returned, err := b.rabbit.Export(ctx)
	must(t, err)
	if before, after := itemsOf(t, original), itemsOf(t, returned); !slices.Equal(before, after) {
		t.Errorf("RabbitMQ had:\n%s\nand got back:\n%s", strings.Join(before, "\n"), strings.Join(after, "\n"))
	}
	forget()
}

// travel logs in and sends a message through both bindings. Only if it is to declare them does it say what they are.
func travel(t *testing.T, through differential.Broker, declare bool) {
	t.Helper()
	conn, err := amqp.DialConfig("amqp://broker/trip", amqp.Config{
		SASL: []amqp.Authentication{&amqp.PlainAuth{Username: traveller, Password: travellersPassword}},
		Dial: func(string, string) (net.Conn, error) { return through.Dial(t.Context()) },
	})
	must(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	must(t, err)
	headers := amqp.Table{"id": int64(1<<53 + 1), "weight": 2.0}
	if declare {
		must(t, ch.ExchangeDeclare("sorter", "headers", true, false, false, false, amqp.Table{"alternate-exchange": "amq.fanout"}))
		_, err = ch.QueueDeclare("größe", true, false, false, false, amqp.Table{"x-message-ttl": int32(600_000), "x-max-priority": uint8(3)})
		must(t, err)
		must(t, ch.ExchangeBind("sorter", "in", "amq.direct", false, nil))
		must(t, ch.QueueBind("größe", "", "sorter", false, headers))
	}
	must(t, ch.Confirm(false))
	sent, err := ch.PublishWithDeferredConfirm("amq.direct", "in", false, false, amqp.Publishing{Headers: headers})
	must(t, err)
	if !sent.Wait() {
		t.Fatalf("%s has not confirmed the message", through.Name)
	}
	if _, arrived, err := ch.Get("größe", true); !arrived {
		t.Fatalf("%s has not routed the message: %v", through.Name, err)
	}
}

// itemsOf returns a file's items in an order and a layout of their own.
func itemsOf(t *testing.T, file string) (items []string) {
	decoder := json.NewDecoder(strings.NewReader(file))
	decoder.UseNumber()
	var sections map[string]any
	must(t, decoder.Decode(&sections))
	for name, section := range sections {
		list, _ := section.([]any)
		for _, item := range list {
			text, err := json.Marshal(item)
			must(t, err)
			items = append(items, name+" "+string(text))
		}
	}
	slices.Sort(items)
	return items
}
