package migrate_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker/migrate"
)

// answering gives an empty list for any other route.
func answering(answers map[string]string) migrate.API {
	return func(_ context.Context, _, route string, _, answer any) error {
		path, _, _ := strings.Cut(route, "?")
		if text, known := answers[path]; known {
			return json.Unmarshal([]byte(text), answer)
		}
		return nil
	}
}

func TestASurveyCountsTheClientsOfAMQP1(t *testing.T) {
	rabbit := answering(map[string]string{
		"/api/overview":    `{"rabbitmq_version": "4.2.0", "listeners": [{"protocol": "amqp", "port": 5672}]}`,
		"/api/vhosts":      `[{"name": "old"}, {"name": "new"}]`,
		"/api/definitions": `{}`,
		"/api/connections": `[{"vhost": "new", "protocol": "AMQP 1-0"}, {"vhost": "old", "protocol": "AMQP 0-9-1"}, {"vhost": "old", "protocol": "Direct 0-9-1"}]`,
	})
	for vhost, want := range map[string]bool{"": true, "new": true, "old": false} {
		m, err := migrate.Open(t.Context(), migrate.Config{RabbitMQ: rabbit, Warren: answering(nil), Vhost: vhost})
		if err != nil {
			t.Fatal(err)
		}
		survey, _, err := m.Survey(t.Context())
		if findings := fmt.Sprint(survey.Findings); err != nil || strings.Contains(findings, "so 1 connection cannot move") != want {
			t.Errorf("for the vhost %q, got %s, %v", vhost, findings, err)
		}
	}
}
