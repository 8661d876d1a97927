package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type rotateCookieCommand struct {
	File   string `arg:"" optional:"" help:"A file that holds the new cookie. Give every node the same."`
	Finish bool   `help:"Stop trusting the old cookie, once every node has the new one."`
}

// Run changes the files here, since the daemon may not be allowed to.
func (c rotateCookieCommand) Run(ctx context.Context, s session) error {
	if (c.File != "") == c.Finish {
		return usageError{errors.New("give either the file with the new cookie, or --finish")}
	}
	if _, err := s.status(ctx); err != nil {
		return err
	}
	rotate, summary := c.begin, "%s has the new cookie, and still trusts the old one. Once every node has it, run agentctl rotate_cookie --finish on each."
	if c.Finish {
		rotate, summary = finishRotation, "%s trusts only the new cookie. A node that has missed the rotation needs a copy of the file, and a restart."
	}
	undo, err := rotate(s.settings)
	if err != nil {
		return err
	}
	if err := s.callPath(ctx, http.MethodPost, control.ReloadRoute, nil, nil); err != nil {
		if _, refused := errors.AsType[*control.Refusal](err); refused {
			// The second reload clears the warning that the first has left.
			return errors.Join(err, undo(), s.callPath(ctx, http.MethodPost, control.ReloadRoute, nil, nil))
		}
		return err
	}
	outcome := control.MembershipOutcome{Summary: fmt.Sprintf(summary, s.settings.Node)}
	return s.result(outcome, render.Escape(outcome.Summary)+"\n")
}

func (c rotateCookieCommand) begin(settings *config.Config) (undo func() error, err error) {
	next, err := config.ReadCookieFile(c.File)
	if err != nil {
		return nil, err
	}
	held, err := settings.ReadCookies()
	switch {
	case err != nil:
		return nil, err
	case bytes.Equal(held[0], next) && len(held) > 1:
		return func() error { return nil }, nil
	case bytes.Equal(held[0], next):
		return nil, fmt.Errorf("%s holds the cookie that is in %s already; put a new one in a file of its own", c.File, settings.CookieFile)
	}
	// A second try replaces a new cookie that was wrong, and keeps the one that the others have.
	if err := writeCookies(settings, next, held[len(held)-1]); err != nil {
		return nil, err
	}
	return func() error { return writeCookies(settings, held...) }, nil
}

func finishRotation(settings *config.Config) (undo func() error, err error) {
	held, err := settings.ReadCookies()
	if err != nil {
		return nil, err
	}
	return func() error { return writeCookies(settings, held...) }, writeCookies(settings, held[0])
}

// writeCookies stores the cookie and any retiring one, in an order that a crash leaves usable.
func writeCookies(settings *config.Config, cookies ...[]byte) error {
	path, retiring := settings.CookieFile, settings.RetiringCookieFile()
	if len(cookies) > 1 {
		if err := writeLike(retiring, cookies[1], path); err != nil {
			return err
		}
		return writeLike(path, cookies[0], path)
	}
	if err := writeLike(path, cookies[0], path); err != nil {
		return err
	}
	if err := os.Remove(retiring); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
