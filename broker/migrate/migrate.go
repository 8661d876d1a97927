// Package migrate moves a live RabbitMQ to Warren: it reports what carries over, copies the definitions, and drains the queues.
//
// It reads definitions and lists from both brokers' management APIs. Messages and exact counts go over AMQP.
// It changes nothing on RabbitMQ, except that it acknowledges the messages which Warren has confirmed.
package migrate

import (
	"context"
	"errors"
	"fmt"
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

// Choice narrows a migration. The zero value is everything.
type Choice struct {
	Vhost string
	// Queues are names in Vhost.
	Queues []string
}

func (c Choice) hasVhost(vhost string) bool { return c.Vhost == "" || c.Vhost == vhost }

func (c Choice) has(q queueName) bool {
	return c.hasVhost(q.Vhost) && (len(c.Queues) == 0 || slices.Contains(c.Queues, q.Name))
}

// Source is the RabbitMQ.
type Source struct {
	// Broker is where AMQP is, with the API's login. Its virtual host is ignored.
	Broker amqp.URI

	api      API
	overview overview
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

// Open checks the login and the choice. If the broker's port is 0, it is the one that the API names.
func Open(ctx context.Context, api API, broker amqp.URI, choice Choice) (*Source, error) {
	s := &Source{Broker: broker, api: api}
	if err := api.get(ctx, "/api/overview", &s.overview); err != nil {
		return nil, err
	}
	if s.overview.Version == "" {
		return nil, errors.New("the source does not say which RabbitMQ it is; give the address of its management plugin")
	}
	if s.Broker.Port == 0 {
		s.Broker.Port = s.overview.port(broker.Scheme)
	}
	var vhosts []named
	if err := api.get(ctx, "/api/vhosts?columns=name", &vhosts); err != nil {
		return nil, err
	}
	if choice.Vhost != "" && !slices.Contains(vhosts, named{choice.Vhost}) {
		return nil, fmt.Errorf("RabbitMQ has no vhost %q", choice.Vhost)
	}
	// Anyone else is shown only some of the queues.
	if err := api.get(ctx, "/api/users?columns=name", nil); err != nil {
		return nil, fmt.Errorf("%w; the user %q needs the tag administrator there", err, broker.Username)
	}
	return s, nil
}

type named struct {
	Name string `json:"name"`
}

func (o overview) port(scheme string) int {
	protocol, port := "amqp", 5672
	if scheme == "amqps" {
		protocol, port = "amqp/ssl", 5671
	}
	for _, listener := range o.Listeners {
		if listener.Protocol == protocol && listener.Node == o.Node {
			return listener.Port
		}
	}
	return port
}

func (o overview) major() int {
	first, _, _ := strings.Cut(o.Version, ".")
	major, _ := strconv.Atoi(first)
	return major
}
