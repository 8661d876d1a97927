package settings

import (
	"fmt"
	"reflect"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// Equivalence compares a declaration with what exists, and keeps the first difference.
type Equivalence struct {
	Of  fmt.Stringer
	Err *wire.Exception
}

func (c *Equivalence) differ(name, received, current string) {
	if c.Err == nil {
		c.Err = refuse("inequivalent arg '%s' for %v: received %s but current is %s", name, c.Of, received, current)
	}
}

// Compare compares one property.
func Compare[T comparable](c *Equivalence, name string, received, current T) {
	if received != current {
		c.differ(name, fmt.Sprintf("'%v'", received), fmt.Sprintf("'%v'", current))
	}
}

// QueueArguments compares those of a queue's arguments that have a meaning.
func (c *Equivalence) QueueArguments(received, current wire.Table) {
	for _, a := range queueArguments {
		got, have := received[a.name], current[a.name]
		switch {
		case a.only != "" && a.only != queueType(current):
		case a.name == "x-queue-type" && (got == nil && have == classic || got == classic && have == nil):
		default:
			c.argument(a.name, got, have)
		}
	}
}

// ExchangeArguments compares those of an exchange's arguments that have a meaning.
func (c *Equivalence) ExchangeArguments(received, current wire.Table) {
	c.argument(alternateExchange, received[alternateExchange], current[alternateExchange])
}

func (c *Equivalence) argument(name string, received, current any) {
	switch {
	case reflect.DeepEqual(received, current):
	case received != nil && current != nil:
		c.differ(name, fmt.Sprintf("'%v'", received), fmt.Sprintf("'%v'", current))
	default:
		c.differ(name, withType(received), withType(current))
	}
}

func withType(value any) string {
	if value == nil {
		return "none"
	}
	return fmt.Sprintf("the value '%v' of type '%s'", value, wire.TypeName(value))
}
