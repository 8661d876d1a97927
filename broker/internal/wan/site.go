package wan

import (
	"context"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// Site is the cluster that links run in. A revision of zero stands for none.
type Site interface {
	// AwaitDefinitions returns once this node is active, and they may differ from those of the revision seen.
	AwaitDefinitions(ctx context.Context, seen uint64) (Definitions, uint64, error)
	// AwaitBindings is the same for those that lead from an exchange. They are committed.
	AwaitBindings(ctx context.Context, vhost, exchange string, seen uint64) ([]Binding, uint64, error)
	// AwaitDemand returns once it is, or is not, the case that a queue's consumers wait for more than it has.
	AwaitDemand(ctx context.Context, vhost, queue string, wanted bool) error
	// Confirm returns once all so far is committed, and the node has shown that it is still active.
	Confirm(ctx context.Context) error
	// ClearFinished removes a shovel's parameter, unless that has changed.
	ClearFinished(ctx context.Context, p Parameter) error
}

// Definitions are all that decides which links there are.
type Definitions struct {
	// ClusterName is empty unless it has been set.
	ClusterName string
	Parameters  []Parameter
	Federated   []Federated
}

// Parameter is a shovel, an upstream or a set of upstreams.
type Parameter struct {
	Vhost, Component, Name, Value string
	Creator                       Creator
	// Finishes tells a shovel that has just been set again from the same one that has finished.
	Finishes uint64
}

// Creator is whose permissions a link has in this cluster.
type Creator struct {
	// Name is empty for a node's operator, who has them all.
	Name          string
	Administrator bool
	// Grants changes when their permissions do, which restarts their links.
	Grants string
}

// Federated is an exchange or a queue whose policy names an Upstream or a Set.
type Federated struct {
	Vhost, Name string
	// ExchangeType is empty for a queue.
	ExchangeType        string
	Durable, AutoDelete bool
	Arguments           wire.Table
	Upstream, Set       string
}

// Binding is one of an exchange's, with its arguments encoded.
type Binding struct{ Key, Arguments string }

// PurposeArgument marks the queues and exchanges that links make, which are never federated.
const PurposeArgument = "x-internal-purpose"

// IdentityProperty is the server property that tells a Warren from a RabbitMQ.
const IdentityProperty = "cluster_id"
