package definitions

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

// Format says what a file is to be like. The zero Format is that of RabbitMQ 3.13, for a whole cluster.
type Format struct {
	// OneVhost leaves out the vhost's name, and all that is not in it.
	OneVhost bool
	// For is the RabbitMQ that is to read it, such as "3.8" or "4.2".
	For string
}

// defaultVersion is the last RabbitMQ that has mirroring policies.
const defaultVersion = "3.13.7"

type object = map[string]any

type writer struct {
	Format
	// tagsAsText is for RabbitMQ before 3.9, and noMirroring for 4.0 on, which refuses those keys.
	tagsAsText, noMirroring bool
	out                     bytes.Buffer
	err                     error
}

// Write gives each item a line of its own, so that two exports can be compared.
func Write(d admin.Definitions, format Format) ([]byte, error) {
	version := cmp.Or(format.For, defaultVersion)
	var major, minor int
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 0 || strings.Trim(version, "0123456789.") != "" || major != 4 && (major != 3 || minor < 6) {
		return nil, admin.ErrInvalid.Errorf("there is no format for RabbitMQ %.20q; name a version from 3.6 to 4.x, such as 3.8 or 4.2", version)
	}
	for _, p := range slices.Concat(d.Policies, d.OperatorPolicies) {
		if major == 3 && minor < 12 && (strings.HasSuffix(p.ApplyTo, "_queues") || p.ApplyTo == "streams") {
			return nil, admin.ErrInvalid.Errorf("policy '%s' in vhost '%s' applies to %s, which RabbitMQ knows only from 3.12 on; apply it to queues, or name a later version", p.Name, p.Vhost, p.ApplyTo)
		}
	}
	w := &writer{Format: format, tagsAsText: major == 3 && minor < 9, noMirroring: major == 4}
	version += strings.Repeat(".0", max(0, 2-strings.Count(version, ".")))
	fmt.Fprintf(&w.out, "{\n  \"rabbit_version\": %q,\n  \"rabbitmq_version\": %[1]q,\n  \"product_name\": \"Warren\"", version)
	if !format.OneVhost {
		w.section("users", each(d.Users, w.user))
		w.section("vhosts", each(d.Vhosts, vhost))
		w.section("permissions", each(d.Permissions, asItIs))
		w.section("topic_permissions", each(d.TopicPermissions, asItIs))
		w.section("global_parameters", each(d.GlobalParameters, globalParameter))
	}
	w.section("parameters", slices.Concat(each(d.Parameters, w.parameter), each(d.OperatorPolicies, w.operatorPolicy)))
	w.section("policies", each(d.Policies, w.policy))
	w.section("exchanges", each(d.Exchanges, w.exchange))
	w.section("queues", each(d.Queues, w.queue))
	w.section("bindings", each(d.Bindings, w.binding))
	w.out.WriteString("\n}\n")
	return w.out.Bytes(), w.err
}

// each leaves out the items for which shape returns nil.
func each[T any](items []T, shape func(T) any) (shaped []any) {
	for _, item := range items {
		if value := shape(item); value != nil {
			shaped = append(shaped, value)
		}
	}
	return shaped
}

func asItIs[T any](item T) any { return item }

func (w *writer) section(name string, items []any) {
	fmt.Fprintf(&w.out, ",\n  %q: [", name)
	encoder := json.NewEncoder(&w.out)
	encoder.SetEscapeHTML(false)
	for i, item := range items {
		if i > 0 {
			w.out.WriteByte(',')
		}
		w.out.WriteString("\n    ")
		w.err = cmp.Or(w.err, encoder.Encode(item))
		w.out.Truncate(w.out.Len() - 1) // the encoder's line break
	}
	if len(items) > 0 {
		w.out.WriteString("\n  ")
	}
	w.out.WriteByte(']')
}

func (w *writer) in(vhost string, item object) any {
	if !w.OneVhost {
		item["vhost"] = vhost
	}
	return item
}

