package compat

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

const rabbitmqadmin = "/usr/bin/rabbitmqadmin"

// TestManagementClients asks a node that is not the active, about queues and connections on any.
func TestManagementClients(t *testing.T) {
	c := startSpread(t, asItIs)
	asked := c.Others(c.WaitActive())[0]
	t.Run("rabbitmqadmin", func(t *testing.T) { driveWithRabbitmqadmin(t, c, asked) })
	t.Run("rabbit-hole", func(t *testing.T) { driveWithRabbitHole(t, c, asked) })
	t.Run("agentctl", func(t *testing.T) { limitWithAgentctl(t, asked) })
}

// follow runs each line of a script, whose output must have the text after the arrow, with white space folded.
func follow(t *testing.T, script string, run func(args []string) (string, error)) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		command, want, _ := strings.Cut(line, "=>")
		got, err := run(strings.Fields(command))
		if err != nil || !strings.Contains(strings.Join(strings.Fields(got), " "), strings.TrimSpace(want)) {
			t.Fatalf("%s: %v\n%s", strings.TrimSpace(line), err, got)
		}
	}
}

func driveWithRabbitmqadmin(t *testing.T, c *spread, asked *lab.Node) {
	needFile(t, rabbitmqadmin, "rabbitmq-server")
	follow(t, `
		declare vhost name=shop
		declare user name=ann password=secret tags=management
		declare permission vhost=shop user=`+lab.User+` configure=.* write=.* read=.*
		declare exchange name=orders type=topic
		declare queue name=work arguments={"x-max-length":10}
		declare binding source=orders destination=work routing_key=eu.#
		declare policy name=old pattern=^work priority=3 definition={"message-ttl":600000}
		declare vhost_limit vhost=shop name=max-queues value=5
		publish exchange=orders routing_key=us payload=lost                             => published but NOT routed
		publish exchange=orders routing_key=eu.de payload=hello properties={"priority":1} => Message published
		get queue=work                                                                  => eu.de orders 0 hello 5 string
		list queues name messages policy message_stats.publish                          => work 1 old 1
		list bindings source destination properties_key                                 => orders work eu.%23
		list vhosts                                                                     => shop 1
		list vhost_limits                                                               => shop {"max-queues": 5}
		show overview queue_totals.messages object_totals.queues                        => 1 1
		get queue=work ackmode=ack_requeue_false                                        => True
		purge queue name=work
		delete binding source=orders destination_type=queue destination=work properties_key=eu.%23
		delete exchange name=orders
		delete queue name=work
		delete vhost name=shop
		delete user name=ann`, func(args []string) (string, error) {
		options := []string{"-H", asked.IPv4.String(), "-u", lab.User, "-p", lab.Password, "-V", "shop", "-f", "tsv"}
		text, err := c.Client.Command(rabbitmqadmin, append(options, args...)...).CombinedOutput()
		return string(text), err
	})
}

func limitWithAgentctl(t *testing.T, asked *lab.Node) {
	follow(t, `
		set_vhost_limits {"max-connections":9}
		set_vhost_limits {"max-queues":7}
		list_vhost_limits --global           => vhost limits / {"max-queues":7}
		list_parameters                      => vhost-limits limits {"max-queues":7}
		clear_vhost_limits
		set_parameter vhost-limits limits {"max-queues":8}
		list_vhost_limits                    => / {"max-queues":8}
		clear_parameter vhost-limits limits
		set_user_limits `+lab.User+` {"max-channels":6,"max-connections":5}
		clear_user_limits `+lab.User+` max-channels
		list_user_limits --user `+lab.User+` => {"max-connections":5}
		clear_user_limits `+lab.User+` all
		set_global_parameter owner [1]
		set_cluster_name shop
		list_global_parameters               => cluster_name "shop" owner [1]
		clear_global_parameter owner`, func(args []string) (string, error) { return asked.Ctl(args...) })
}

