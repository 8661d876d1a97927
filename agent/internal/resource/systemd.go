package resource

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/dbus"
)

// unit is a systemd unit, by its full name. Each operation has a connection of
// its own, so that a restart of the bus or of systemd breaks nothing.
type unit string

func (u unit) installed(ctx context.Context) error {
	status, err := u.status(ctx)
	if err == nil && status.LoadState != "loaded" {
		err = fmt.Errorf("systemd says that %s is %s", u, status.LoadState)
	}
	return err
}

func (u unit) start(ctx context.Context) error {
	result, err := u.job(ctx, func(bus *dbus.Conn, done chan<- string) (int, error) {
		// Earlier failures must not count towards the unit's start limit. This fails for one that is not loaded.
		_ = bus.ResetFailedUnitContext(ctx, string(u))
		return bus.StartUnitContext(ctx, string(u), "replace", done)
	})
	if err == nil && result != "done" {
		return fmt.Errorf("systemd's job ended as %q; see journalctl -u %s", result, u)
	} else if err != nil {
		return err
	}
	return u.monitor(ctx, false)
}

// stop goes by the unit's state afterwards, whatever became of the job.
func (u unit) stop(ctx context.Context) error {
	_, jobErr := u.job(ctx, func(bus *dbus.Conn, done chan<- string) (int, error) {
		return bus.StopUnitContext(ctx, string(u), "replace", done)
	})
	switch status, err := u.status(ctx); {
	case err != nil:
		return err
	case isStopped(status):
		return u.leftSomething(ctx, status)
	case jobErr != nil:
		return jobErr
	default:
		return fmt.Errorf("%s is still %s", u, status.ActiveState)
	}
}

func (u unit) monitor(ctx context.Context, _ bool) error {
	switch status, err := u.status(ctx); {
	case err != nil:
		return err
	case isStopped(status):
		return cmp.Or(u.leftSomething(ctx, status), fmt.Errorf("%w (%s is %s)", errStopped, u, status.ActiveState))
	case status.ActiveState == "active", status.ActiveState == "reloading", status.ActiveState == "refreshing":
		return nil
	default:
		return fmt.Errorf("%s is %s (%s)", u, status.ActiveState, status.SubState)
	}
}

// isStopped is false for a unit whose start is still queued.
func isStopped(status dbus.UnitStatus) bool {
	return (status.ActiveState == "inactive" || status.ActiveState == "failed") && status.JobId == 0
}

// command is systemd's account of one Exec line.
type command struct {
	Path                                             string
	Arguments                                        []string
	MayFail                                          bool
	Started, StartedMonotonic, Ended, EndedMonotonic uint64
	Process                                          uint32
	Code, Status                                     int32
}

// leftSomething fails for a service that is no process, such as one that mounts a disk, if the command that undoes it has failed.
func (u unit) leftSomething(ctx context.Context, status dbus.UnitStatus) error {
	if status.ActiveState != "failed" || !strings.HasSuffix(string(u), ".service") {
		return nil
	}
	bus, err := connect(ctx)
	if err != nil {
		return err
	}
	defer bus.Close()
	var remains bool
	var stops []command
	for name, into := range map[string]any{"RemainAfterExit": &remains, "ExecStop": &stops} {
		property, err := bus.GetServicePropertyContext(ctx, string(u), name)
		if err == nil {
			err = property.Value.Store(into)
		}
		if err != nil {
			return fmt.Errorf("systemd: %w", err)
		}
	}
	if remains && slices.ContainsFunc(stops, func(c command) bool { return c.Status != 0 && !c.MayFail }) {
		return fmt.Errorf("the ExecStop of %s has failed; undo its work by hand, and run systemctl reset-failed %[1]s", u)
	}
	return nil
}

func (u unit) status(ctx context.Context) (dbus.UnitStatus, error) {
	bus, err := connect(ctx)
	if err != nil {
		return dbus.UnitStatus{}, err
	}
	defer bus.Close()
	units, err := bus.ListUnitsByNamesContext(ctx, []string{string(u)})
	if err != nil {
		return dbus.UnitStatus{}, fmt.Errorf("systemd: %w", err)
	}
	if len(units) != 1 {
		return dbus.UnitStatus{}, fmt.Errorf("systemd does not take %s for a unit's name", u)
	}
	return units[0], nil
}

func (u unit) job(ctx context.Context, queue func(*dbus.Conn, chan<- string) (int, error)) (result string, err error) {
	bus, err := connect(ctx)
	if err != nil {
		return "", err
	}
	defer bus.Close()
	done := make(chan string, 1)
	if _, err := queue(bus, done); err != nil {
		return "", fmt.Errorf("systemd: %w", err)
	}
	select {
	case result = <-done:
		return result, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func connect(ctx context.Context) (*dbus.Conn, error) {
	bus, err := dbus.NewSystemConnectionContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot reach systemd on the system's D-Bus: %w", err)
	}
	return bus, nil
}
