package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type modeCommand struct {
	Mode   admin.Mode `arg:"" optional:"" help:"active-active or active-passive (default: show it)."`
	DryRun bool       `help:"Only list the queues that would end with fewer copies."`
	waitChoice
}

// modeReport is the mode as it is, with what keeps the queues from following it.
type modeReport struct {
	admin.ModeState
	HeldUp []string `json:"held_up"`
}

type modeChange struct {
	modeReport
	FewerCopies []admin.FewerCopies `json:"fewer_copies"`
}

func (c modeCommand) Run(ctx context.Context, s session) error {
	switch {
	case c.Mode == admin.ActiveActive || c.Mode == admin.ActivePassive:
		return c.change(ctx, s)
	case c.Mode != "":
		return usageError{fmt.Errorf("there is no mode %q; use %s or %s", c.Mode, admin.ActiveActive, admin.ActivePassive)}
	case c.DryRun:
		return usageError{errors.New("--dry-run needs the mode to try")}
	}
	report, err := s.mode(ctx)
	if err != nil {
		return err
	}
	return s.result(report, render.Mode(report.ModeState, report.HeldUp))
}

func (c modeCommand) change(ctx context.Context, s session) (err error) {
	var change modeChange
	if change.modeReport, err = s.mode(ctx); err != nil {
		return err
	}
	if change.FewerCopies, err = s.setMode(ctx, c.Mode, true); err != nil {
		return err
	}
	if c.DryRun {
		return s.result(change, render.FewerCopies(change.FewerCopies))
	}
	if change.Mode != c.Mode && c.Mode == admin.ActivePassive {
		s.progress("Once every queue is back on the active node, the clients of the other nodes are disconnected.")
	}
	// Asking for the mode that is set only follows a change that has been approved.
	if n := len(change.FewerCopies); n > 0 && change.Mode != c.Mode {
		fmt.Fprint(s.stderr, render.FewerCopies(change.FewerCopies))
		if err := s.approve(ctx, "leaves "+english.Plural(n, "queue", "")+" with fewer copies"); err != nil {
			return err
		}
	}
	if _, err := s.setMode(ctx, c.Mode, false); err != nil {
		return err
	}
	if change.modeReport, err = s.awaitMode(ctx, c.Mode, c.waitChoice); err != nil {
		return err
	}
	return s.result(change, render.Mode(change.ModeState, change.HeldUp))
}

// awaitMode returns once no queue is moving in the mode.
func (s session) awaitMode(ctx context.Context, mode admin.Mode, choice waitChoice) (report modeReport, err error) {
	err = s.follow(ctx, "agentctl mode", func() (stage, error) {
		var err error
		if report, err = s.mode(ctx); err == nil && report.Mode != mode {
			err = abandoned{fmt.Errorf("the mode has meanwhile been set to %s", report.Mode)}
		}
		return stage{done: report.Moving == 0 || choice.NoWait, progress: english.Plural(report.Moving, "queue", "") + " to move ...", holdUps: report.HeldUp}, err
	})
	return report, err
}

func (s session) setMode(ctx context.Context, mode admin.Mode, dryRun bool) (fewer []admin.FewerCopies, err error) {
	err = s.request(ctx, !dryRun, func(ctx context.Context, client *control.Client) error {
		fewer, err = client.Mirroring().SetMode(ctx, mode, dryRun)
		return err
	})
	return fewer, err
}

func (s session) mode(ctx context.Context) (modeReport, error) {
	report := modeReport{HeldUp: []string{}}
	err := s.request(ctx, false, func(ctx context.Context, client *control.Client) (err error) {
		report.ModeState, err = client.Mirroring().Mode(ctx)
		return err
	})
	if err != nil || report.Moving == 0 {
		return report, err
	}
	status, err := s.status(ctx)
	if status.Maintenance {
		report.HeldUp = append(report.HeldUp, "maintenance is on, until agentctl maintenance off")
	}
	for _, node := range status.Nodes {
		if len(node.Alarms) > 0 {
			report.HeldUp = append(report.HeldUp, node.Name+" is low on "+strings.Join(node.Alarms, " and "))
		}
	}
	report.HeldUp = append(report.HeldUp, report.Ailing...)
	return report, err
}
