package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// typing returns a terminal on which the text has been typed.
func typing(t *testing.T, text string) *os.File {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	check(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	t.Cleanup(func() { _ = terminal.Close() })
	_, err = keyboard.WriteString(text)
	check(t, err)
	return terminal
}

func TestOnlyAYesOnATerminalConfirms(t *testing.T) {
	for typed, agrees := range map[string]bool{"y\n": true, "YES\n": true, "\n": false, "no\n": false, "\x04": false} {
		var asked strings.Builder
		err := prompter{typing(t, typed), &asked}.confirm(t.Context(), "destroys\x1b it")
		if (err == nil) != agrees || asked.String() != `This destroys\x1b it. Go ahead? [y/N] ` {
			t.Errorf("%q: got %v after %q", typed, err, asked.String())
		}
	}
	if err := (prompter{strings.NewReader("y\n"), io.Discard}).confirm(t.Context(), "destroys it"); !strings.Contains(fmt.Sprint(err), "--yes") {
		t.Errorf("a piped answer gave %v", err)
	}
}

func TestPasswordFromATerminalOrAPipe(t *testing.T) {
	for _, stdin := range []io.Reader{typing(t, " pass word\n"), strings.NewReader(" pass word\r\nmore"), strings.NewReader(" pass word")} {
		if got, err := (prompter{stdin, io.Discard}).password(t.Context(), nil); got != " pass word" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
	if _, err := (prompter{strings.NewReader(""), io.Discard}).password(t.Context(), nil); err == nil {
		t.Error("empty input passed for a password")
	}
}

func TestAReportIsNotWrittenToADumbTerminal(t *testing.T) {
	t.Setenv("TERM", "dumb")
	var complaint strings.Builder
	code := run(t.Context(), []string{"--config", writeConfig(t, ""), "report", "-"}, nil, typing(t, ""), &complaint)
	if code != exitUsage || !strings.Contains(complaint.String(), "is not text") {
		t.Errorf("got %d and %q", code, complaint.String())
	}
}
