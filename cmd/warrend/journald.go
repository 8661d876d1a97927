package main

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/journal"

	"github.com/warrenmq/warren/cmd/internal/render"
)

func newLog() *slog.Logger {
	if isJournal, _ := journal.StderrIsJournalStream(); isJournal {
		return slog.New(journalHandler{send: journal.Send})
	}
	return slog.New(slog.NewTextHandler(os.Stderr, nil))
}

// journalHandler gives each attribute twice: in the message, which is all that
// journalctl shows unasked, and as a field to filter by, such as WARREN_EPOCH.
type journalHandler struct {
	send   func(message string, priority journal.Priority, fields map[string]string) error
	attrs  []slog.Attr
	prefix string
}

func (journalHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (h journalHandler) WithGroup(name string) slog.Handler {
	h.prefix += name + "."
	return h
}

func (h journalHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h = h.with(attr)
	}
	return h
}

func (h journalHandler) with(attr slog.Attr) journalHandler {
	h.attrs = append(slices.Clip(h.attrs), slog.String(h.prefix+attr.Key, attr.Value.Resolve().String()))
	return h
}

func (h journalHandler) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		h = h.with(attr)
	}
	words, fields := []string{render.Escape(record.Message)}, map[string]string{"SYSLOG_IDENTIFIER": "warrend"}
	for _, attr := range h.attrs {
		value := attr.Value.String()
		fields["WARREN_"+strings.ToUpper(strings.ReplaceAll(attr.Key, ".", "_"))] = value
		if quoted := strconv.Quote(value); value == "" || strings.ContainsAny(quoted, ` \=`) {
			value = quoted
		}
		words = append(words, attr.Key+"="+value)
	}
	return h.send(strings.Join(words, " "), priority(record.Level), fields)
}

func priority(level slog.Level) journal.Priority {
	switch {
	case level >= slog.LevelError:
		return journal.PriErr
	case level >= slog.LevelWarn:
		return journal.PriWarning
	}
	return journal.PriInfo
}