// answer is the outcome of a call, to be judged by a test.
type answer[T any] struct {
	value T
	err   error
}

func got[T any](value T, err error) answer[T] { return answer[T]{value, err} }

func (a answer[T]) in(t *testing.T) T {
	t.Helper()
	must(t, a.err)
	return a.value
}

//nolint:bodyclose // changed closes each
func driveWithRabbitHole(t *testing.T, c *spread, asked *lab.Node) {
	transport := &http.Transport{DialContext: c.Client.DialContext}
	defer transport.CloseIdleConnections()
	api := got(rabbithole.NewTLSClient("http://"+netip.AddrPortFrom(asked.IPv4, 15672).String(), lab.User, lab.Password, transport)).in(t)
	want := func(text string, values ...any) {
		t.Helper()
		if have := strings.TrimSpace(fmt.Sprintln(values...)); have != text {
			t.Errorf("got %s, want %s", have, text)
		}
	}
	changed := func(response *http.Response, err error) *http.Response {
		t.Helper()
		must(t, err)
		must(t, response.Body.Close())
		return response
	}

	want("201", changed(api.DeclareExchange("/", "x", rabbithole.ExchangeSettings{Type: "headers", Durable: true})).StatusCode)
	want("201", changed(api.DeclareQueue("/", "q", rabbithole.QueueSettings{Type: "quorum", Durable: true})).StatusCode)
	binding := rabbithole.BindingInfo{Source: "x", Destination: "q", DestinationType: "queue", RoutingKey: "a b", Arguments: map[string]any{"n": 1}}
	_, location, _ := strings.Cut(changed(api.DeclareBinding("/", binding)).Header.Get("Location"), "/")
	binding = got(api.ListQueueBindingsBetween("/", "x", "q")).in(t)[0]
	want(binding.PropertiesKey, got(url.QueryUnescape(location)).in(t))

	client := got(amqp.DialConfig(fmt.Sprintf("amqp://%s:%s@%s", lab.User, lab.Password, balanced), amqp.Config{
		Dial: func(_, _ string) (net.Conn, error) { return dialOn(t.Context(), asked) },
	})).in(t)
	defer client.Close()
	closed, channel := client.NotifyClose(make(chan *amqp.Error, 1)), got(client.Channel()).in(t)
	deliveries := got(channel.Consume("q", "mine", false, false, false, false, nil)).in(t)
	must(t, channel.Publish("x", "", false, false, amqp.Publishing{Headers: amqp.Table{"n": int16(1)}}))
	<-deliveries

	queue := got(api.GetQueue("/", "q")).in(t)
	want("quorum 1 1 1 mine", queue.Type, queue.MessagesUnacknowledged, queue.MessageStats.Publish, queue.MessageStats.Deliver, (*queue.ConsumerDetails)[0].ConsumerTag)
	want("1", got(api.GetExchange("/", "x")).in(t).PublishStats.PublishIn)
	listed := got(api.ListConnectionsOfUser(lab.User)).in(t)[0]
	want(asked.Name+" 1", got(api.GetConnection(listed.Name)).in(t).Node, got(api.GetChannel(listed.Name+" (1)")).in(t).UnacknowledgedMessageCount)
	overview := got(api.Overview()).in(t)
	want("1 1", overview.ObjectTotals.Consumers, overview.QueueTotals.MessagesUnacknowledged)

	changed(api.PutUserLimits(lab.User, rabbithole.UserLimitsValues{"max-channels": 1}))
	if _, err := client.Channel(); err == nil {
		t.Fatal("a channel was opened past the limit")
	}
	want("530", (<-closed).Code)
	changed(api.DeleteUserLimits(lab.User, rabbithole.UserLimits{"max-channels"}))
	changed(api.CloseAllConnectionsOfUser(lab.User))
	changed(api.DeleteBinding("/", binding))
	want("0", len(got(api.ListExchangeBindingsWithSource("/", "x")).in(t)))
	changed(api.DeleteQueue("/", "q"))
}
