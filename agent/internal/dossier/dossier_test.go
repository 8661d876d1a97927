package dossier

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/rolecommand"
)

func TestTheRoleCommandsOutputIsLeftOut(t *testing.T) {
	var log strings.Builder
	const script = `if [ "$0" = active ]; then echo SECRET; else echo 'a "SECRET" token'; exit 3; fi`
	command, err := rolecommand.New([]string{"/bin/sh", "-c", script}, time.Minute, "n1", slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	command.Tell(rolecommand.Active, 1, "")
	command.Tell(rolecommand.Passive, 1, "")
	command.Close()

	b := Empty(&config.Config{DataDir: t.TempDir()}, "n1")
	b.Add(LogName, log.String())
	if got := b.Files[LogName]; strings.Contains(got, "SECRET") || strings.Count(got, "output=[hidden]") != 2 || !strings.Contains(got, "exit status 3") {
		t.Errorf("the report has:\n%s", got)
	}
}
