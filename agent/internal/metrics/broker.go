package metrics

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/warrenmq/warren/broker/admin"
)

// This file is the node's share of the clients and the queues, mostly under RabbitMQ's names.

// maxQueues is how many of a node's queues get series of their own.
const maxQueues = 10_000

func collectClients(out sink, r admin.Readings) {
	open, churn, stats := r.ObjectTotals, r.Churn, r.MessageStats
	out.count("rabbitmq_connections", "Open client connections.", open.Connections)
	out.count("rabbitmq_channels", "Open channels.", open.Channels)
	out.count("rabbitmq_consumers", "Consumers on this node's connections.", open.Consumers)
	out.count("rabbitmq_global_consumers", "Consumers on this node's connections.", open.Consumers)
	out.count("rabbitmq_global_publishers", "Open channels that have published.", r.Publishers)
	if r.MaxConnections > 0 {
		out.count("rabbitmq_process_open_tcp_sockets", "Client connections that count against the limit.", open.Connections)
		out.count("rabbitmq_process_max_tcp_sockets", "Limit on client connections.", r.MaxConnections)
	}

	out.counter("rabbitmq_connections_opened_total", "Client connections opened.", churn.ConnectionsOpened)
	out.counter("rabbitmq_connections_closed_total", "Client connections closed.", churn.ConnectionsClosed)
	out.counter("rabbitmq_channels_opened_total", "Channels opened.", churn.ChannelsOpened)
	out.counter("rabbitmq_channels_closed_total", "Channels closed.", churn.ChannelsClosed)
	out.counter("rabbitmq_queues_declared_total", "Declarations of queues, new or not.", churn.QueuesDeclared)
	out.counter("rabbitmq_queues_created_total", "Queues created.", churn.QueuesCreated)
	out.counter("rabbitmq_queues_deleted_total", "Queues deleted.", churn.QueuesDeleted)

	out.counter("rabbitmq_global_messages_received_total", "Messages received from publishers.", stats.Publish)
	out.counter("rabbitmq_global_messages_received_confirm_total", "Messages received on channels in confirm mode.", r.PublishedForConfirm)
	out.counter("rabbitmq_global_messages_confirmed_total", "Messages confirmed to publishers.", stats.Confirm)
	out.counter("rabbitmq_global_messages_routed_total", "Messages routed, once for each queue.", r.Routed)
	out.counter("rabbitmq_global_messages_unroutable_dropped_total", "Unroutable messages dropped.", stats.DropUnroutable)
	out.counter("rabbitmq_global_messages_unroutable_returned_total", "Unroutable messages returned.", stats.ReturnUnroutable)
	out.counter("rabbitmq_global_messages_delivered_total", "Messages delivered or fetched.", stats.DeliverGet)
	out.counter("rabbitmq_global_messages_delivered_consume_auto_ack_total", "Messages delivered that need no ack.", stats.DeliverNoAck)
	out.counter("rabbitmq_global_messages_delivered_consume_manual_ack_total", "Messages delivered that need an ack.", stats.Deliver)
	out.counter("rabbitmq_global_messages_delivered_get_auto_ack_total", "Messages fetched that need no ack.", stats.GetNoAck)
	out.counter("rabbitmq_global_messages_delivered_get_manual_ack_total", "Messages fetched that need an ack.", stats.Get)
	out.counter("rabbitmq_global_messages_get_empty_total", "Fetches that found no message.", stats.GetEmpty)
	out.counter("rabbitmq_global_messages_redelivered_total", "Messages delivered or fetched with redelivered set.", stats.Redeliver)
	out.counter("rabbitmq_global_messages_acknowledged_total", "Messages acknowledged by consumers.", stats.Ack)
	out.counter("warren_duplicates_dropped_total", "Publishes that the queues which this node serves have dropped as duplicates.", r.Duplicates)
	collectSizes(out, r.Sizes)
}

