package migrate_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/migrate"
)

func TestADrainNeedsNoOptionButItsNodes(t *testing.T) {
	withoutQueues := answering(map[string]string{"/api/overview": `{"rabbitmq_version": "4.2.0"}`})
	m, err := migrate.Open(t.Context(), migrate.Config{RabbitMQ: withoutQueues, Warren: answering(nil)})
	if err != nil {
		t.Fatal(err)
	}
	if outcomes, err := m.Drain(t.Context(), migrate.DrainOptions{Nodes: []amqp.URI{{}}}); err != nil || len(outcomes) > 0 {
		t.Errorf("with only a node, got %v, %v", outcomes, err)
	}
	if _, err := m.Drain(t.Context(), migrate.DrainOptions{}); err == nil || !strings.Contains(err.Error(), "Nodes is empty") {
		t.Errorf("with no node, got %v", err)
	}
}
