package resource

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// Debian's agents run gawk, which turns the output to appending.
func TestOutputIsKeptAndBoundedWhenItIsAppendedTo(t *testing.T) {
	output, err := newOutput()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	defer limitOutput(output)()
	_, err = unix.FcntlInt(output.Fd(), unix.F_SETFL, unix.O_APPEND)
	_, writeErr := output.WriteString(reasonPrefix + "no fuser\n")
	agent := &ocf{redact: func(text string) string { return text }}
	if said := agent.quote(output); !strings.Contains(said, "no fuser") {
		t.Fatalf("the agent is quoted as %q, after %v", said, errors.Join(err, writeErr))
	}
	for written := 0; writeErr == nil; written += 4096 {
		if _, writeErr = output.Write(make([]byte, 4096)); written > 1<<30 {
			t.Fatal("the output has no limit")
		}
	}
}
