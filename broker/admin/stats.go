package admin

// Rate is how many a second there were in the last 5 to 10 seconds.
type Rate struct {
	Rate float64 `json:"rate"`
}

// MessageStats count what clients have done. Each node counts for its own clients, from when it began to serve.
// A queue's Publish is the messages that were routed to it, and it has no confirms and nothing unroutable.
type MessageStats struct {
	Publish                 uint64 `json:"publish"`
	PublishDetails          Rate   `json:"publish_details"`
	Confirm                 uint64 `json:"confirm"`
	ConfirmDetails          Rate   `json:"confirm_details"`
	ReturnUnroutable        uint64 `json:"return_unroutable"`
	ReturnUnroutableDetails Rate   `json:"return_unroutable_details"`
	DropUnroutable          uint64 `json:"drop_unroutable"`
	DropUnroutableDetails   Rate   `json:"drop_unroutable_details"`

	Deliver             uint64 `json:"deliver"`
	DeliverDetails      Rate   `json:"deliver_details"`
	DeliverNoAck        uint64 `json:"deliver_no_ack"`
	DeliverNoAckDetails Rate   `json:"deliver_no_ack_details"`
	Get                 uint64 `json:"get"`
	GetDetails          Rate   `json:"get_details"`
	GetNoAck            uint64 `json:"get_no_ack"`
	GetNoAckDetails     Rate   `json:"get_no_ack_details"`
	// DeliverGet is the sum of the last four.
	DeliverGet        uint64 `json:"deliver_get"`
	DeliverGetDetails Rate   `json:"deliver_get_details"`

	GetEmpty         uint64 `json:"get_empty"`
	GetEmptyDetails  Rate   `json:"get_empty_details"`
	Redeliver        uint64 `json:"redeliver"`
	RedeliverDetails Rate   `json:"redeliver_details"`
	Ack              uint64 `json:"ack"`
	AckDetails       Rate   `json:"ack_details"`
}

type statistic struct {
	count *uint64
	rate  *Rate
}

func (s *MessageStats) all() [12]statistic {
	return [...]statistic{
		{&s.Publish, &s.PublishDetails}, {&s.Confirm, &s.ConfirmDetails},
		{&s.ReturnUnroutable, &s.ReturnUnroutableDetails}, {&s.DropUnroutable, &s.DropUnroutableDetails},
		{&s.Deliver, &s.DeliverDetails}, {&s.DeliverNoAck, &s.DeliverNoAckDetails}, {&s.Get, &s.GetDetails}, {&s.GetNoAck, &s.GetNoAckDetails},
		{&s.DeliverGet, &s.DeliverGetDetails}, {&s.GetEmpty, &s.GetEmptyDetails}, {&s.Redeliver, &s.RedeliverDetails}, {&s.Ack, &s.AckDetails},
	}
}

// Add takes in more.
func (s *MessageStats) Add(more MessageStats) {
	others := more.all()
	for i, own := range s.all() {
		*own.count += *others[i].count
		own.rate.Rate += others[i].rate.Rate
	}
}

// ExchangeStats count the messages that clients have published to an exchange, and then once for each queue that they reached.
type ExchangeStats struct {
	PublishIn         uint64 `json:"publish_in"`
	PublishInDetails  Rate   `json:"publish_in_details"`
	PublishOut        uint64 `json:"publish_out"`
	PublishOutDetails Rate   `json:"publish_out_details"`
}

// QueueTotals add up the fields of the same names of some queues.
type QueueTotals struct {
	Messages               int `json:"messages"`
	MessagesReady          int `json:"messages_ready"`
	MessagesUnacknowledged int `json:"messages_unacknowledged"`
}

// ObjectTotals count what exists.
type ObjectTotals struct {
	Connections int `json:"connections"`
	Channels    int `json:"channels"`
	Consumers   int `json:"consumers"`
	Exchanges   int `json:"exchanges"`
	Queues      int `json:"queues"`
}

// Totals are those of a virtual host, a node or the cluster.
type Totals struct {
	MessageStats MessageStats `json:"message_stats"`
	QueueTotals  QueueTotals  `json:"queue_totals"`
	ObjectTotals ObjectTotals `json:"object_totals"`
}

// Add takes in more.
func (t *Totals) Add(more Totals) {
	t.MessageStats.Add(more.MessageStats)
	q, o := &t.QueueTotals, &t.ObjectTotals
	q.Messages += more.QueueTotals.Messages
	q.MessagesReady += more.QueueTotals.MessagesReady
	q.MessagesUnacknowledged += more.QueueTotals.MessagesUnacknowledged
	o.Connections += more.ObjectTotals.Connections
	o.Channels += more.ObjectTotals.Channels
	o.Consumers += more.ObjectTotals.Consumers
	o.Exchanges += more.ObjectTotals.Exchanges
	o.Queues += more.ObjectTotals.Queues
}

// Churn counts the objects that have come and gone. The active counts the queues that are created and deleted.
type Churn struct {
	ConnectionsOpened uint64 `json:"connection_created"`
	ConnectionsClosed uint64 `json:"connection_closed"`
	ChannelsOpened    uint64 `json:"channel_created"`
	ChannelsClosed    uint64 `json:"channel_closed"`
	QueuesDeclared    uint64 `json:"queue_declared"`
	QueuesCreated     uint64 `json:"queue_created"`
	QueuesDeleted     uint64 `json:"queue_deleted"`
}

// Add takes in more.
func (c *Churn) Add(more Churn) {
	c.ConnectionsOpened += more.ConnectionsOpened
	c.ConnectionsClosed += more.ConnectionsClosed
	c.ChannelsOpened += more.ChannelsOpened
	c.ChannelsClosed += more.ChannelsClosed
	c.QueuesDeclared += more.QueuesDeclared
	c.QueuesCreated += more.QueuesCreated
	c.QueuesDeleted += more.QueuesDeleted
}

// Overview is the cluster's totals, as far as its nodes have answered.
type Overview struct {
	Totals
	Churn Churn `json:"churn_rates"`
	// Nodes are those that serve clients, and have answered.
	Nodes []string `json:"-"`
	// Vhosts has every virtual host's part.
	Vhosts map[string]Totals `json:"-"`
}

// NodeTotals are one node's: its own clients, and the queues that it serves. Only the active counts exchanges.
// So the nodes' add up to the cluster's. No counter falls while the node goes on serving.
type NodeTotals struct {
	Totals
	Churn Churn
	// PublishedForConfirm counts the publishes on channels in confirm mode, and Routed each publish once for each of its queues.
	PublishedForConfirm, Routed uint64
	Sizes                       Sizes
	// Duplicates counts the publishes that the queues which this node serves have dropped as such.
	Duplicates uint64
	// Publishers counts the open channels that have published.
	Publishers int
}
