package broker_test

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// site is a node as its operator sees it.
type site struct {
	*node
	admin.Broker
}

func operate(n *node) site { return site{n, n.service.Admin()} }

// configured returns a node that has yet to lead.
func configured(t testing.TB, cfg broker.Config) *node {
	n := newNode(t)
	cfg.ScratchDir, cfg.Node = filepath.Join(n.dir, "scratch"), "n1"
	n.broker = broker.New(n.volume, cfg)
	return n
}

func startSite(t testing.TB, cfg broker.Config) site {
	n := configured(t, cfg)
	n.lead(1)
	return operate(n)
}

// enrol makes a user whose password is "secret", and lets them into a virtual host.
func (s site) enrol(user, vhost, configure, write, read string) {
	ctx := s.t.Context()
	check(s.PutVhost(ctx, admin.Vhost{Name: vhost}))
	check(s.PutUser(ctx, admin.User{Name: user, Password: admin.HashPassword("secret")}))
	check(s.SetPermission(ctx, admin.Permission{User: user, Vhost: vhost, Configure: configure, Write: write, Read: read}))
}

func (s site) tryLogIn(user, password, vhost string) (*amqp.Connection, error) {
	return s.tryDial(amqp.Config{Vhost: vhost, SASL: []amqp.Authentication{&amqp.PlainAuth{Username: user, Password: password}}})
}

func (s site) tryDial(cfg amqp.Config) (*amqp.Connection, error) {
	address := url.URL{Scheme: "amqp", Host: s.address}
	if cfg.TLSClientConfig != nil {
		address.Scheme = "amqps"
	}
	connection, err := amqp.DialConfig(address.String(), cfg)
	if err == nil {
		s.t.Cleanup(func() { _ = connection.CloseDeadline(time.Now().Add(time.Second)) })
	}
	return connection, err
}

func (s site) logIn(user, vhost string) client {
	return client{t: s.t, connection: must(s.tryLogIn(user, "secret", vhost))}.sibling()
}

// verdict runs act on a new channel, and returns "ok" or the code and text with which that was closed.
func (c client) verdict(act func(client) error) string {
	c = c.sibling()
	closed := c.closes()
	if act(c) == nil && c.Qos(0, 0, false) == nil && c.Close() == nil {
		return "ok"
	}
	return closeText(receive(c.t, closed))
}

func closeText(err *amqp.Error) string { return fmt.Sprint(err.Code, " ", err.Reason) }

func publishing(exchange, key string) func(client) error {
	return func(c client) error { return c.Publish(exchange, key, false, false, amqp.Publishing{}) }
}

func declaring(queue string, arguments amqp.Table) func(client) error {
	return func(c client) error { return errorOf(c.QueueDeclare(queue, true, false, false, false, arguments)) }
}

func failsWith(t testing.TB, err error, kind admin.Kind, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func (s site) queue(vhost, name string) admin.Queue {
	s.t.Helper()
	for _, q := range must(s.Queues(s.t.Context(), vhost)) {
		if q.Name == name {
			return q
		}
	}
	s.t.Fatalf("queue %q is not listed", name)
	return admin.Queue{}
}

func (s site) connections() []admin.Connection { return must(s.Connections(s.t.Context(), "")) }

// setPolicy names the policy by its pattern.
func (n *node) setPolicy(pattern string, definition admin.Table) {
	check(n.service.Admin().SetPolicy(n.t.Context(), admin.Policy{Vhost: "/", Name: pattern, Pattern: pattern, ApplyTo: "all", Definition: definition}))
}

func (n *node) queue(name string) admin.Queue {
	return must(n.service.Mirroring().Queue(n.t.Context(), "/", name))
}

// catalog is all that is defined, but for the queues.
func (s site) catalog() []any {
	ctx, exchanges := s.t.Context(), must(s.Exchanges(s.t.Context(), ""))
	for i := range exchanges {
		exchanges[i].MessageStats = nil
	}
	return []any{
		must(s.Vhosts(ctx)), must(s.Users(ctx)), must(s.Permissions(ctx, "")), must(s.TopicPermissions(ctx, "")),
		must(s.Policies(ctx, "")), must(s.OperatorPolicies(ctx, "")), exchanges, must(s.Bindings(ctx, "")),
		must(s.Parameters(ctx, "")), must(s.GlobalParameters(ctx)), must(s.UserLimits(ctx, "")),
	}
}

// definitions is all that must survive.
func (s site) definitions() string {
	queues := must(s.Queues(s.t.Context(), ""))
	for i := range queues { // which nodes hold it is no part of its definition, and nor is its traffic
		queues[i].Mirrors, queues[i].SynchronisedMirrors, queues[i].MessageStats = nil, nil, nil
	}
	return asJSON(append(s.catalog(), queues))
}
