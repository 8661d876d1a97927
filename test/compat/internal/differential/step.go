// Package differential plays one sequence of steps to two brokers, and finds
// the first step that they answer differently.
//
// A step is a line: who acts, and a method in the notation of package frames.
//
//	A1 queue.declare queue="a", arguments={x-max-length=1}
//	B2 basic.get queue="a"
//	B2 basic.nack held=0, requeue=true
//	admin set_policy name="p", pattern="^a$", definition={max-length=0}
//
// A1 is channel 1 of connection A. Both are opened when needed, and again after
// they close. Connection U logs in as [RestrictedUser].
//
//   - held=N stands for the tag of the channel's Nth unsettled delivery, counted
//     round from 0. With none, the step does nothing.
//   - repeat=N repeats a publish's body.
//   - Names that a broker makes up are numbered as they appear, and steps may use
//     them: amq.gen-1, amq.ctag-1, amq.rabbitmq.reply-to.1.
//   - socket.close drops a connection with no goodbye.
//
// After each step the brokers must agree on every method that they sent, and on
// each queue's counts of messages and consumers.
package differential

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strconv"

	"github.com/warrenmq/warren/test/compat/internal/frames"
)

// RestrictedUser must exist on both brokers, with the lab's password, before a sequence uses connection U.
const RestrictedUser = "restricted"

// Broker is one side of the comparison.
type Broker struct {
	Name string
	Dial func(context.Context) (net.Conn, error)
	// Admin carries out an admin step.
	Admin func(context.Context, frames.Method) error
	// Rewrites hide known differences in what the broker sends.
	Rewrites []Rewrite
}

// Rewrite is a replacement in each observed line, as by [regexp.Regexp.ReplaceAllString].
type Rewrite struct {
	Pattern     *regexp.Regexp
	Replacement string
}

type step struct {
	admin      bool
	connection string
	channel    uint16
	method     frames.Method
}

var stepSyntax = regexp.MustCompile(`^(?:admin|([A-Z])([1-9])) (.+)$`)

func parseStep(line string) (step, error) {
	parts := stepSyntax.FindStringSubmatch(line)
	if parts == nil {
		return step{}, fmt.Errorf("the step %q does not start with admin, or a channel such as A1", line)
	}
	channel, _ := strconv.Atoi(parts[2]) // 0 for admin
	method, err := frames.Parse(parts[3])
	return step{admin: parts[1] == "", connection: parts[1], channel: uint16(channel), method: method}, err
}
