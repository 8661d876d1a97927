package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/offline"
	"github.com/warrenmq/warren/cmd/internal/render"
)

// These are names in a data directory.
const lockName, volumeName, mirrorsName, spoolName = "lock", "home", "queues", "spool"

func (c exportCommand) Run(ctx context.Context, s session) error {
	export, source := offline.Export{Queue: c.Queue}, cmp.Or(c.Source, s.settings.DataDir)
	if s.vhostGiven {
		export.Vhost = s.vhost
	}
	if filepath.Clean(source) == filepath.Clean(s.settings.DataDir) {
		export.Node = s.settings.Node
	}
	var done admin.Exported
	err := s.writeFile(ctx, c.Output, func(out io.Writer) (err error) {
		if export.To = out; c.Output == standardStream && isTerminal(s.to) {
			export.To = escapedLines{out}
		} else {
			defer s.showWaiting("Exporting")()
		}
		done, err = exportFrom(ctx, export, source)
		if _, ok := errors.AsType[writeError](err); err == nil || ok {
			return err
		}
		return fmt.Errorf("cannot export %s: %w", source, cmp.Or(context.Cause(ctx), err))
	})
	if err != nil {
		return err
	}
	report := s.output
	report.to = s.stderr
	if err := report.result(done, describeExport(done)); err != nil {
		return err
	}
	if len(done.Warnings) > 0 && done.MissingMessages == 0 {
		return errors.New("not all could be read, and the export has the rest")
	}
	return missingError("the export", done.Missing)
}

func exportFrom(ctx context.Context, export offline.Export, source string) (none admin.Exported, err error) {
	info, err := os.Stat(source)
	if err != nil {
		return none, err
	}
	if !info.IsDir() {
		file, err := os.Open(source)
		if err != nil {
			return none, err
		}
		defer file.Close()
		return export.Backup(ctx, file)
	}

	// What lies beside a directory says what it is, so find where it really is.
	if source, err = filepath.Abs(source); err == nil {
		source, err = filepath.EvalSymlinks(source)
	}
	if err != nil {
		return none, err
	}
	if dataDir := dataDirInUseAt(source); dataDir != "" {
		return exportStopped(ctx, export, dataDir, source)
	}
	return export.Directory(ctx, source)
}

// dataDirInUseAt returns the data directory whose daemon would write at or below source, if there is one.
func dataDirInUseAt(source string) string {
	if exists(filepath.Join(source, volumeName)) || exists(filepath.Join(source, lockName)) {
		return source
	}
	if parent := filepath.Dir(source); filepath.Base(parent) == mirrorsName && filepath.Ext(source) == "" {
		source = parent
	}
	if parent := filepath.Dir(source); slices.Contains([]string{volumeName, mirrorsName, spoolName}, filepath.Base(source)) && exists(filepath.Join(parent, lockName)) {
		return parent
	}
	return ""
}

// exportStopped shares the daemon's lock, so that the daemon cannot start meanwhile either.
func exportStopped(ctx context.Context, export offline.Export, dataDir, source string) (none admin.Exported, err error) {
	lock := flock.New(filepath.Join(dataDir, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	switch locked, err := lock.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist): // a copy of the directory may lack it
	case err != nil:
		return none, err
	case !locked:
		return none, errors.New("warrend is running on it; stop that, or export a file from agentctl backup")
	}
	return export.Directory(ctx, source)
}

// exists gives the benefit of the doubt, so that a lack of permission is reported as such.
func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func describeExport(done admin.Exported) string {
	text := fmt.Sprintf("Exported %s from %s.\n", count(done.Messages, "message"), count(done.Queues, "queue"))
	if done.Uncommitted > 0 {
		text += fmt.Sprintf("Marked as uncommitted, since this copy does not show whether they were confirmed: %s.\n", count(done.Uncommitted, "message"))
	}
	if done.SetAside > 0 {
		text += fmt.Sprintf("Marked as set aside, since a forced failover or a reset has displaced them: %s.\n", count(done.SetAside, "message"))
	}
	for _, warning := range done.Warnings {
		text += render.Escape("Warning: "+warning) + ".\n"
	}
	return text + describeMissing(done.Missing)
}

// escapedLines escapes, in each line of JSON, what could give a terminal an order.
type escapedLines struct{ to io.Writer }

func (h escapedLines) Write(line []byte) (int, error) {
	var escaped, compact bytes.Buffer
	err := render.JSON(&escaped, json.RawMessage(line))
	if err == nil {
		err = json.Compact(&compact, escaped.Bytes())
	}
	if err == nil {
		_, err = fmt.Fprintln(h.to, &compact)
	}
	return len(line), err
}
