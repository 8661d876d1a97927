package wan

import (
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// Both list the brokers passed so far, the latest first, as RabbitMQ does. So a chain may have both kinds.
const (
	receivedFrom = "x-received-from" // a message's header
	boundFrom    = "x-bound-from"    // a binding's argument
)

// place is a virtual host in a cluster.
type place struct{ cluster, vhost string }

func (p place) among(path []amqp.Table) bool {
	return p.cluster != "" && slices.ContainsFunc(path, func(step amqp.Table) bool { return step["cluster-name"] == p.cluster && step["vhost"] == p.vhost })
}

func pathOf(value any) (path []amqp.Table) {
	steps, _ := value.([]any)
	for _, step := range steps {
		if table, is := step.(amqp.Table); is {
			path = append(path, table)
		}
	}
	return path
}

// hop is the way from an upstream to here.
type hop struct {
	from, to       place
	uri            string
	source, target string
	maxHops        int
	trustsUserID   bool
}

func (a *attempt) hopFrom(sender *end) hop {
	return hop{
		from: place{sender.clusterName(), sender.address.vhost}, to: place{a.cluster, a.vhost}, uri: sender.address.String(),
		source: a.source, target: a.name, maxHops: int(a.origin.maxHops), trustsUserID: a.origin.trustsUserID,
	}
}

func (h hop) routeToExchange(m *message, redelivered bool) bool {
	if path := pathOf(m.Headers[receivedFrom]); len(path) >= h.maxHops || h.to.among(path) {
		return false
	}
	m.prepend(receivedFrom, amqp.Table{"uri": h.uri, "exchange": h.source, "redelivered": redelivered, "cluster-name": h.from.cluster, "vhost": h.from.vhost})
	if m.exchange = h.target; !h.trustsUserID {
		m.UserId = ""
	}
	return true
}

// routeToQueue has no limit on hops. It counts the visits to each queue, so that the header cannot grow without end.
func (h hop) routeToQueue(m *message, redelivered bool) bool {
	path, visits := pathOf(m.Headers[receivedFrom]), int64(1)
	if len(path) == 0 {
		m.setHeader("x-original-exchange", m.exchange)
		m.setHeader("x-original-routing-key", m.key)
	}
	var others []any
	for _, step := range path {
		if earlier, _ := step["visit-count"].(int64); step["uri"] == h.uri && step["queue"] == h.source {
			visits += earlier
		} else {
			others = append(others, step)
		}
	}
	m.setHeader(receivedFrom, others)
	m.prepend(receivedFrom, amqp.Table{"uri": h.uri, "queue": h.source, "redelivered": redelivered, "visit-count": visits})
	if m.sendToQueue(h.target); !h.trustsUserID {
		m.UserId = ""
	}
	return true
}

// passOn returns the bindings that the upstream is to have. Each goes as far as a message could come from.
func (h hop) passOn(local []Binding) bindings {
	wanted := bindings{}
	for _, b := range local {
		arguments, _ := wire.DecodeTable([]byte(b.Arguments)) // they were checked when it was made
		earlier, _ := arguments[boundFrom].([]any)
		path, hops := pathOf(clientValue(earlier)), int64(h.maxHops)
		if len(path) > 0 {
			left, _ := path[0]["hops"].(int64)
			hops = min(hops, left-1)
		}
		if hops <= 0 || h.from.among(path) {
			continue
		}
		forgetSides(earlier)
		step := wire.Table{"cluster-name": h.to.cluster, "vhost": h.to.vhost, "exchange": h.to.vhost + ":" + h.target, "hops": hops}
		if arguments[boundFrom] = append([]any{step}, earlier...); arguments["x-match"] == "all-with-x" {
			arguments["x-match"] = "all" // since no message has the argument just added
		}
		encoded, _ := wire.EncodeTable(arguments)
		wanted[Binding{b.Key, string(encoded)}] = struct{}{}
	}
	return wanted
}

// forgetSides keeps the rebuilding of one feed from causing that of the next, all round a ring.
func forgetSides(path []any) {
	for _, step := range path {
		table, _ := step.(wire.Table)
		if exchange, is := table["exchange"].(string); is {
			table["exchange"] = strings.TrimSuffix(strings.TrimSuffix(exchange, " A"), " B")
		}
	}
}
