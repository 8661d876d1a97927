package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/offline"
	"github.com/warrenmq/warren/cmd/internal/render"
)

const (
	// slowestReplay, in bytes a second, adds to --timeout for the broker's start from a restored backup.
	slowestReplay = 10 << 20
	pollInterval  = 50 * time.Millisecond
)

func (c restoreCommand) Run(ctx context.Context, s session) error {
	switch {
	case s.vhostGiven:
		return usageError{errors.New("a restore is of every virtual host, so leave out --vhost")}
	case c.File == standardStream && c.Check:
		return s.reportCheck(ctx, "standard input", s.stdin)
	case c.File == standardStream:
		return usageError{errors.New("a backup is read twice, to check it first, so save it to a file")}
	}
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	if c.Check {
		return s.reportCheck(ctx, c.File, file)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return fmt.Errorf("%s cannot be read twice, to check it first; save it to a file", c.File)
	}
	checked, err := s.check(ctx, c.File, file)
	if err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	s.progress("%s is whole. Restoring it: its users will replace this cluster's default user.", c.File)
	done, err := s.upload(ctx, io.NewSectionReader(file, 0, checked.Bytes))
	if err != nil {
		return err
	}
	if err := s.awaitRestart(ctx, done); err != nil {
		return err
	}
	return s.result(done, render.Escape("Restored "+c.File+".")+"\n"+describeBackup(done.Backup)+
		"The backup's users and passwords have replaced this cluster's default user.\n")
}

func (s session) check(ctx context.Context, name string, file io.Reader) (admin.Backup, error) {
	bar := s.newBar("Checking", false)
	defer bar.close()
	checked, err := offline.Check(ctx, file, bar.show)
	if ctx.Err() != nil {
		return checked, errors.New("interrupted")
	} else if err != nil {
		return checked, fmt.Errorf("%s cannot be restored: %w", name, err)
	}
	return checked, nil
}

func (s session) reportCheck(ctx context.Context, name string, file io.Reader) error {
	checked, err := s.check(ctx, name, file)
	if err != nil {
		return err
	}
	return s.result(checked, render.Escape(name+" is whole.")+"\n"+describeBackup(checked))
}

func (s session) upload(ctx context.Context, file *io.SectionReader) (control.Restore, error) {
	ctx, watch := s.watchTransfer(ctx)
	defer watch.stop()
	bar, sent := s.newBar("Restoring", true), uint64(0)
	defer bar.close()
	counted := watchedReader{watch.reader(file), func(bytes int) {
		sent += uint64(bytes)
		bar.show(sent, uint64(file.Size()))
	}}
	done, err := s.client.Restore(ctx, counted, file.Size())
	const outcome = "the cluster is either blank or wholly restored, which agentctl list_queues shows"
	if err != nil && ctx.Err() != nil {
		return done, fmt.Errorf("%w; %s", context.Cause(ctx), outcome)
	}
	return done, s.explain(err, outcome)
}

// awaitRestart lets the operator's next command find the restored broker.
func (s session) awaitRestart(ctx context.Context, done control.Restore) error {
	s.progress("It is on every disk in sync. Waiting for the broker to start from it.")
	ctx, cancel := context.WithTimeout(ctx, s.timeout+time.Duration(done.Bytes/slowestReplay)*time.Second)
	defer cancel()
	for {
		status, err := s.status(ctx)
		if replaced := isRefusedLogin(err); replaced || err == nil && status.Active != "" && status.Epoch > done.Epoch {
			return nil
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return errors.New("the backup is restored, but no node serves it yet; see agentctl status")
		}
	}
}
