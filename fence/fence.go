// Package fence makes sure that a node is off: from outside with [Off], through
// the fence agents of ClusterLabs, and from inside with a [Watchdog].
//
// It decides nothing. Who may fence whom, and when, is up to the caller.
package fence

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Level is devices that together cut one node off, such as the outlets of its two power supplies.
type Level []Device

// Off tries the levels in order, and returns the first whose devices have all
// confirmed that the node is off. Any error means that the node may still run.
// If ctx ends, the level that it cut short comes with the error, since that may have cut the power.
func Off(ctx context.Context, levels []Level) (Level, error) {
	var failures []string
	for _, level := range levels {
		err := level.off(ctx)
		if err == nil {
			return level, nil
		}
		if failures = append(failures, err.Error()); ctx.Err() != nil {
			return level, errors.New(strings.Join(failures, "; "))
		}
	}
	if failures == nil {
		return nil, errNoDevice
	}
	return nil, errors.New(strings.Join(failures, "; "))
}

var errNoDevice = errors.New("there is no fence device")

// off asks for the state only after the last switch, so that all are seen off at once.
func (l Level) off(ctx context.Context) error {
	if len(l) == 0 {
		return errNoDevice
	}
	for _, step := range []func(Device, context.Context) error{Device.off, Device.confirmOff} {
		for _, device := range l {
			if err := step(device, ctx); err != nil {
				return fmt.Errorf("%s: %w", device.Name, err)
			}
		}
	}
	return nil
}

// On undoes Off, and reports whether every device is on again. It passes over those
// that cut a node from its storage or network and leave it running, since it would
// carry on where it was.
func (l Level) On(ctx context.Context) (all bool, err error) {
	all = true
	for _, device := range l {
		if !device.describe(ctx).switchesPower() {
			all = false
		} else if _, failure := device.run(ctx, "on"); failure != nil {
			all, err = false, errors.Join(err, fmt.Errorf("%s: %w", device.Name, failure))
		}
	}
	return all, err
}
