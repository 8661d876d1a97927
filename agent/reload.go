package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
)

// This file reads the configuration again, at SIGHUP or agentctl reload.

func (a *agent) reloadOnSignal(ctx context.Context) {
	for {
		select {
		case <-a.Reload:
			_, _ = a.reload() // which logs its outcome
		case <-ctx.Done():
			return
		}
	}
}

// reload reads the configuration again, and takes the cookie, [ssl_options] and its files from it.
func (a *agent) reload() (control.Reload, error) {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	done, err := a.reloadFiles()
	if err != nil {
		err = fmt.Errorf("%s could not reload, and carries on as it was: %w", a.cfg.Node, err)
		a.Log.Error(err.Error())
	} else {
		a.Log.Info("reloaded", "awaiting_restart", done.AwaitingRestart)
	}
	a.update(func(s *state) { s.reloadTrouble = err })
	a.reportHealth()
	return done, err
}

func (a *agent) reloadFiles() (done control.Reload, err error) {
	next, err := config.Load(a.cfg.File)
	if err != nil {
		return done, err
	}
	if err := a.reloadCookie(next); err != nil {
		return done, err
	}
	a.update(func(s *state) { s.configuredVIPs = configuredRoster(next).VIPs })
	done = control.Reload{Node: a.cfg.Node, AwaitingRestart: append([]string{}, slices.DeleteFunc(next.Changed(a.cfg), a.rosterOverrides)...)}
	if a.certificate == nil || next.TLS.CertFile == "" {
		return done, nil
	}
	if err := a.certificate.Reload(next, time.Now()); err != nil {
		return done, err
	}
	done.Certificate = a.certificate.Describe()
	done.AwaitingRestart = slices.DeleteFunc(done.AwaitingRestart, func(key string) bool { return strings.HasPrefix(key, "ssl_options.") })
	return done, nil
}
