package main

import (
	"log/slog"
	"maps"
	"strings"
	"testing"

	"github.com/coreos/go-systemd/v22/journal"
)

func TestAJournalEntryKeepsUsersTextOnOneLine(t *testing.T) {
	var message string
	var level journal.Priority
	var fields map[string]string
	log := slog.New(journalHandler{send: func(m string, p journal.Priority, f map[string]string) error {
		message, level, fields = m, p, f
		return nil
	}})
	log.With("epoch", 3).Warn("refused\n\x1b[2J", "user", "eve\nepoch=9")

	if strings.ContainsAny(message, "\n\x1b") || !strings.HasSuffix(message, ` epoch=3 user="eve\nepoch=9"`) || level != journal.PriWarning {
		t.Errorf("got %q at priority %d", message, level)
	}
	if want := map[string]string{"SYSLOG_IDENTIFIER": "warrend", "WARREN_EPOCH": "3", "WARREN_USER": "eve\nepoch=9"}; !maps.Equal(fields, want) {
		t.Errorf("got the fields %q, want %q", fields, want)
	}
}
