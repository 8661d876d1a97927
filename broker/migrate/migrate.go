package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// API is a broker's management API. It sends body as JSON and decodes into answer. Either may be nil.
type API func(ctx context.Context, method, route string, body, answer any) error

func (call API) get(ctx context.Context, route string, answer any) error {
	return call(ctx, http.MethodGet, route, nil, answer)
}

// escape also hides dots, so that no server tidies a name away.
func escape(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

// Config says what moves, from where and to where.
type Config struct {
	// RabbitMQ and Warren are both asked as an administrator.
	RabbitMQ, Warren API
	// Source is RabbitMQ's AMQP port, with its API's login. If the port is 0, it is the one that the API names.
	Source amqp.URI
	// Vhost narrows the migration unless it is empty, and so do Queues, which are names in it.
	Vhost  string
	Queues []string
}

func (c Config) has(q queueName) bool {
	return (c.Vhost == "" || c.Vhost == q.Vhost) && (len(c.Queues) == 0 || slices.Contains(c.Queues, q.Name))
}

// Migration is that of one RabbitMQ.
type Migration struct {
	config   Config
	overview overview
	// noPort says why there can be no drain, though there can be a survey.
	noPort error
}

type overview struct {
	Version   string `json:"rabbitmq_version"`
	Cluster   string `json:"cluster_name"`
	Node      string `json:"node"`
	Listeners []struct {
		Node     string `json:"node"`
		Protocol string `json:"protocol"`
		Port     int    `json:"port"`
	} `json:"listeners"`
}

// Open checks RabbitMQ's login and the vhost.
func Open(ctx context.Context, config Config) (*Migration, error) {
	m, api := &Migration{config: config}, config.RabbitMQ
	if err := api.get(ctx, "/api/overview", &m.overview); err != nil {
		return nil, err
	}
	if m.overview.Version == "" {
		return nil, errors.New("the source does not say which RabbitMQ it is; give the address of its management plugin")
	}
	if m.config.Source.Port == 0 {
		m.config.Source.Port, m.noPort = m.overview.port(config.Source)
	}
	var vhosts []named
	if err := api.get(ctx, "/api/vhosts?columns=name", &vhosts); err != nil {
		return nil, err
	}
	if config.Vhost != "" && !slices.Contains(vhosts, named{config.Vhost}) {
		return nil, fmt.Errorf("RabbitMQ has no vhost %q", config.Vhost)
	}
	// Anyone else is shown only some of the queues.
	if err := api.get(ctx, "/api/users?columns=name", nil); err != nil {
		return nil, fmt.Errorf("%w; the user %q needs the tag administrator there", err, config.Source.Username)
	}
	return m, nil
}

type named struct {
	Name string `json:"name"`
}

// port never changes the scheme by itself, since that could send the password in the clear.
func (o overview) port(source amqp.URI) (int, error) {
	ports := map[string]int{}
	for _, listener := range slices.Backward(o.Listeners) {
		if listener.Node == o.Node {
			ports[listener.Protocol] = listener.Port
		}
	}
	wanted, usual, other, otherScheme, how := ports["amqp"], 5672, ports["amqp/ssl"], "amqps", "with"
	if source.Scheme == "amqps" {
		wanted, usual, other, otherScheme, how = ports["amqp/ssl"], 5671, ports["amqp"], "amqp", "without"
	}
	if wanted == 0 && other != 0 {
		return 0, fmt.Errorf("RabbitMQ serves AMQP only %s TLS; to drain it so, add --from-amqp %s://%s", how, otherScheme, net.JoinHostPort(source.Host, strconv.Itoa(other)))
	}
	return cmp.Or(wanted, usual), nil
}

func (o overview) major() int {
	first, _, _ := strings.Cut(o.Version, ".")
	major, _ := strconv.Atoi(first)
	return major
}
