package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/offline"
	"github.com/warrenmq/warren/cmd/internal/render"
)

// maxNamedLosses is how many runs of messages, and how many skipped queues, are printed, other than as JSON.
const maxNamedLosses = 20

func (c backupCommand) Run(ctx context.Context, s session) error {
	if s.vhostGiven {
		return usageError{errors.New("a backup is of every virtual host, so leave out --vhost")}
	}
	report, name := s.output, c.File
	if c.File == standardStream {
		if isTerminal(s.to) {
			return usageError{errors.New("a backup is not text, so name a file or redirect standard output")}
		}
		report.to, name = s.stderr, "standard output"
	}
	var done admin.Backup
	err := s.writeFile(ctx, c.File, func(file io.Writer) (err error) {
		done, err = s.download(ctx, file, admin.BackupOptions{SkipDown: c.SkipDown})
		return err
	})
	if err != nil {
		return err
	}
	if err := report.result(done, render.Escape("Backed up to "+name+".")+"\n"+describeBackup(done)); err != nil {
		return err
	}
	if len(done.Skipped) > 0 && done.MissingMessages == 0 {
		return fmt.Errorf("the backup lacks the messages of %s, and has all the rest", count(len(done.Skipped), "queue"))
	}
	return missingError("the backup", done.Missing)
}

// download checks the file as it comes.
func (s session) download(ctx context.Context, file io.Writer, options admin.BackupOptions) (admin.Backup, error) {
	ctx, watch := s.watchTransfer(ctx)
	defer watch.stop()
	stream, err := s.client.Backup(ctx, options)
	if err != nil {
		return admin.Backup{}, s.explain(watch.cause(err), "see agentctl status")
	}
	defer stream.Close()

	bar := s.newBar("Backing up", false)
	defer bar.close()
	done, err := offline.Check(ctx, io.TeeReader(watch.reader(stream), file), bar.show)
	if failure, ok := errors.AsType[writeError](err); ok {
		return done, failure
	} else if err != nil {
		return done, fmt.Errorf("the backup failed: %w; see agentctl status, and run it again", watch.cause(err))
	}
	return done, nil
}

func describeBackup(b admin.Backup) string {
	text := render.Escape(fmt.Sprintf("Taken %s on %s, at block %d: %s.", b.Taken.UTC().Format(time.RFC3339), b.Node, b.Block, humanize.IBytes(uint64(b.Bytes)))) + "\n"
	text += fmt.Sprintf("It holds %s in %s, with %s.\n", count(b.Messages, "message"), count(b.Queues, "durable queue"), english.WordSeries([]string{
		count(b.Vhosts, "vhost"), count(b.Exchanges, "exchange"), count(b.Bindings, "binding"), count(b.Policies, "policy"), count(b.Users, "user"),
	}, "and"))
	text += fmt.Sprintf("Queues that are exclusive or not durable are left out: %s, with %s.\n", count(b.TransientQueues, "queue"), count(b.TransientMessages, "message"))
	for i, q := range b.Skipped {
		if i == maxNamedLosses {
			text += fmt.Sprintf("So are those of %s; --json names them all.\n", count(len(b.Skipped)-i, "more queue"))
			break
		}
		text += render.Escape(fmt.Sprintf("The messages of queue %q in vhost %q are left out, since it had no master.", q.Queue, q.Vhost)) + "\n"
	}
	return text + describeMissing(b.Missing)
}

func describeMissing(missing admin.Missing) string {
	var text strings.Builder
	for i, loss := range missing.Losses {
		if i == maxNamedLosses {
			text.WriteString("More could not be read; --json names up to 1,000 runs.\n")
			break
		}
		text.WriteString(render.Escape("Could not read "+strings.TrimPrefix(loss.String(), "lost ")) + ".\n")
	}
	return text.String()
}

// missingError makes a script notice a result that is of use, but not complete.
func missingError(what string, missing admin.Missing) error {
	if missing.MissingMessages == 0 {
		return nil
	}
	return fmt.Errorf("%s lacks %s that could not be read, and has all the rest", what, count(missing.MissingMessages, "message"))
}

func count[N int | uint64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}
