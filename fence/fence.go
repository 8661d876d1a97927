// Package fence makes sure that a node is off: from outside, through the fence
// agents of ClusterLabs, and from inside, through the Linux watchdog device.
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
func Off(ctx context.Context, levels []Level) (Level, error) {
	var failures []string
	for _, level := range levels {
		err := level.off(ctx)
		if err == nil {
			return level, nil
		}
		if failures = append(failures, err.Error()); ctx.Err() != nil {
			break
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

// On undoes Off. It passes over devices that cannot be turned on from another
// node, such as a reservation on a disk.
func (l Level) On(ctx context.Context) error {
	var failures []error
	for _, device := range l {
		if err := device.on(ctx); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", device.Name, err))
		}
	}
	return errors.Join(failures...)
}
