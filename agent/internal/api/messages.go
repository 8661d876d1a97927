package api

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

const (
	publishBody gate.BodyLimit = 16 << 20
	// alivenessQueue is kept, so that a frequent test declares nothing new.
	alivenessQueue = "aliveness-test"
)

func addMessageRoutes(t routes) {
	t.add("POST /api/exchanges/{vhost}/{name}/publish", gate.Management, publishBody, gate.Unaudited, publish)
	t.change("POST /api/queues/{vhost}/{name}/get", gate.Management, gate.Audited("get messages", "count", "ackmode"), getMessages)
	t.read("/api/aliveness-test/{vhost}", gate.Management, testAliveness)
}

type properties admin.Properties

func (p *properties) UnmarshalJSON(encoded []byte) error {
	if isEmptyList(encoded) {
		return nil
	}
	var given struct {
		admin.Properties
		Headers      table   `json:"headers"`
		DeliveryMode integer `json:"delivery_mode"`
		Priority     integer `json:"priority"`
		Timestamp    integer `json:"timestamp"`
	}
	if err := json.Unmarshal(encoded, &given); err != nil {
		return err
	}
	if min(given.DeliveryMode, given.Priority, given.Timestamp) < 0 || max(given.DeliveryMode, given.Priority) > math.MaxUint8 {
		return errors.New("delivery_mode and priority must be from 0 to 255, and timestamp 0 or more")
	}
	*p = properties(given.Properties)
	p.Headers, p.DeliveryMode, p.Priority, p.Timestamp = given.Headers, uint8(given.DeliveryMode), uint8(given.Priority), uint64(given.Timestamp)
	return nil
}

func publish(r request) (any, error) {
	var body struct {
		RoutingKey *string    `json:"routing_key"`
		Properties properties `json:"properties"`
		Payload    *string    `json:"payload"`
		Encoding   string     `json:"payload_encoding"`
	}
	err := Decode(r.Request, &body)
	if err != nil {
		return nil, err
	} else if body.RoutingKey == nil || body.Payload == nil {
		return nil, admin.ErrInvalid.Errorf("the body must hold a routing_key and a payload")
	}
	m := admin.Message{Exchange: r.exchange("name"), RoutingKey: *body.RoutingKey, Properties: admin.Properties(body.Properties)}
	switch body.Encoding {
	case "string":
		m.Body = []byte(*body.Payload)
	case "base64":
		if m.Body, err = base64.StdEncoding.DecodeString(*body.Payload); err != nil {
			return nil, admin.ErrInvalid.Errorf("the payload is not base64: %v", err)
		}
	default:
		return nil, admin.ErrInvalid.Errorf("the payload_encoding cannot be %.40q: use string or base64", body.Encoding)
	}
	routed, err := r.client().Publish(r.ctx, r.vhost(), m)
	return map[string]bool{"routed": routed}, err
}

type shownMessage struct {
	PayloadBytes uint64           `json:"payload_bytes"`
	Redelivered  bool             `json:"redelivered"`
	Exchange     string           `json:"exchange"`
	RoutingKey   string           `json:"routing_key"`
	MessageCount int              `json:"message_count"`
	Properties   admin.Properties `json:"properties"`
	Payload      string           `json:"payload"`
	Encoding     string           `json:"payload_encoding"`
}

func getMessages(r request) (any, error) {
	var body struct {
		Count    integer       `json:"count"`
		AckMode  admin.AckMode `json:"ackmode"`
		Encoding string        `json:"encoding"`
		Truncate *integer      `json:"truncate"`
	}
	if err := Decode(r.Request, &body); err != nil {
		return nil, err
	}
	options := admin.GetOptions{Count: int(body.Count), AckMode: body.AckMode}
	switch {
	case body.Encoding != "auto" && body.Encoding != "base64":
		return nil, admin.ErrInvalid.Errorf("the encoding cannot be %.40q: use auto or base64", body.Encoding)
	case body.Truncate != nil && *body.Truncate < 0:
		return nil, admin.ErrInvalid.Errorf("truncate must be 0 or more")
	case body.Truncate != nil:
		options.Truncate = new(uint64(*body.Truncate))
	}
	fetched, err := r.client().Get(r.ctx, r.vhost(), r.name("name"), options)
	shown := make([]shownMessage, len(fetched))
	for i, m := range fetched {
		payload, encoding := string(m.Body), "string"
		if body.Encoding == "base64" || !utf8.Valid(m.Body) {
			payload, encoding = base64.StdEncoding.EncodeToString(m.Body), "base64"
		}
		shown[i] = shownMessage{m.BodyBytes, m.Redelivered, m.Exchange, m.RoutingKey, m.Remaining, m.Properties, payload, encoding}
	}
	return shown, err
}

func testAliveness(r request) (any, error) {
	client := r.client()
	if _, err := client.DeclareQueue(r.ctx, admin.QueueDeclaration{Vhost: r.vhost(), Name: alivenessQueue}); err != nil {
		return nil, err
	}
	_, err := client.Publish(r.ctx, r.vhost(), admin.Message{RoutingKey: alivenessQueue, Body: []byte("test_message")})
	if errors.Is(err, admin.ErrRefused) { // which is the cluster's fault, and not the request's
		return nil, errors.New(err.Error())
	} else if err != nil {
		return nil, err
	}
	fetched, err := client.Get(r.ctx, r.vhost(), alivenessQueue, admin.GetOptions{Count: 1, AckMode: admin.AckRemove})
	if err == nil && len(fetched) == 0 {
		err = errors.New("the test message did not come back from the queue " + alivenessQueue)
	}
	return map[string]string{"status": "ok"}, err
}
