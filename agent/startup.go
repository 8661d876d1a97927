package agent

import (
	"cmp"
	"errors"
	"os"
	"syscall"

	"github.com/warrenmq/warren/agent/internal/certificate"
	"github.com/warrenmq/warren/agent/internal/datadir"
)

// This file opens what a node needs, and turns each failure into one message
// that names the setting at fault.

func (a *agent) readSettings() (err error) {
	if a.cfg.TLS.CertFile != "" {
		if a.certificate, err = certificate.Open(a.cfg); err != nil {
			return err
		}
	}
	if err := a.brokerConfig().Check(); err != nil { // now, and not at a takeover
		return a.cfg.Problem("", "%w", err)
	}
	return a.checkEtcdFiles()
}

// checkUser keeps a start by hand as root from locking the unit's user out of its own directory.
func (a *agent) checkUser() error {
	var found syscall.Stat_t
	foreign := syscall.Stat(a.cfg.DataDir, &found) == nil && found.Uid != 0
	if byHand := os.Getenv("NOTIFY_SOCKET") == ""; !byHand || os.Geteuid() != 0 || !foreign {
		return nil
	}
	return a.cfg.Problem("data_dir", "%s belongs to another user, who could not open the files that root would leave there; "+
		"start warrend as that user, as its unit does, or give the directory to root with chown -R", a.cfg.DataDir)
}

func (a *agent) openDataDir() (*datadir.Dir, error) {
	dir, err := datadir.Open(a.cfg.DataDir, a.cfg.Node)
	switch {
	case errors.Is(err, datadir.ErrInUse):
		return nil, a.cfg.Problem("data_dir", "cannot open %s: %w; stop that one, or give this node a directory of its own", a.cfg.DataDir, err)
	case errors.Is(err, datadir.ErrDamaged):
		return nil, a.cfg.Problem("data_dir", "%w; restore that file or, if another node is in sync, move %s aside and start again, and this node will copy the active", err, a.cfg.DataDir)
	case errors.Is(err, datadir.ErrLaterFormat):
		return nil, a.cfg.Problem("data_dir", "%w; install that release again", err)
	case err != nil:
		return nil, a.cfg.Problem("data_dir", "cannot open %s: %w; name a directory that this user may write to, and that is empty or this node's", a.cfg.DataDir, err)
	}

	identity := dir.Identity()
	if err = a.checkIdentity(identity); err == nil && identity.Charter != nil && len(identity.Roster.Seats) == 1 {
		err = a.applyEditedConfig(dir)
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return dir, nil
}

func (a *agent) checkIdentity(identity datadir.Identity) error {
	switch {
	case identity.Charter == nil: // a blank directory takes any name
		return nil
	case identity.Node != a.cfg.Node:
		return a.cfg.Problem("node", "this node is called %q, but %s belongs to %q; set node = %[3]q, or use another data_dir", a.cfg.Node, a.cfg.DataDir, identity.Node)
	case len(identity.Roster.Seats) == 1:
		return a.checkEtcdChoice(identity.Charter)
	}
	return cmp.Or(a.checkEtcdChoice(identity.Charter), a.checkMembership(identity.Settings))
}

func (a *agent) portProblem(key string, err error) error {
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		return a.cfg.Problem("nodes."+a.cfg.Node, "%s is not an address of this host; correct it, or set node to this host's name in [nodes]", a.host(a.cfg.Node))
	}
	return a.cfg.Problem(key, "%w; free that port, or choose another on every node", err)
}
