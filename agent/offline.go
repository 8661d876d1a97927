package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/datadir"
)

// This file is what warrend does without starting a node.

// unstarted returns an agent with the roster that it would start from.
func unstarted(cfg *config.Config, identity datadir.Identity) *agent {
	a := &agent{cfg: cfg, Options: Options{Log: slog.New(slog.DiscardHandler)}}
	a.members.current.Store(cmp.Or(identity.Roster, configuredRoster(cfg)))
	return a
}

// Check finds what would keep a node from starting with a configuration: in the files and
// programs that it names, and against the data directory. It changes nothing, and
// leaves ports and addresses alone, so it may run beside the daemon.
func Check(ctx context.Context, file string) (node string, err error) {
	cfg, err := config.Load(file)
	if err != nil {
		return "", err
	}
	return cfg.Node, check(ctx, cfg)
}

func check(ctx context.Context, cfg *config.Config) error {
	identity, err := datadir.Peek(cfg.DataDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cfg.Problem("data_dir", "%w; check as the user that runs warrend or as root, and with the release that is to run", err)
	}
	a := unstarted(cfg, identity)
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
	if _, err := a.loadDefinitions(ctx, identity.Charter == nil); err != nil {
		return err
	}
	if err := a.openManaged(ctx); err != nil {
		return err
	}
	if err := a.openHousekeeping(); err != nil {
		return err
	}
	a.roleCommand.Close()
	return nil
}

// ReleaseAddresses removes the floating addresses that a killed daemon has left on this
// host, sooner than they would lapse. It does nothing while a daemon runs.
func ReleaseAddresses(file string) error {
	cfg, err := config.Load(file)
	if err != nil {
		return err
	}
	return datadir.IfLeft(cfg.DataDir, func() error {
		identity, _ := datadir.Peek(cfg.DataDir) // without it, the file's addresses have to do
		floating, err := unstarted(cfg, identity).openFloating()
		if err == nil {
			floating.close()
		}
		return err
	})
}
