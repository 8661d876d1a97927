// Package policy checks policies, and works out which apply to a queue or an exchange.
package policy

import "github.com/warrenmq/warren/broker/internal/wire"

// Applied is what a queue or an exchange gets from policies.
type Applied struct {
	Policy, OperatorPolicy string
	// Definition merges the two. It is valid, its numbers are int64, and it must not be changed.
	Definition wire.Table
}

// Set is the policies of a virtual host.
type Set struct{}

// Matches is the policies whose patterns match a name.
type Matches struct{}
