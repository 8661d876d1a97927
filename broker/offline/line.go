package offline

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/warrenmq/warren/broker/internal/backup"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

type line struct {
	Vhost           string     `json:"vhost"`
	Queue           string     `json:"queue"`
	Exchange        string     `json:"exchange"`
	RoutingKey      string     `json:"routing_key"`
	Redelivered     bool       `json:"redelivered"`
	Uncommitted     bool       `json:"uncommitted,omitempty"`
	InTransit       bool       `json:"in_transit,omitempty"`
	SetAside        string     `json:"set_aside,omitempty"`
	Properties      properties `json:"properties"`
	PayloadBytes    int        `json:"payload_bytes"`
	Payload         string     `json:"payload"`
	PayloadEncoding string     `json:"payload_encoding"`
}

type properties struct {
	ContentType     string         `json:"content_type,omitempty"`
	ContentEncoding string         `json:"content_encoding,omitempty"`
	Headers         map[string]any `json:"headers,omitempty"`
	DeliveryMode    uint8          `json:"delivery_mode,omitempty"`
	Priority        uint8          `json:"priority,omitempty"`
	CorrelationID   string         `json:"correlation_id,omitempty"`
	ReplyTo         string         `json:"reply_to,omitempty"`
	Expiration      string         `json:"expiration,omitempty"`
	MessageID       string         `json:"message_id,omitempty"`
	Timestamp       uint64         `json:"timestamp,omitempty"`
	Type            string         `json:"type,omitempty"`
	UserID          string         `json:"user_id,omitempty"`
	AppID           string         `json:"app_id,omitempty"`
	ClusterID       string         `json:"cluster_id,omitempty"`
}

func newLine(c queuedMessage, m *store.Message) (line, error) {
	if m.Lost {
		return line{}, errors.New("the message was lost earlier")
	}
	p, malformed := wire.DecodeProperties(m.Properties)
	if malformed != nil {
		return line{}, malformed
	}
	headers, err := wire.DecodeTable(p.Headers)
	l := line{
		Vhost: text(c.queue.Vhost), Queue: text(backup.NameOf(c.queue)), Exchange: text(m.Exchange), RoutingKey: text(m.RoutingKey),
		Redelivered: c.redelivered, Uncommitted: c.uncommitted, InTransit: c.queue.InTransit(),
		Properties: properties{
			text(p.ContentType), text(p.ContentEncoding), table(headers), p.DeliveryMode, p.Priority,
			text(p.CorrelationID), text(p.ReplyTo), text(p.Expiration), text(p.MessageID), p.Timestamp,
			text(p.Type), text(p.UserID), text(p.AppID), text(p.ClusterID),
		},
		PayloadBytes: len(m.Body),
	}
	if utf8.Valid(m.Body) {
		l.Payload, l.PayloadEncoding = string(m.Body), "string"
	} else {
		l.Payload, l.PayloadEncoding = base64.StdEncoding.EncodeToString(m.Body), "base64"
	}
	return l, err
}

// text keeps the bytes that JSON would replace.
func text[T string | []byte](raw T) string {
	if s := string(raw); utf8.ValidString(s) {
		return s
	}
	return "Not UTF-8, base64 is: " + base64.StdEncoding.EncodeToString([]byte(raw))
}

func table(t wire.Table) map[string]any {
	plain := make(map[string]any, len(t))
	for name, v := range t {
		plain[text(name)] = value(v)
	}
	return plain
}

func value(field any) any {
	switch v := field.(type) {
	case wire.Table:
		return table(v)
	case []any:
		for i := range v {
			v[i] = value(v[i])
		}
	case string:
		return text(v)
	case []byte:
		return text(v)
	case wire.Decimal:
		return json.Number(fmt.Sprintf("%de-%d", v.Value, v.Scale))
	case float32:
		return float(v)
	case float64:
		return float(v)
	}
	return field
}

func float[T float32 | float64](v T) any {
	if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
		return fmt.Sprint(v)
	}
	return v
}
