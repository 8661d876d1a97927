package admin

import "encoding/json"

// Limits are those of a virtual host or a user, by name. A negative one is no limit.
type Limits = map[string]int

// The names of limits. A virtual host has the first two, and a user the last two.
const (
	MaxQueues      = "max-queues"
	MaxConnections = "max-connections"
	MaxChannels    = "max-channels"
)

// VhostLimits are counted over the whole cluster.
type VhostLimits struct {
	Vhost string `json:"vhost"`
	Value Limits `json:"value"`
}

// UserLimits are counted over the whole cluster.
type UserLimits struct {
	User  string `json:"user"`
	Value Limits `json:"value"`
}

// Parameter is a runtime parameter, whose Component says what its Value means.
type Parameter struct {
	Vhost     string          `json:"vhost"`
	Component string          `json:"component"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
	// Creator is the user whose permissions a link has. With none it has all, as a node's operator does.
	Creator string `json:"creator,omitempty"`
}

// As in RabbitMQ, all of a virtual host's limits together are a parameter too, of this component and name.
const (
	VhostLimitsComponent = "vhost-limits"
	VhostLimitsName      = "limits"
)

// GlobalParameter belongs to the cluster. Its Value is any JSON.
type GlobalParameter struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// ClusterNameParameter is the global parameter, a string, that names the cluster.
const ClusterNameParameter = "cluster_name"
