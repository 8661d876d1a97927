package agent

import (
	"context"
	"log/slog"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/agent/internal/datadir"
)

// This file is what warrend does without starting a node.

// unstarted returns an agent with the roster that it would start from. A directory
// that cannot be read counts as blank: whoever asks may not be the daemon's user.
func unstarted(cfg *config.Config) (*agent, datadir.Identity) {
	a := &agent{cfg: cfg, Options: Options{Log: slog.New(slog.DiscardHandler)}}
	a.seating.current.Store(configuredRoster(cfg))
	identity, err := datadir.Peek(cfg.DataDir)
	if err != nil {
		return a, datadir.Identity{Node: cfg.Node}
	}
	if identity.Charter != nil {
		a.seating.current.Store(identity.Roster)
	}
	return a, identity
}

// Check finds what would keep a node from starting with a configuration: in the files and
// programs that it names, and against the data directory. It changes nothing, and
// leaves ports and addresses alone, so it may run beside the daemon.
func Check(ctx context.Context, cfg *config.Config) error {
	a, identity := unstarted(cfg)
	if cfg.CookieFile != "" { // otherwise a start makes one
		if _, err := cfg.ReadCookies(); err != nil {
			return err
		}
	}
	if err := a.readSettings(); err != nil {
		return err
	}
	if err := a.checkIdentity(identity); err != nil {
		return err
	}
	if err := a.openManaged(ctx); err != nil {
		return err
	}
	if err := a.openSteward(); err != nil {
		return err
	}
	a.roleCommand.Close()
	return nil
}

// ReleaseAddresses removes the floating addresses that a killed daemon has left on this
// host, sooner than they would lapse. It does nothing while a daemon runs.
func ReleaseAddresses(cfg *config.Config) error {
	if datadir.InUse(cfg.DataDir) {
		return nil
	}
	a, _ := unstarted(cfg)
	floating, err := a.openFloating()
	if err == nil {
		floating.Close()
	}
	return err
}
