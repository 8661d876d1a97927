package admin

import (
	"context"

	"github.com/warrenmq/warren/broker/internal/seal"
)

// The components of the parameters that define links.
const (
	ShovelComponent      = "shovel"
	UpstreamComponent    = "federation-upstream"
	UpstreamSetComponent = "federation-upstream-set"
)

// Links is the shovels and the federation that the active runs. Its operations return as those of [Broker] do.
type Links interface {
	seal.Required

	// Status takes "" to mean all virtual hosts.
	Status(ctx context.Context, vhost string) (LinkStatus, error)
	// Restart has a link connect again at once.
	Restart(ctx context.Context, vhost, id string) error
}

// LinkStatus is sorted, and has no login in it.
type LinkStatus struct {
	Shovels    []Shovel
	Federation []FederationLink
}

// LinkState is what a link is doing.
type LinkState string

// The states of a link.
const (
	LinkStarting LinkState = "starting"
	LinkRunning  LinkState = "running"
	// LinkBlocked is connected, to a destination that has an alarm or refuses a message.
	LinkBlocked LinkState = "blocked"
	LinkPaused  LinkState = "paused"
	// LinkFailed lasts until a new try has succeeded. ShovelFailed is RabbitMQ's word for the same in a shovel.
	LinkFailed   LinkState = "error"
	ShovelFailed LinkState = "terminated"
)

// Link is what every kind has. It starts afresh when the link is changed, and at a takeover.
type Link struct {
	ID    string `json:"id"`
	Vhost string `json:"vhost"`
	Node  string `json:"node"`
	// Timestamp is when it came into its state, in UTC.
	Timestamp string `json:"timestamp"`
	// Pending counts the messages that it has sent or is to send again, and that are not confirmed.
	Forwarded   uint64 `json:"forwarded"`
	Pending     int64  `json:"pending"`
	Failures    uint64 `json:"failures"`
	LastError   string `json:"last_error,omitempty"`
	LastErrorAt string `json:"last_error_at,omitempty"`
}

// Shovel is the status of one.
type Shovel struct {
	Link
	Name  string    `json:"name"`
	Type  string    `json:"type"`
	State LinkState `json:"state"`
	// Reason is why it has failed or is blocked.
	Reason string `json:"reason,omitempty"`

	SourceProtocol string `json:"src_protocol"`
	SourceURI      string `json:"src_uri"`
	SourceQueue    string `json:"src_queue,omitempty"`
	SourceExchange string `json:"src_exchange,omitempty"`
	SourceKey      string `json:"src_exchange_key,omitempty"`

	DestinationProtocol string `json:"dest_protocol"`
	DestinationURI      string `json:"dest_uri"`
	DestinationQueue    string `json:"dest_queue,omitempty"`
	DestinationExchange string `json:"dest_exchange,omitempty"`
	DestinationKey      string `json:"dest_exchange_key,omitempty"`
}

// FederationLink is the status of the link from one upstream to an exchange or a queue, as Type says.
type FederationLink struct {
	Link
	Type     string    `json:"type"`
	Upstream string    `json:"upstream"`
	URI      string    `json:"uri"`
	Status   LinkState `json:"status"`
	// Error is why it has failed or is blocked.
	Error string `json:"error,omitempty"`

	Exchange         string `json:"exchange,omitempty"`
	UpstreamExchange string `json:"upstream_exchange,omitempty"`
	Queue            string `json:"queue,omitempty"`
	UpstreamQueue    string `json:"upstream_queue,omitempty"`
}
