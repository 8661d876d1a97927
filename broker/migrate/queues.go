package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/pattern"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	// queuesRoute has counts even where RabbitMQ gathers no statistics. Otherwise they are seconds old.
	queuesRoute = "/api/queues?enable_queue_totals=true&columns=vhost,name,type,durable,auto_delete,exclusive,arguments,messages,messages_unacknowledged,consumers"
	// liveQueuesRoute has RabbitMQ ask each classic queue. It counts no consumers, and no stream's messages.
	liveQueuesRoute = queuesRoute + "&disable_stats=true"
)

type queueName struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
}

func (q queueName) compare(other queueName) int {
	return cmp.Or(cmp.Compare(q.Vhost, other.Vhost), cmp.Compare(q.Name, other.Name))
}

func (q queueName) item() admin.Item {
	return admin.Item{Section: admin.QueueSection, Vhost: q.Vhost, Name: q.Name}
}

// queue is a row of either broker's list.
type queue struct {
	queueName
	Type       string      `json:"type"`
	Durable    bool        `json:"durable"`
	AutoDelete bool        `json:"auto_delete"`
	Exclusive  bool        `json:"exclusive"`
	Arguments  admin.Table `json:"arguments"`
	Messages   int64       `json:"messages"`
	Unacked    int64       `json:"messages_unacknowledged"`
	Consumers  int         `json:"consumers"`

	settings settings.Queue
	// unreadPolicy is the name of one that may apply, and that settings do not reflect.
	unreadPolicy string
}

// listQueues returns the chosen ones in order. It works their settings out, since RabbitMQ lists them late or never.
func listQueues(ctx context.Context, api API, route string, chosen func(queueName) bool) ([]queue, error) {
	var queues []queue
	if err := api.get(ctx, route, &queues); err != nil {
		return nil, err
	}
	policies, unread, err := listPolicies(ctx, api)
	if err != nil {
		return nil, err
	}
	queues = slices.DeleteFunc(queues, func(q queue) bool { return !chosen(q.queueName) })
	slices.SortFunc(queues, func(a, b queue) int { return a.compare(b.queueName) })
	for i := range queues {
		q, target := &queues[i], policy.ClassicQueue
		encoded, _ := policy.Encode(q.Arguments) // it came from JSON
		arguments, err := wire.DecodeTable([]byte(encoded))
		if err != nil {
			return nil, fmt.Errorf("the arguments of %v: %w", q.item(), err)
		}
		if q.Type == "quorum" {
			if target = policy.QuorumQueue; arguments == nil {
				arguments = wire.Table{}
			}
			arguments["x-queue-type"] = q.Type
		}
		matches, _ := policies[q.Vhost].Match(q.Name) // as in the broker, one that is too slow does not match
		q.settings = settings.ForQueue(arguments, matches.For(target).Definition)
		if at := slices.IndexFunc(unread, q.mayHave); at >= 0 {
			q.unreadPolicy = unread[at].Name
		}
	}
	return queues, nil
}

// listPolicies returns those that Warren can read by their vhosts, and then the rest.
func listPolicies(ctx context.Context, api API) (_ map[string]*policy.Set, unread []admin.Policy, _ error) {
	sets := map[string]*policy.Set{}
	for route, operator := range map[string]bool{"/api/policies": false, "/api/operator-policies": true} {
		var listed []admin.Policy
		if err := api.get(ctx, route, &listed); err != nil {
			return nil, nil, err
		}
		for _, p := range listed {
			definition, _ := policy.Encode(p.Definition) // it came from JSON
			compiled, err := policy.Compile(store.Policy{
				PolicyName: store.PolicyName{Vhost: p.Vhost, Name: p.Name, Operator: operator},
				Pattern:    p.Pattern, ApplyTo: cmp.Or(p.ApplyTo, "all"), Priority: int64(p.Priority), Definition: definition,
			})
			if err == nil {
				sets[p.Vhost] = sets[p.Vhost].With(compiled)
			} else {
				unread = append(unread, p)
			}
		}
	}
	return sets, unread, nil
}

// mayHave reports true where it cannot tell.
func (q queue) mayHave(p admin.Policy) bool {
	if p.Vhost != q.Vhost || p.ApplyTo == "exchanges" {
		return false
	}
	names, err := pattern.Compile(p.Pattern)
	if err != nil {
		return true
	}
	matched, err := names.Match(q.Name)
	return matched || err != nil
}

// sourceQueues fails if one that was named is missing.
func (m *Migration) sourceQueues(ctx context.Context) ([]queue, error) {
	queues, err := listQueues(ctx, m.config.RabbitMQ, queuesRoute, m.config.has)
	for _, name := range m.config.Queues {
		if err == nil && !slices.ContainsFunc(queues, func(q queue) bool { return q.Name == name }) {
			err = fmt.Errorf("RabbitMQ has no queue %q in the vhost %q", name, m.config.Vhost)
		}
	}
	return queues, err
}

// immovable says why no message of a source's queue can ever be taken, if that is so.
func (q queue) immovable() string {
	switch {
	case q.Exclusive:
		return "it is exclusive to a client, which declares it anew on Warren"
	case q.Type != "" && q.Type != "classic" && q.Type != "quorum":
		return "Warren has no queues of type " + q.Type
	}
	return ""
}

// held counts what clients have taken from a source's queue and not settled. A quorum queue's count is
// old, but such a queue counts those clients among its consumers.
func (q queue) held() int64 {
	if q.settings.Quorum {
		return 0
	}
	return q.Unacked
}

const heldReason = "a client holds some of its messages unacknowledged; stop that client, or see rabbitmqctl close_connection"

// limitsDeliveries reports whether RabbitMQ may drop a message that is put back. From 4.0, every quorum queue has a limit by default.
func (m *Migration) limitsDeliveries(q queue) bool {
	return q.settings.Quorum && (q.settings.DeliveryLimit != settings.Unlimited || m.overview.major() >= 4)
}

const deliveryLimitReason = "it has a delivery limit, so RabbitMQ may drop a message that a broken run puts back; to drain it all the same, add --despite-delivery-limit"

// lessSafe says why a message is in more danger in Warren's queue than in RabbitMQ's, if it is.
func lessSafe(from queue, to *queue) string {
	switch {
	case to == nil:
		return "Warren has no such queue; run --definitions, or declare it"
	case from.unreadPolicy != "":
		return fmt.Sprintf("it may have RabbitMQ's policy %q, whose limits Warren cannot read; correct or clear that", from.unreadPolicy)
	case to.Exclusive:
		return "Warren's queue is exclusive to a client"
	case from.Durable && !to.Durable:
		return "Warren's queue is not durable; declare it as on RabbitMQ"
	case to.AutoDelete && !from.AutoDelete:
		return "Warren's queue is auto-delete; declare it as on RabbitMQ"
	case to.settings.MessageTTL < from.settings.MessageTTL:
		return fmt.Sprintf("Warren's queue has a shorter message TTL, %v; give it RabbitMQ's", to.settings.MessageTTL)
	case to.settings.Expires < from.settings.Expires:
		return fmt.Sprintf("Warren's queue expires sooner, after %v; give it RabbitMQ's time", to.settings.Expires)
	}
	return ""
}
