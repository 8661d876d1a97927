package broker

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/backup"
)

// ErrRestart is matched by the Err of a service that a restore has ended, whether
// or not that succeeded. Nothing is wrong with the node: activate the broker again.
var ErrRestart = errors.New("the broker starts anew")

// Backup is for the active's service. It writes all that is durable, mirrored queues
// included, while clients carry on. Until it returns or ctx ends, the blocks that it
// reads stay on their disks. After an error, what it has written is refused by Restore.
func (s *Service) Backup(ctx context.Context, out io.Writer, options admin.BackupOptions) (admin.Backup, error) {
	return s.engine.Backup(ctx, out, backup.Header{Node: s.broker.cfg.Node, Release: s.broker.cfg.Version}, options)
}

// Restore puts a backup in place of a blank broker's state, users included, whole
// or not at all. An [*admin.Error] is a refusal that has disturbed nothing.
// Otherwise every node's clients are disconnected, and the service ends with ErrRestart.
// All queues land on home, and the cluster keeps its mode.
func (s *Service) Restore(ctx context.Context, in io.Reader) (admin.Backup, error) {
	file, err := backup.NewReader(in)
	if err != nil {
		return admin.Backup{}, admin.ErrInvalid.Errorf("the backup is refused: %v", err)
	}
	if err := s.engine.Vacate(s.broker.cfg.DefaultUser); err != nil {
		return admin.Backup{}, err
	}
	restored, err := s.engine.Restore(ctx, file)
	if err != nil {
		s.engine.Fail(fmt.Errorf("%w, since a restore has failed", ErrRestart))
	} else {
		s.engine.Fail(fmt.Errorf("%w from a restored backup", ErrRestart))
	}
	return restored, err
}

// Contents describes what the broker holds beyond what a cluster is founded with,
// one kind of thing in each phrase. It is empty for a blank broker.
func (s *Service) Contents() []string { return s.engine.Contents(s.broker.cfg.DefaultUser) }

// Vacate makes a blank broker take nothing more, so that its volume may be thrown
// away. After a refusal nothing has changed. Otherwise the service must be closed.
func (s *Service) Vacate() error { return s.engine.Vacate(s.broker.cfg.DefaultUser) }