func collectDedup(out sink, r *admin.DedupReading) {
	if r == nil {
		return
	}
	out.gauge("warren_dedup_store_keys", "Keys in the deduplication store.", float64(r.Keys))
	out.gauge("warren_dedup_store_bytes", "What those keys count for against the limit on memory.", float64(r.Bytes))
	out.gauge("warren_dedup_store_max_bytes", "That limit.", float64(r.MaxBytes))
	out.gauge("warren_dedup_store_connections", "Open connections to the deduplication store.", float64(r.Connections))
	out.counter("warren_dedup_store_commands_total", "Commands that the deduplication store has received.", r.Commands)
	out.counter("warren_dedup_store_collected_keys_total", "Expired and finished keys that the deduplication store has deleted unasked.", r.Collected)
}

func collectSizes(out sink, sizes admin.Sizes) {
	var messages uint64
	bounds, buckets := admin.SizeBounds(), map[float64]uint64{}
	for i, count := range sizes.Messages {
		if messages += count; i < len(bounds) {
			buckets[float64(bounds[i])] = messages
		}
	}
	desc := prometheus.NewDesc("rabbitmq_message_size_bytes", "Sizes of the bodies received from publishers.", nil, nil)
	out <- prometheus.MustNewConstHistogram(desc, messages, float64(sizes.Bytes), buckets)
}

func collectDamage(out sink, r admin.Readings) {
	out.gauge("warren_lost_messages", "Messages that damage has ever destroyed on the volumes that this node leads.", float64(r.Damage.LostMessages))
	out.count("warren_unreadable_messages", "Messages that damage holds back, of which a node that is away may have a good copy.", r.Damage.UnreadableMessages)
	var latest int64
	for _, loss := range r.Damage.Losses {
		latest = max(latest, loss.Found.Unix())
	}
	out.gauge("warren_last_loss_timestamp_seconds", "When damage was last found that no copy could mend, or 0.", float64(latest))
}

func collectQueues(out sink, r admin.Readings, perObject bool) {
	out.count("rabbitmq_queues", "Queues that this node serves.", r.ObjectTotals.Queues)
	out.count("warren_mirrored_queues_short_of_copies", "Mirrored queues of which this node is master, and that confirm nothing for want of min_copies.", r.ShortOfCopies)

	// The series without labels has all that has none of its own, so sums are the same on both pages.
	queues, rest := deepest(r.Queues), r.AllQueues
	var labels []string
	if perObject {
		labels = []string{"vhost", "queue"}
		out.count("warren_scrape_omitted_queues", "Queues beyond the limit, which are summed in the series that names none.", len(r.Queues)-len(queues))
	}
	for _, family := range []struct {
		name, help string
		of         func(admin.QueueReading) int64
	}{
		{"rabbitmq_queue_messages", "Messages that are ready or unacknowledged, and dead letters on their way.", func(q admin.QueueReading) int64 { return q.Messages }},
		{"rabbitmq_queue_messages_ready", "Messages ready for consumers.", func(q admin.QueueReading) int64 { return q.Ready }},
		{"rabbitmq_queue_messages_unacked", "Messages delivered and not yet acknowledged.", func(q admin.QueueReading) int64 { return q.Unacked }},
		{"rabbitmq_queue_messages_ready_bytes", "Size of the messages that are ready.", func(q admin.QueueReading) int64 { return q.ReadyBytes }},
		{"rabbitmq_queue_consumers", "Consumers of the queues that this node serves.", func(q admin.QueueReading) int64 { return q.Consumers }},
		{"warren_queue_deduplication_keys", "Keys that the queues remember.", func(q admin.QueueReading) int64 { return q.Keys }},
	} {
		add, left := out.gauges(family.name, family.help, labels...), family.of(rest)
		for _, q := range queues {
			add(float64(family.of(q)), q.Vhost, q.Name)
			left -= family.of(q)
		}
		if !perObject || len(queues) < len(r.Queues) {
			add(float64(left), make([]string, len(labels))...)
		}
	}
}

func deepest(queues []admin.QueueReading) []admin.QueueReading {
	if len(queues) <= maxQueues {
		return queues
	}
	return slices.SortedFunc(slices.Values(queues), func(a, b admin.QueueReading) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})[:maxQueues]
}
