// Package wan runs shovels and federation. A supervisor beside the active's engine keeps one
// runner for each link that the definitions ask for. A runner connects to both ends, the local
// one too, as an AMQP client, and a pump moves the messages.
//
// A link keeps no state of its own. With on-confirm, a message stays unacknowledged at its
// source until the destination has confirmed it, so a link may be ended at any moment.
//
// Read it in that order: supervisor.go, plan.go, runner.go, attempt.go, pump.go. What differs
// between the kinds of link is in shovel.go and federation_*.go, and parameter*.go reads their settings.
package wan
