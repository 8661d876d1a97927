package definitions

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/password"
)

// operatorPolicyComponent makes a parameter an operator policy.
const operatorPolicyComponent = "operator_policy"

type section struct {
	kind admin.Section
	// ofOneVhost is set if the export of a single vhost has it.
	ofOneVhost bool
	read       func(*reader, *entry)
}

var sections = map[string]section{
	"users":             {admin.UserSection, false, (*reader).readUser},
	"vhosts":            {admin.VhostSection, false, (*reader).readVhost},
	"permissions":       {admin.PermissionSection, false, (*reader).readPermission},
	"topic_permissions": {admin.TopicPermissionSection, false, (*reader).readTopicPermission},
	"global_parameters": {admin.GlobalParameterSection, false, (*reader).readGlobalParameter},
	"parameters":        {admin.ParameterSection, true, (*reader).readParameter},
	"policies":          {admin.PolicySection, true, (*reader).readPolicy},
	"exchanges":         {admin.ExchangeSection, true, (*reader).readExchange},
	"queues":            {admin.QueueSection, true, (*reader).readQueue},
	"bindings":          {admin.BindingSection, true, (*reader).readBinding},
}

func (r *reader) readUser(e *entry) {
	if !e.named("name") {
		return
	}
	u := admin.DefinedUser{User: admin.User{Name: e.Name, Tags: e.tags(e.fields["tags"])}, Plain: e.text("password"), Limits: e.limits()}
	hash, err := base64.StdEncoding.DecodeString(e.text("password_hash"))
	switch {
	case err != nil:
		e.fault(`"password_hash" is not base64; a plain password goes in "password"`)
	case len(hash) > 0 && u.Plain != "":
		e.fault(`it has both "password" and "password_hash"; keep one`)
	case u.Plain == "" && (e.fields["password_hash"] != nil || e.fields["password"] != nil):
		u.Password = admin.Password{Hash: hash, Algorithm: cmp.Or(e.text("hashing_algorithm"), algorithmOf(hash))}
	}
	r.Users = append(r.Users, u)
}

// algorithmOf goes by the length, since an old file names none, and may have been passed on by a newer RabbitMQ.
func algorithmOf(hash []byte) string {
	for _, algorithm := range []string{password.SHA256, password.SHA512, password.MD5} {
		if password.Check(algorithm, hash) == nil {
			return algorithm
		}
	}
	return password.SHA256
}

func (r *reader) readVhost(e *entry) {
	if !e.named("name") {
		return
	}
	for key, value := range e.object("metadata") {
		if key != "name" && e.fields[key] == nil {
			e.fields[key] = value
		}
	}
	r.Vhosts = append(r.Vhosts, admin.Vhost{
		Name: e.Name, Description: e.text("description"), Tags: e.tags(e.fields["tags"]), DefaultQueueType: queueType(e.text("default_queue_type")),
	})
	r.addVhostLimits(e.Name, e.limits())
}

func (r *reader) addVhostLimits(vhost string, limits admin.Limits) {
	if len(limits) > 0 {
		value, _ := json.Marshal(limits) // which cannot fail
		r.vhostLimits = append(r.vhostLimits, admin.Parameter{Vhost: vhost, Component: admin.VhostLimitsComponent, Name: admin.VhostLimitsName, Value: value})
	}
}

// queueType also takes the name of RabbitMQ's module for the type, and Erlang's word for none.
func queueType(name string) string {
	if name == "undefined" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, "rabbit_"), "_queue")
}

func (r *reader) readPermission(e *entry) {
	if e.named("user") && r.vhost(e) != "" {
		p := admin.Permission{User: e.Name, Vhost: e.Vhost}
		p.Configure, _ = e.required("configure")
		p.Write, _ = e.required("write")
		p.Read, _ = e.required("read")
		r.Permissions = append(r.Permissions, p)
	}
}

func (r *reader) readTopicPermission(e *entry) {
	if e.named("user") && r.vhost(e) != "" {
		p := admin.TopicPermission{User: e.Name, Vhost: e.Vhost, Exchange: e.text("exchange")}
		p.Write, _ = e.required("write")
		p.Read, _ = e.required("read")
		r.TopicPermissions = append(r.TopicPermissions, p)
	}
}

func (r *reader) readGlobalParameter(e *entry) {
	if e.named("name") && !isClusterLocal(e.Name) {
		r.GlobalParameters = append(r.GlobalParameters, admin.GlobalParameter{Name: e.Name, Value: e.value()})
	}
}

// isClusterLocal reports whether a global parameter is a cluster's note to itself.
func isClusterLocal(name string) bool {
	return name == "internal_cluster_id" || name == admin.BootImportParameter
}

func (r *reader) readParameter(e *entry) {
	if !e.named("name") || r.vhost(e) == "" {
		return
	}
	switch component, given := e.required("component"); {
	case !given:
	case component == operatorPolicyComponent:
		e.Section, e.fields = admin.OperatorPolicySection, e.object("value")
		r.OperatorPolicies = append(r.OperatorPolicies, e.policy())
	case component == "policy":
		e.Section, e.fields = admin.PolicySection, e.object("value")
		r.Policies = append(r.Policies, e.policy())
	case component == admin.VhostLimitsComponent:
		e.fields["value"] = e.settings("value")
		fallthrough
	default:
		r.Parameters = append(r.Parameters, admin.Parameter{Vhost: e.Vhost, Component: component, Name: e.Name, Value: e.value(), Creator: e.text("creator")})
	}
}

func (r *reader) readPolicy(e *entry) {
	if e.named("name") && r.vhost(e) != "" {
		r.Policies = append(r.Policies, e.policy())
	}
}

func (e *entry) policy() admin.Policy {
	pattern, _ := e.required("pattern")
	return admin.Policy{
		Vhost: e.Vhost, Name: e.Name, Pattern: pattern, ApplyTo: e.text("apply-to"),
		Priority: e.integer("priority", e.fields["priority"]), Definition: e.settings("definition"),
	}
}

func (r *reader) readExchange(e *entry) {
	if e.named("name") && r.vhost(e) != "" {
		r.Exchanges = append(r.Exchanges, admin.Exchange{
			Name: e.Name, Vhost: e.Vhost, Type: e.text("type"), Arguments: e.table("arguments"),
			Durable: e.flag("durable", true), AutoDelete: e.flag("auto_delete", false), Internal: e.flag("internal", false),
		})
	}
}

func (r *reader) readQueue(e *entry) {
	if !e.named("name") || r.vhost(e) == "" {
		return
	}
	arguments := e.settings("arguments")
	if arguments["x-queue-type"] == "undefined" {
		delete(arguments, "x-queue-type")
	}
	r.Queues = append(r.Queues, admin.DefinedQueue{Type: queueType(e.text("type")), QueueDeclaration: admin.QueueDeclaration{
		Name: e.Name, Vhost: e.Vhost, Durable: e.flag("durable", true), AutoDelete: e.flag("auto_delete", false), Arguments: arguments,
	}})
}

func (r *reader) readBinding(e *entry) {
	source, hasSource := e.required("source")
	destination, hasDestination := e.required("destination")
	b := admin.Binding{
		Source: source, Destination: destination, DestinationType: cmp.Or(e.text("destination_type"), "queue"),
		RoutingKey: e.text("routing_key"), Arguments: e.table("arguments"),
	}
	e.Item = admin.BindingItem(b)
	if b.Vhost = r.vhost(e); b.Vhost != "" && hasSource && hasDestination {
		r.Bindings = append(r.Bindings, b)
	}
}
