package migrate_test

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/migrate"
)

func TestADrainNamesThePortThatRabbitMQHasInstead(t *testing.T) {
	for _, c := range []struct{ scheme, listener, advice string }{
		{"amqp", "amqp/ssl", "--from-amqp amqps://rabbit:7000"},
		{"amqps", "amqp", "--from-amqp amqp://rabbit:7000"},
		{"amqp", "amqp", ""},
		{"amqps", "amqp/ssl", ""},
	} {
		overview := fmt.Sprintf(`{"rabbitmq_version": "4.2.0", "node": "r", "listeners": [{"node": "r", "protocol": %q, "port": 7000}]}`, c.listener)
		m, err := migrate.Open(t.Context(), migrate.Config{
			RabbitMQ: answering(map[string]string{"/api/overview": overview}), Warren: answering(nil), Source: amqp.URI{Scheme: c.scheme, Host: "rabbit"},
		})
		if err != nil {
			t.Fatal(err)
		}
		_, err = m.Drain(t.Context(), migrate.DrainOptions{Nodes: []amqp.URI{{}}})
		if (err == nil) != (c.advice == "") || !strings.Contains(fmt.Sprint(err), c.advice) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
