package admin

// Queue is a queue as it is now.
type Queue struct {
	Name       string `json:"name"`
	Vhost      string `json:"vhost"`
	Type       string `json:"type"`
	Node       string `json:"node"`
	State      string `json:"state"`
	Durable    bool   `json:"durable"`
	AutoDelete bool   `json:"auto_delete"`
	Exclusive  bool   `json:"exclusive"`
	// OwnerPID is that of an exclusive queue's connection.
	OwnerPID  string `json:"owner_pid"`
	Arguments Table  `json:"arguments"`

	Policy                    string `json:"policy"`
	OperatorPolicy            string `json:"operator_policy"`
	EffectivePolicyDefinition Table  `json:"effective_policy_definition"`

	// Messages is the next two, and any dead letters that cannot be forwarded yet.
	Messages               int    `json:"messages"`
	MessagesReady          int    `json:"messages_ready"`
	MessagesUnacknowledged int    `json:"messages_unacknowledged"`
	MessageBytesReady      int64  `json:"message_bytes_ready"`
	Consumers              int    `json:"consumers"`
	ExclusiveConsumerTag   string `json:"exclusive_consumer_tag"`
	// DeduplicationKeys are those that it remembers. DuplicatesDropped starts again when it moves or fails over.
	DeduplicationKeys int64  `json:"deduplication_keys"`
	DuplicatesDropped uint64 `json:"duplicates_dropped"`
	// MessageStats is nil until there is something to count, here and in the types below.
	MessageStats *MessageStats `json:"message_stats,omitempty"`

	// Mirrored is set if it has a volume of its own. Node is its master, or else the active.
	Mirrored bool `json:"mirrored"`
	// MinCopies is how many must be in sync for a mirrored queue to confirm.
	MinCopies int `json:"min_copies,omitempty"`
	// Mirrors are the other nodes that hold it or are to. Those that are synchronised are listed by seniority.
	Mirrors             []string        `json:"slave_nodes"`
	SynchronisedMirrors []string        `json:"synchronised_slave_nodes"`
	WaitingMirrors      []string        `json:"waiting_mirrors,omitempty"`
	Syncs               map[string]Sync `json:"syncs,omitempty"`
	MovingTo            string          `json:"moving_to,omitempty"`
	// Reason says why its State is "starting" or "down" and not "running", or why it confirms nothing.
	Reason string `json:"reason,omitempty"`
}

// Exchange is an exchange. The default one has the empty name.
type Exchange struct {
	Name       string `json:"name"`
	Vhost      string `json:"vhost"`
	Type       string `json:"type"`
	Durable    bool   `json:"durable"`
	AutoDelete bool   `json:"auto_delete"`
	Internal   bool   `json:"internal"`
	Arguments  Table  `json:"arguments"`
	Policy     string `json:"policy"`

	MessageStats *ExchangeStats `json:"message_stats,omitempty"`
}

// Binding leads from an exchange to a queue or another exchange.
type Binding struct {
	Source      string `json:"source"`
	Vhost       string `json:"vhost"`
	Destination string `json:"destination"`
	// DestinationType is "queue" or "exchange".
	DestinationType string `json:"destination_type"`
	RoutingKey      string `json:"routing_key"`
	Arguments       Table  `json:"arguments"`
	PropertiesKey   string `json:"properties_key"`
}

// Connection is a client that has logged in.
type Connection struct {
	// Name is "CLIENT:PORT -> SERVER:PORT".
	Name string `json:"name"`
	// PID stands in for RabbitMQ's process id. No two connections have the same.
	PID   string `json:"pid"`
	Node  string `json:"node"`
	User  string `json:"user"`
	Vhost string `json:"vhost"`
	// State is "running", or during an alarm "blocking" until it publishes and then "blocked".
	State    string `json:"state"`
	Channels int    `json:"channels"`

	Host     string `json:"host"`
	Port     int    `json:"port"`
	PeerHost string `json:"peer_host"`
	PeerPort int    `json:"peer_port"`

	SSL             bool   `json:"ssl"`
	SSLProtocol     string `json:"ssl_protocol"`
	SSLCipher       string `json:"ssl_cipher"`
	PeerCertSubject string `json:"peer_cert_subject"`
	PeerCertIssuer  string `json:"peer_cert_issuer"`

	Protocol      string `json:"protocol"`
	AuthMechanism string `json:"auth_mechanism"`
	// Timeout is the heartbeat in seconds.
	Timeout          int    `json:"timeout"`
	FrameMax         int    `json:"frame_max"`
	ChannelMax       int    `json:"channel_max"`
	ClientProperties Table  `json:"client_properties"`
	UserProvidedName string `json:"user_provided_name"`
	// ConnectedAt is in milliseconds since 1970.
	ConnectedAt   int64  `json:"connected_at"`
	ReceivedBytes uint64 `json:"recv_oct"`
	SentBytes     uint64 `json:"send_oct"`
}

// Channel is an open channel.
type Channel struct {
	// Name is the connection's, and then the number in brackets.
	Name       string            `json:"name"`
	PID        string            `json:"pid"`
	Number     int               `json:"number"`
	Node       string            `json:"node"`
	User       string            `json:"user"`
	Vhost      string            `json:"vhost"`
	Connection ConnectionDetails `json:"connection_details"`

	Transactional          bool `json:"transactional"`
	Confirm                bool `json:"confirm"`
	ConsumerCount          int  `json:"consumer_count"`
	MessagesUnacknowledged int  `json:"messages_unacknowledged"`
	PrefetchCount          int  `json:"prefetch_count"`
	GlobalPrefetchCount    int  `json:"global_prefetch_count"`

	MessageStats *MessageStats `json:"message_stats,omitempty"`
}

// ConnectionDetails names a channel's connection.
type ConnectionDetails struct {
	Name     string `json:"name"`
	PID      string `json:"pid"`
	PeerHost string `json:"peer_host"`
	PeerPort int    `json:"peer_port"`
}

// Consumer is a subscription to a queue.
type Consumer struct {
	ConsumerTag   string         `json:"consumer_tag"`
	Queue         QueueDetails   `json:"queue"`
	Channel       ChannelDetails `json:"channel_details"`
	AckRequired   bool           `json:"ack_required"`
	Exclusive     bool           `json:"exclusive"`
	PrefetchCount int            `json:"prefetch_count"`
	// Active is false while it waits behind a single active consumer.
	Active    bool  `json:"active"`
	Arguments Table `json:"arguments"`
}

// QueueDetails names a consumer's queue.
type QueueDetails struct {
	Name  string `json:"name"`
	Vhost string `json:"vhost"`
}

// ChannelDetails names a consumer's channel.
type ChannelDetails struct {
	Name           string `json:"name"`
	PID            string `json:"pid"`
	Number         int    `json:"number"`
	User           string `json:"user"`
	ConnectionName string `json:"connection_name"`
	PeerHost       string `json:"peer_host"`
	PeerPort       int    `json:"peer_port"`
}
