package main

import (
	"context"
	"reflect"
	"slices"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
)

type listQueuesCommand struct {
	columnChoice
	Online  bool `xor:"which" help:"Only queues that have a master."`
	Offline bool `xor:"which" help:"Only queues that have none."`
	Local   bool `xor:"which" help:"Only queues whose master is this node."`
}

func (c listQueuesCommand) Run(ctx context.Context, s session) (err error) {
	s.progress("Timeout: %.1f seconds ...", s.timeout.Seconds())
	s.progress("Listing queues for vhost %s ...", s.vhost)
	var status control.Status
	if slices.Contains(words(c.Columns...), "online") {
		if status, err = s.status(ctx); err != nil {
			return err
		}
	}
	var here string
	if c.Local {
		if here, err = s.nodeName(ctx); err != nil {
			return err
		}
	}
	return s.list(ctx, at("/api/queues/%s", s.vhost), listing{
		item:    reflect.TypeFor[admin.Queue](),
		derived: placeColumns(status),
		// These are the same in either mode, since scripts read the count as the rest of the line.
		defaults: []string{"name", "messages"},
		keep: func(r row) bool {
			down := masterOf(r) == nil
			excluded := c.Online && down || c.Offline && !down || c.Local && masterOf(r) != here
			return !excluded
		},
	}, c.Columns)
}

// masterOf is nil for a queue that is down, whose node is only the last that it had.
func masterOf(r row) any {
	if r["state"] == "down" {
		return nil
	}
	return r["node"]
}

// placeColumns say where a queue is, in Warren's words and in those for RabbitMQ's mirrored and quorum queues.
func placeColumns(status control.Status) map[string]func(row) any {
	mirrors, synchronised := field("slave_nodes"), field("synchronised_slave_nodes")
	members := func(r row) []any {
		others, _ := mirrors(r).([]any)
		return append([]any{r["node"]}, others...)
	}
	return map[string]func(row) any{
		"master": masterOf, "mirrors": mirrors, "synchronised_mirrors": synchronised,
		"waiting_mirrors": func(r row) any { // the API leaves out an empty list
			waiting, _ := r["waiting_mirrors"].([]any)
			return append([]any{}, waiting...)
		},

		"pid":        pids(masterOf),
		"slave_pids": pids(mirrors), "synchronised_slave_pids": pids(synchronised),
		"mirror_pids": pids(mirrors), "synchronised_mirror_pids": pids(synchronised),

		"leader":  masterOf,
		"members": func(r row) any { return members(r) },
		"online": func(r row) any {
			return slices.DeleteFunc(members(r), func(node any) bool {
				name, _ := node.(string)
				return nodeOf(status, name).Role == control.RoleUnreachable
			})
		},
	}
}

// pids spells a node, or each of a list, as the process id from which scripts for RabbitMQ cut the node's name.
func pids(nodes func(row) any) func(row) any {
	return func(r row) any { return asPID(nodes(r)) }
}

func asPID(value any) any {
	switch value := value.(type) {
	case string:
		return "<rabbit@" + value + ".0.0.0>"
	case []any:
		spelt := make([]any, len(value))
		for i, node := range value {
			spelt[i] = asPID(node)
		}
		return spelt
	}
	return nil
}
