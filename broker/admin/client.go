package admin

import (
	"context"
	"net/url"
	"strings"

	"github.com/warrenmq/warren/broker/internal/seal"
)

// Unrestricted stands in for a user who has every permission, and may publish with any user_id. No user has that name, which is not UTF-8.
const Unrestricted = "\xff"

// Client is what one user could do over AMQP, by the same rules. Each operation returns as those
// of [Broker] do. One that the user's permissions forbid fails with ErrNotAuthorised.
type Client interface {
	seal.Required

	// DeclareExchange ignores x's Policy and MessageStats. It and DeclareQueue
	// fail with ErrInvalid if one of that name exists and is not equivalent.
	DeclareExchange(ctx context.Context, x Exchange) (created bool, err error)
	DeleteExchange(ctx context.Context, vhost, name string, ifUnused bool) error
	DeclareQueue(ctx context.Context, q QueueDeclaration) (created bool, err error)
	PurgeQueue(ctx context.Context, vhost, name string) (int, error)
	DeleteQueue(ctx context.Context, vhost, name string, only DeleteConditions) (int, error)

	// Bind ignores b's PropertiesKey, and returns it.
	Bind(ctx context.Context, b Binding) (propertiesKey string, err error)
	// Unbind goes by b's PropertiesKey, and not by its RoutingKey and Arguments.
	Unbind(ctx context.Context, b Binding) error

	// Publish returns once the message is confirmed. It fails with ErrRefused if a queue or an alarm refuses it.
	Publish(ctx context.Context, vhost string, m Message) (routed bool, err error)
	// Get takes messages from the head of a queue. Requeueing them does not count against a delivery limit.
	// It may return fewer than the queue has and the caller asks for, since one call is limited in messages, bytes and time.
	Get(ctx context.Context, vhost, queue string, options GetOptions) ([]Fetched, error)
}

// QueueDeclaration is a queue that is not exclusive.
type QueueDeclaration struct {
	Name       string `json:"name"`
	Vhost      string `json:"vhost"`
	Durable    bool   `json:"durable"`
	AutoDelete bool   `json:"auto_delete"`
	Arguments  Table  `json:"arguments"`
	// Node is where the client counts as being, for the first master of a mirrored queue. Empty is the active.
	Node string `json:"node,omitempty"`
}

// Message is one that is published or fetched.
type Message struct {
	Exchange, RoutingKey string
	Properties           Properties
	Body                 []byte
}

// Properties are a message's. One that is nil is absent.
type Properties struct {
	ContentType     *string `json:"content_type,omitempty"`
	ContentEncoding *string `json:"content_encoding,omitempty"`
	Headers         Table   `json:"headers,omitzero"`
	DeliveryMode    uint8   `json:"delivery_mode,omitempty"`
	Priority        uint8   `json:"priority,omitempty"`
	CorrelationID   *string `json:"correlation_id,omitempty"`
	ReplyTo         *string `json:"reply_to,omitempty"`
	Expiration      *string `json:"expiration,omitempty"`
	MessageID       *string `json:"message_id,omitempty"`
	Timestamp       uint64  `json:"timestamp,omitempty"`
	Type            *string `json:"type,omitempty"`
	UserID          *string `json:"user_id,omitempty"`
	AppID           *string `json:"app_id,omitempty"`
	ClusterID       *string `json:"cluster_id,omitempty"`
}

// AckMode says what becomes of the messages that a get has taken.
type AckMode string

// The ack modes. A message that is rejected and not requeued is dead-lettered.
const (
	AckRequeue    AckMode = "ack_requeue_true"
	AckRemove     AckMode = "ack_requeue_false"
	RejectRequeue AckMode = "reject_requeue_true"
	RejectRemove  AckMode = "reject_requeue_false"
)

// GetOptions are an operator's choices.
type GetOptions struct {
	Count   int
	AckMode AckMode
	// Truncate is the most of each body that is returned. Nil is all of it.
	Truncate *uint64
}

// Fetched is a message that a get has taken.
type Fetched struct {
	Message
	// BodyBytes is the size before any truncation.
	BodyBytes   uint64
	Redelivered bool
	// Remaining counts the ready messages behind it.
	Remaining int
}

// SamePropertiesKey compares the PropertiesKey of two bindings, of which either may have its routing key unescaped, as RabbitMQ allows.
func SamePropertiesKey(a, b string) bool {
	plain := func(key string) [2]string {
		routingKey, hash, _ := strings.Cut(key, "~")
		if unescaped, err := url.QueryUnescape(routingKey); err == nil {
			routingKey = unescaped
		}
		return [2]string{routingKey, hash}
	}
	return plain(a) == plain(b)
}