func (w *writer) user(u admin.DefinedUser) any {
	limits := admin.Limits{}
	maps.Copy(limits, u.Limits)
	user := object{"name": u.Name, "tags": append([]string{}, u.Tags...), "limits": limits}
	if w.tagsAsText {
		user["tags"] = strings.Join(u.Tags, ",")
	}
	if u.Plain != "" {
		user["password"] = u.Plain
	} else if u.Hash != nil {
		user["password_hash"], user["hashing_algorithm"] = base64.StdEncoding.EncodeToString(u.Hash), u.Algorithm
	}
	return user
}

// vhost says it all twice, since RabbitMQ's versions look in different places.
func vhost(v admin.Vhost) any {
	metadata := object{"description": v.Description, "tags": append([]string{}, v.Tags...)}
	if v.DefaultQueueType != "" {
		metadata["default_queue_type"] = v.DefaultQueueType
	}
	item := maps.Clone(metadata)
	item["name"], item["metadata"] = v.Name, metadata
	return item
}

func globalParameter(p admin.GlobalParameter) any {
	if isClusterLocal(p.Name) {
		return nil
	}
	return p
}

func (w *writer) parameter(p admin.Parameter) any {
	fields := object{"component": p.Component, "name": p.Name, "value": p.Value}
	if p.Creator != "" { // or a link would gain its importer's permissions
		fields["creator"] = p.Creator
	}
	return w.in(p.Vhost, fields)
}

// rule is nil if nothing is left of the policy.
func (w *writer) rule(p admin.Policy) object {
	definition := maps.Clone(p.Definition)
	maps.DeleteFunc(definition, func(key string, _ any) bool { return w.noMirroring && strings.HasPrefix(key, "ha-") })
	if len(definition) == 0 {
		return nil
	}
	return object{"pattern": p.Pattern, "apply-to": cmp.Or(p.ApplyTo, "all"), "priority": p.Priority, "definition": table(definition)}
}

func (w *writer) policy(p admin.Policy) any {
	rule := w.rule(p)
	if rule == nil {
		return nil
	}
	rule["name"] = p.Name
	return w.in(p.Vhost, rule)
}

func (w *writer) operatorPolicy(p admin.Policy) any {
	p.ApplyTo = cmp.Or(p.ApplyTo, "queues")
	rule := w.rule(p)
	if rule == nil {
		return nil
	}
	return w.in(p.Vhost, object{"component": operatorPolicyComponent, "name": p.Name, "value": rule})
}

func (w *writer) exchange(x admin.Exchange) any {
	return w.in(x.Vhost, object{"name": x.Name, "type": x.Type, "durable": x.Durable, "auto_delete": x.AutoDelete, "internal": x.Internal, "arguments": table(x.Arguments)})
}

func (w *writer) queue(q admin.DefinedQueue) any {
	item := object{"name": q.Name, "durable": q.Durable, "auto_delete": q.AutoDelete, "arguments": table(q.Arguments)}
	if q.Type != "" {
		item["type"] = q.Type
	}
	return w.in(q.Vhost, item)
}

func (w *writer) binding(b admin.Binding) any {
	return w.in(b.Vhost, object{"source": b.Source, "destination": b.Destination, "destination_type": b.DestinationType, "routing_key": b.RoutingKey, "arguments": table(b.Arguments)})
}

// table keeps a float from being read back as an integer, which a headers exchange would tell from it.
func table(from admin.Table) object {
	to := make(object, len(from))
	for name, value := range from {
		to[name] = typed(value)
	}
	return to
}

func typed(value any) any {
	switch v := value.(type) {
	case admin.Table:
		return table(v)
	case []any:
		list := make([]any, len(v))
		for i := range v {
			list[i] = typed(v[i])
		}
		return list
	case float64:
		mantissa, exponent, scaled := strings.Cut(strconv.FormatFloat(v, 'g', -1, 64), "e")
		if !strings.Contains(mantissa, ".") {
			mantissa += ".0"
		}
		if scaled {
			mantissa += "e" + exponent
		}
		return json.Number(mantissa)
	}
	return value
}
