// Package admin is what an operator can see of a broker and do to it. Its types
// are plain data, with the JSON names of RabbitMQ's management API.
//
// Start with [Broker]. [Client], [Mirroring] and [Links] have the other operations.
package admin

import (
	"context"

	"github.com/warrenmq/warren/broker/internal/seal"
)

// Broker is the operations of an active broker. Each returns only once what it
// changed or saw is committed, and the node has shown that it is still active.
// An error that is not an [*Error] leaves it open whether a change was made.
//
// Lists are sorted. One that takes a virtual host takes "" to mean them all.
type Broker interface {
	seal.Required

	Vhosts(ctx context.Context) ([]Vhost, error)
	// PutVhost makes a virtual host, or replaces its description, tags and default queue type.
	PutVhost(ctx context.Context, v Vhost) error
	// DeleteVhost takes all that is in it too, and closes its connections.
	DeleteVhost(ctx context.Context, name string) error

	Users(ctx context.Context) ([]User, error)
	// AddUser fails with ErrExists where PutUser would replace.
	AddUser(ctx context.Context, u User) error
	PutUser(ctx context.Context, u User) error
	// SetPassword takes the zero Password to mean that none logs in.
	SetPassword(ctx context.Context, user string, p Password) error
	SetUserTags(ctx context.Context, user string, tags []string) error
	// DeleteUser takes the user's permissions too, and closes their connections.
	DeleteUser(ctx context.Context, name string) error
	// Authenticate fails with ErrRefused for an unknown user and a wrong password alike.
	Authenticate(ctx context.Context, user, password string) (User, error)

	Permissions(ctx context.Context, vhost string) ([]Permission, error)
	SetPermission(ctx context.Context, p Permission) error
	ClearPermission(ctx context.Context, vhost, user string) error
	TopicPermissions(ctx context.Context, vhost string) ([]TopicPermission, error)
	SetTopicPermission(ctx context.Context, p TopicPermission) error
	// ClearTopicPermission takes the exchange "" to mean them all.
	ClearTopicPermission(ctx context.Context, vhost, user, exchange string) error

	Policies(ctx context.Context, vhost string) ([]Policy, error)
	SetPolicy(ctx context.Context, p Policy) error
	ClearPolicy(ctx context.Context, vhost, name string) error
	OperatorPolicies(ctx context.Context, vhost string) ([]Policy, error)
	SetOperatorPolicy(ctx context.Context, p Policy) error
	ClearOperatorPolicy(ctx context.Context, vhost, name string) error

	// PreviewPolicy fails as saving or clearing the policy would, and changes nothing.
	PreviewPolicy(ctx context.Context, change PolicyChange) (PolicyPreview, error)

	// VhostLimits and UserLimits list those that have any. The latter takes "" to mean all users.
	// Setting some keeps the others, and clearing none clears all. None of that closes or deletes anything.
	VhostLimits(ctx context.Context, vhost string) ([]VhostLimits, error)
	SetVhostLimits(ctx context.Context, vhost string, limits Limits) error
	ClearVhostLimits(ctx context.Context, vhost string, names ...string) error
	UserLimits(ctx context.Context, user string) ([]UserLimits, error)
	SetUserLimits(ctx context.Context, user string, limits Limits) error
	ClearUserLimits(ctx context.Context, user string, names ...string) error

	// Parameters hides the passwords in links, which only Export has.
	Parameters(ctx context.Context, vhost string) ([]Parameter, error)
	SetParameter(ctx context.Context, p Parameter) error
	ClearParameter(ctx context.Context, vhost, component, name string) error
	GlobalParameters(ctx context.Context) ([]GlobalParameter, error)
	SetGlobalParameter(ctx context.Context, p GlobalParameter) error
	ClearGlobalParameter(ctx context.Context, name string) error

	// Export takes "" to mean all virtual hosts, with the users and what else is in none of them.
	Export(ctx context.Context, vhost string) (Definitions, error)
	// Import adds definitions, unless its report is Refused. It deletes nothing, and leaves existing queues and exchanges as they are.
	Import(ctx context.Context, d Definitions, options ImportOptions) (ImportReport, error)

	Overview(ctx context.Context) (Overview, error)
	Queues(ctx context.Context, vhost string) ([]Queue, error)
	Exchanges(ctx context.Context, vhost string) ([]Exchange, error)
	Bindings(ctx context.Context, vhost string) ([]Binding, error)
	Connections(ctx context.Context, vhost string) ([]Connection, error)
	Channels(ctx context.Context, vhost string) ([]Channel, error)
	Consumers(ctx context.Context, vhost string) ([]Consumer, error)

	// PurgeQueue and DeleteQueue return how many ready messages went.
	PurgeQueue(ctx context.Context, vhost, name string) (int, error)
	DeleteQueue(ctx context.Context, vhost, name string, only DeleteConditions) (int, error)
	// CloseConnection takes a connection's Name or its PID, and tells the client the reason.
	CloseConnection(ctx context.Context, name, reason string) error

	// As acts with a user's permissions, or as [Unrestricted].
	As(user string) Client
}

// DeleteConditions make a deletion fail with ErrRefused unless they hold.
type DeleteConditions struct {
	// IfEmpty counts unacknowledged messages and waiting dead letters too, so that none is lost.
	IfEmpty  bool `json:"if_empty"`
	IfUnused bool `json:"if_unused"`
}
