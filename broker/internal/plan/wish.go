package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// quorumCopies is how many nodes hold a queue of type quorum.
const quorumCopies = 3

// Wish is the mirroring that a queue's policy and arguments ask for.
type Wish struct {
	// Mode is "all", "exactly" or "nodes", or empty for a queue that belongs on home.
	Mode  string
	Count int
	Nodes []string
	// Manual puts a new mirror's copy off.
	Manual bool
	// BatchMessages limits how much is on its way to a mirror that catches up. Zero is the default.
	BatchMessages int
	// The forces promote a mirror that is not in sync, if there is no other.
	ForceOnFailure, ForceOnShutdown bool
	// Locator is empty unless the queue says where its first master goes.
	Locator string
}

// WishOf takes a policy's definition that is valid.
func WishOf(arguments, policy wire.Table) Wish {
	text := func(from wire.Table, key string) string { s, _ := from[key].(string); return s }
	number := func(from wire.Table, key string) int { n, _ := from[key].(int64); return int(n) }
	w := Wish{
		Mode: text(policy, "ha-mode"), Count: number(policy, "ha-params"),
		Manual: text(policy, "ha-sync-mode") != "automatic", BatchMessages: number(policy, "ha-sync-batch-size"),
		ForceOnFailure: text(policy, "ha-promote-on-failure") == "always",
		// RabbitMQ's precedence: the older spelling prefers the argument, and the newer the policy.
		Locator: cmp.Or(text(arguments, "x-queue-master-locator"), text(policy, "queue-master-locator"),
			text(policy, "queue-leader-locator"), text(arguments, "x-queue-leader-locator")),
	}
	w.ForceOnShutdown = text(policy, "ha-promote-on-shutdown") == "always" && text(policy, "ha-promote-on-failure") != "when-synced"
	listed, _ := policy["ha-params"].([]any)
	for _, node := range listed {
		name := node.(string)
		w.Nodes = append(w.Nodes, name[strings.LastIndexByte(name, '@')+1:])
	}
	if text(arguments, "x-queue-type") == "quorum" {
		w.Mode, w.Manual = "exactly", false
		w.Count = cmp.Or(number(policy, "target-group-size"), max(number(arguments, "x-quorum-initial-group-size"), 0), quorumCopies)
	}
	return w
}

// Allows reports whether a node may hold the queue.
func (w Wish) Allows(node string) bool { return w.Mode != "nodes" || slices.Contains(w.Nodes, node) }
