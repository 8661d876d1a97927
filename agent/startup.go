package agent

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"syscall"

	"github.com/warrenmq/warren/agent/internal/datadir"
	"github.com/warrenmq/warren/vip"
)

// This file opens what a node needs, and turns each failure into one message
// that names the setting at fault.

func (a *agent) openDataDir() (*datadir.Dir, error) {
	dir, err := datadir.Open(a.cfg.DataDir, a.cfg.Node)
	switch {
	case errors.Is(err, datadir.ErrInUse):
		return nil, a.cfg.Problem("data_dir", "cannot open %s: %w; stop that one, or give this node a directory of its own", a.cfg.DataDir, err)
	case errors.Is(err, datadir.ErrDamaged):
		return nil, a.cfg.Problem("data_dir", "%w; restore that file or, if another node is in sync, move %s aside and start again, and this node will copy the active", err, a.cfg.DataDir)
	case err != nil:
		return nil, a.cfg.Problem("data_dir", "cannot open %s: %w; name a directory that this user may write to, and that is empty or this node's", a.cfg.DataDir, err)
	}

	identity := dir.Identity()
	switch {
	case identity.Node != a.cfg.Node:
		err = a.cfg.Problem("node", "this node is called %q, but %s belongs to %q; set node = %[3]q, or use another data_dir", a.cfg.Node, a.cfg.DataDir, identity.Node)
	case identity.Charter != nil && len(identity.Roster.Seats) == 1:
		err = cmp.Or(a.checkEtcdChoice(identity.Charter), a.followFile(dir))
	case identity.Charter != nil:
		err = cmp.Or(a.checkEtcdChoice(identity.Charter), a.checkMembership(identity.Settings))
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return dir, nil
}

// openFloating lets a node start whose file names other addresses than its roster,
// since it may be about to learn that they have changed.
func (a *agent) openFloating() (*floating, error) {
	f := &floating{config: vip.Config{Interface: a.cfg.VIP.Interface, Lifetime: a.cfg.Timeouts.Lease, Log: a.Log}, sets: map[netip.Prefix]*vip.Set{}}
	if err := f.follow(a.ownVIPs()); err != nil && slices.Equal(a.vips(), configuredRoster(a.cfg).VIPs) {
		f.Close()
		return nil, a.cfg.Problem("vip.addresses", "%w", err)
	}
	return f, nil
}

func (a *agent) portProblem(key string, err error) error {
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		return a.cfg.Problem("nodes."+a.cfg.Node, "%s is not an address of this host; correct it, or set node to this host's name in [nodes]", a.host(a.cfg.Node))
	}
	return a.cfg.Problem(key, "%w; free that port, or choose another on every node", err)
}
