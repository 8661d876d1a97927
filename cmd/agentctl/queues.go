package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/broker/admin"
)

type queueCommands struct {
	List          listQueuesCommand    `cmd:"" name:"list_queues" help:"List a virtual host's queues."`
	ListExchanges listExchangesCommand `cmd:"" name:"list_exchanges" help:"List its exchanges."`
	ListBindings  listBindingsCommand  `cmd:"" name:"list_bindings" help:"List its bindings."`
	Purge         purgeQueueCommand    `cmd:"" name:"purge_queue" help:"Destroy the messages that are ready in a queue."`
	Delete        deleteQueueCommand   `cmd:"" name:"delete_queue" help:"Destroy a queue and its messages."`
}

type listExchangesCommand struct{ columnChoice }

func (c listExchangesCommand) Run(ctx context.Context, s session) error {
	s.progress("Listing exchanges for vhost %s ...", s.vhost)
	return s.list(ctx, at("/api/exchanges/%s", s.vhost), listing{item: reflect.TypeFor[admin.Exchange](), defaults: []string{"name", "type"}}, c.Columns)
}

type listBindingsCommand struct{ columnChoice }

func (c listBindingsCommand) Run(ctx context.Context, s session) error {
	s.progress("Listing bindings for vhost %s...", s.vhost)
	return s.list(ctx, at("/api/bindings/%s", s.vhost), listing{
		item: reflect.TypeFor[admin.Binding](),
		derived: map[string]func(row) any{
			"source_name":      field("source"),
			"source_kind":      func(row) any { return "exchange" },
			"destination_name": field("destination"),
			"destination_kind": field("destination_type"),
		},
		defaults: []string{"source_name", "source_kind", "destination_name", "destination_kind", "routing_key", "arguments"},
	}, c.Columns)
}

type queueArgument struct {
	Name string `arg:"" name:"queue" help:"The queue's name."`
}

// destroyed is how many ready messages a command took.
type destroyed struct {
	Messages int `json:"messages"`
}

type purgeQueueCommand struct{ queueArgument }

func (c purgeQueueCommand) Run(ctx context.Context, s session) error {
	queue, err := s.queue(ctx, c.Name)
	if err != nil {
		return err
	}
	messages := english.Plural(queue.MessagesReady, "ready message", "")
	if kept := queue.Messages - queue.MessagesReady - queue.MessagesUnacknowledged; kept > 0 {
		messages += " and " + english.Plural(kept, "waiting dead letter", "")
	}
	loss := fmt.Sprintf("destroys %s in queue %q of vhost %q", messages, c.Name, s.vhost)
	if err := s.approve(ctx, loss); err != nil {
		return err
	}
	s.progress("Purging queue '%s' in vhost '%s' ...", c.Name, s.vhost)
	var gone destroyed
	if err := s.call(ctx, http.MethodDelete, at("/api/queues/%s/%s/contents", s.vhost, c.Name).with(url.Values{"count": {"true"}}), nil, &gone); err != nil {
		return err
	}
	s.progress("Purged %s.", english.Plural(gone.Messages, "message", ""))
	return s.result(gone, "")
}

type deleteQueueCommand struct {
	queueArgument
	IfEmpty  bool `short:"e" help:"Only if it holds no message, not even an unacknowledged one."`
	IfUnused bool `short:"u" help:"Only if it has no consumer."`
}

func (c deleteQueueCommand) Run(ctx context.Context, s session) error {
	if !c.IfEmpty {
		queue, err := s.queue(ctx, c.Name)
		if err != nil {
			return err
		}
		loss := fmt.Sprintf("deletes queue %q of vhost %q with %s and %s", c.Name, s.vhost,
			english.Plural(queue.Messages, "message", ""), english.Plural(queue.Consumers, "consumer", ""))
		if err := s.approve(ctx, loss); err != nil {
			return err
		}
	}
	s.progress("Deleting queue '%s' on vhost '%s' ...", c.Name, s.vhost)
	query := url.Values{"count": {"true"}, "if-empty": {strconv.FormatBool(c.IfEmpty)}, "if-unused": {strconv.FormatBool(c.IfUnused)}}
	var gone destroyed
	if err := s.call(ctx, http.MethodDelete, at("/api/queues/%s/%s", s.vhost, c.Name).with(query), nil, &gone); err != nil {
		return err
	}
	return s.result(gone, fmt.Sprintf("Queue was successfully deleted with %d ready messages\n", gone.Messages))
}

func (s session) queue(ctx context.Context, name string) (queue admin.Queue, err error) {
	err = s.get(ctx, at("/api/queues/%s/%s", s.vhost, name), &queue)
	return queue, err
}
