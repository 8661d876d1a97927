package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/settings"
)

// Survey is what a RabbitMQ holds, and what of that an import of its definitions would not speak of.
type Survey struct {
	Version  string          `json:"version"`
	Cluster  string          `json:"cluster_name"`
	Nodes    int             `json:"nodes"`
	Vhosts   []VhostSurvey   `json:"vhosts"`
	Findings []admin.Finding `json:"findings"`
}

// VhostSurvey goes by RabbitMQ's statistics, which are seconds old.
type VhostSurvey struct {
	Name      string `json:"name"`
	Queues    int    `json:"queues"`
	Messages  int64  `json:"messages"`
	Consumers int    `json:"consumers"`
}

var (
	// carriedProtocols are as RabbitMQ names its listeners.
	carriedProtocols = []string{"amqp", "amqp/ssl", "clustering", "clustering/ssl", "http", "https", "http/prometheus", "https/prometheus"}
	// carriedPlugins have their like in Warren, or do nothing that a client could miss.
	carriedPlugins = []string{
		"management", "management_agent", "web_dispatch", "prometheus", "top", "auth_mechanism_ssl", "auth_backend_cache",
		"shovel", "shovel_management", "shovel_prometheus", "federation", "federation_management", "federation_prometheus",
	}
)

// Survey only reads. It also returns the definitions file to import, which has password hashes and links' passwords.
func (m *Migration) Survey(ctx context.Context) (survey Survey, file []byte, _ error) {
	d, err := m.definitions(ctx)
	if err != nil {
		return survey, nil, err
	}
	survey = Survey{Version: m.overview.Version, Cluster: m.overview.Cluster, Findings: d.findings}
	queues, err := m.sourceQueues(ctx)
	if err != nil {
		return survey, nil, err
	}
	var nodes []node
	if err := m.config.RabbitMQ.get(ctx, "/api/nodes?columns=name,running,enabled_plugins", &nodes); err != nil {
		return survey, nil, err
	}
	var clients []connection
	if err := m.config.RabbitMQ.get(ctx, "/api/connections?columns=vhost,protocol", &clients); err != nil {
		return survey, nil, err
	}
	survey.Nodes = len(nodes)
	survey.checkClients(clients, m.config.Vhost)
	survey.checkListeners(m.overview)
	survey.checkNodes(nodes)
	survey.checkUsers(d.sections, m.config.Source.Username)
	for _, q := range queues {
		survey.count(q)
		survey.checkQueue(q, m.limitsDeliveries(q))
	}
	return survey, d.file, nil
}

type node struct {
	Name    string   `json:"name"`
	Running bool     `json:"running"`
	Plugins []string `json:"enabled_plugins"`
}

type connection struct {
	Vhost    string `json:"vhost"`
	Protocol string `json:"protocol"`
}

func (s *Survey) note(severity admin.Severity, about admin.Item, format string, args ...any) {
	s.Findings = append(s.Findings, admin.Finding{Severity: severity, Item: about, Reason: fmt.Sprintf(format, args...)})
}

func (s *Survey) checkListeners(o overview) {
	ports := map[string]int{}
	for _, listener := range o.Listeners {
		if !slices.Contains(carriedProtocols, listener.Protocol) {
			ports[listener.Protocol] = listener.Port
		}
	}
	for _, protocol := range slices.Sorted(maps.Keys(ports)) {
		s.note(admin.Unsupported, admin.Item{Section: "protocol", Name: protocol}, "Warren speaks only AMQP 0-9-1, so clients of port %d cannot move", ports[protocol])
	}
}

// checkClients finds AMQP 1.0, which has no port of its own, and from RabbitMQ 4.0 no plugin.
func (s *Survey) checkClients(clients []connection, vhost string) {
	others := slices.DeleteFunc(clients, func(c connection) bool {
		return !strings.HasPrefix(c.Protocol, "AMQP 1") || vhost != "" && c.Vhost != vhost
	})
	if len(others) > 0 {
		s.note(admin.Unsupported, admin.Item{Section: "protocol", Name: "AMQP 1.0"}, "Warren speaks only AMQP 0-9-1, so %s cannot move", english.Plural(len(others), "connection", ""))
	}
}

func (s *Survey) checkNodes(nodes []node) {
	var plugins []string
	for _, n := range nodes {
		if plugins = append(plugins, n.Plugins...); !n.Running {
			s.note(admin.Warning, admin.Item{Section: "node", Name: n.Name}, "it is not running, so queues that only it holds cannot be drained")
		}
	}
	if len(plugins) == 0 {
		s.note(admin.Warning, admin.Item{}, "RabbitMQ does not list its plugins while its statistics are off; look for LDAP and others in rabbitmq-plugins list -e")
	}
	slices.Sort(plugins)
	for _, plugin := range slices.Compact(plugins) {
		about := admin.Item{Section: "plugin", Name: plugin}
		switch name := strings.TrimPrefix(plugin, "rabbitmq_"); {
		case slices.Contains(carriedPlugins, name):
		case strings.HasPrefix(name, "peer_discovery"):
			s.note(admin.Warning, about, "Warren's nodes are listed in [nodes], or added with join_cluster")
		case strings.HasPrefix(name, "auth_backend_"):
			s.note(admin.Unsupported, about, "Warren has only its own users, so add those who log in through this with add_user")
		case name == "message_deduplication":
			s.note(admin.Warning, about, "Warren deduplicates in queues, and has no exchanges that do")
		default:
			s.note(admin.Unsupported, about, "Warren has nothing in its place")
		}
	}
}

func (s *Survey) checkUsers(e export, login string) {
	for _, user := range e["users"] {
		if user.text("password_hash") == "" {
			s.note(admin.Warning, admin.Item{Section: admin.UserSection, Name: user.text("name")}, "it has no password, so it needs one or a login by certificate")
		}
	}
	for _, vhost := range e["vhosts"] {
		name := vhost.text("name")
		if !slices.ContainsFunc(e["permissions"], func(p item) bool { return p.text("user") == login && p.text("vhost") == name && p.text("read") != "" }) {
			s.note(admin.Warning, admin.Item{Section: admin.VhostSection, Name: name}, "%s", lacksPermission(login))
		}
	}
}

func lacksPermission(login string) string {
	return fmt.Sprintf("to drain it, the user '%s' needs RabbitMQ's permission to read there; see rabbitmqctl set_permissions", login)
}

// count takes the queues in order.
func (s *Survey) count(q queue) {
	if len(s.Vhosts) == 0 || s.Vhosts[len(s.Vhosts)-1].Name != q.Vhost {
		s.Vhosts = append(s.Vhosts, VhostSurvey{Name: q.Vhost})
	}
	v := &s.Vhosts[len(s.Vhosts)-1]
	v.Queues, v.Messages, v.Consumers = v.Queues+1, v.Messages+q.Messages, v.Consumers+q.Consumers
}

func (s *Survey) checkQueue(q queue, limitsDeliveries bool) {
	if limitsDeliveries {
		s.note(admin.Warning, q.item(), deliveryLimitReason)
	}
	if q.Messages == 0 {
		return
	}
	if reason := q.immovable(); reason != "" {
		s.note(admin.Unsupported, q.item(), "its %d messages stay: %s", q.Messages, reason)
		return
	}
	if ttl := q.settings.MessageTTL; ttl != settings.Forever {
		s.note(admin.Warning, q.item(), "its messages' TTL of %v starts again on Warren", ttl)
	}
	if expires := q.settings.Expires; expires != settings.Forever {
		s.note(admin.Warning, q.item(), "it expires on Warren too, with its messages, unless a client uses it within %v", expires)
	}
}
