package fence

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Device is a fence agent with the options that aim it at one node.
type Device struct {
	// Name stands for the device in errors.
	Name string
	// Agent is a path, or the name of a program in PATH or /usr/sbin.
	Agent string
	// Options go to the agent's standard input, and nowhere else.
	Options map[string]string
	// Timeout bounds each run of the agent.
	Timeout time.Duration
	// Redact removes secrets from what the agent printed. If it is nil, errors quote none of that.
	Redact func(string) string
}

// Power is what a device says of its node.
type Power string

const (
	PowerOn  Power = "on"
	PowerOff Power = "off"
	// PowerUnknown comes from an agent that has no way to tell.
	PowerUnknown Power = "unknown"
)

// statusOff is the exit status with which the action status says "off".
const statusOff = 2

// Check finds out whether the device could fence its node, and switches nothing.
func (d Device) Check(ctx context.Context) (Power, error) {
	described := d.describe(ctx)
	if err := described.checkOptions(d.Options); err != nil {
		return PowerUnknown, err
	}
	if !described.offers("off") {
		return PowerUnknown, errors.New("the agent cannot turn a node off, and a reboot proves nothing; use another")
	}
	if described.offers("monitor") {
		if _, err := d.run(ctx, "monitor"); err != nil {
			return PowerUnknown, err
		}
	}
	if !described.offers("status") {
		return PowerUnknown, nil
	}
	return d.status(ctx)
}

// GoesByAddress reports whether the agent is for a controller inside one machine, such
// as a BMC. It switches the machine at its address, whatever node it is told of.
func (d Device) GoesByAddress(ctx context.Context) bool {
	_, goes := d.describe(ctx).parameter("port_as_ip")
	return goes
}

func (d Device) status(ctx context.Context) (Power, error) {
	_, err := d.run(ctx, "status")
	if err == nil {
		return PowerOn, nil
	}
	if exit, ok := errors.AsType[exitError](err); ok && exit.status == statusOff {
		return PowerOff, nil
	}
	return PowerUnknown, err
}

// off is used even for a reboot, since that action does not say whether the node was ever off.
func (d Device) off(ctx context.Context) error {
	_, err := d.run(ctx, "off")
	return err
}

func (d Device) confirmOff(ctx context.Context) error {
	switch power, err := d.status(ctx); {
	case power == PowerOff:
		return nil
	case power == PowerOn:
		return errors.New("the agent reported success, but the node is still on")
	case !d.describe(ctx).offers("status"): // as with fence_kdump, whose off is itself the confirmation
		return nil
	default:
		return fmt.Errorf("the agent reported success, but cannot confirm it: %w", err)
	}
}
