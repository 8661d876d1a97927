package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
)

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *Trail {
	trail, err := Open(filepath.Join(t.TempDir(), "audit"))
	must(t, err)
	return trail
}

func act(trail *Trail, second int) {
	id, _ := trail.Begin(control.AuditEntry{At: start.Add(time.Duration(second) * time.Second), User: "ann\n\xff", Action: fmt.Sprint(second)})
	trail.Conclude(id, control.OutcomeDone)
}

func wantSame(t *testing.T, got, want *Trail, count int) {
	t.Helper()
	a, _ := json.Marshal(got.Entries())
	b, _ := json.Marshal(want.Entries())
	if !bytes.Equal(a, b) || len(got.Entries()) != count {
		t.Fatalf("got %d entries, want the same %d:\n%.300s\n%.300s", len(got.Entries()), count, a, b)
	}
}

func TestTrailsConvergeEvenAfterADiskIsReplaced(t *testing.T) {
	here, there := open(t), open(t)
	asked := 0
	link := here.Link(func(ctx context.Context, m Message) (Message, error) { asked++; return there.Answer(ctx, m) })
	for i := range maxRecordsSent + 5 {
		act(here, 2*i)
		act(there, 2*i+1)
	}
	must(t, link.Push(t.Context()))
	wantSame(t, there, here, 2*maxRecordsSent+10)
	asked = 0
	if must(t, link.Push(t.Context())); asked != 0 {
		t.Error("it asked with nothing to tell")
	}

	there = open(t)
	act(here, 9999)
	must(t, link.Push(t.Context()))
	reopened, err := Open(there.file.path)
	must(t, err)
	wantSame(t, reopened, here, 2*maxRecordsSent+11)
}

func TestPeersMendADamagedFile(t *testing.T) {
	here, there := open(t), open(t)
	for i := range 3 {
		act(there, i)
		must(t, there.Link(here.Answer).Push(t.Context()))
	}
	text, err := os.ReadFile(here.file.path)
	must(t, err)
	must(t, os.WriteFile(here.file.path, bytes.Replace(text, []byte(`"action":"1"`), []byte(`"action":"7"`), 1), 0o600))
	here, err = Open(here.file.path)
	if err == nil || len(here.Entries()) != 2 {
		t.Fatalf("got %v and %v, want an error and the two good entries", err, here.Entries())
	}
	must(t, here.Link(there.Answer).Pull(t.Context()))
	must(t, here.Flush(t.Context()))
	here, err = Open(here.file.path)
	must(t, err)
	wantSame(t, here, there, 3)
}

func TestRefusalsPushOutNoAct(t *testing.T) {
	trail := open(t)
	act(trail, 0)
	for minute := 1; minute <= 25; minute++ {
		for i := range 3 * maxRefusalsInWindow {
			trail.Refuse(control.AuditEntry{At: start.Add(time.Duration(minute) * time.Minute), Source: fmt.Sprint(i / 2), User: strings.Repeat("é", 999)})
		}
	}
	entries := trail.Entries()
	first, listed, last := entries[0], entries[len(entries)-2], entries[len(entries)-1]
	if len(entries) != maxRefusals+1 || first.Outcome != control.OutcomeDone || listed.Repeats != 1 || len(listed.User) > 2*maxTextBytes || last.Repeats != maxRefusalsInWindow-1 {
		t.Errorf("got %d entries: %+v ... %+v, %+v", len(entries), first, listed, last)
	}
}

func TestABusyUserPushesOutOnlyTheirOwn(t *testing.T) {
	here, there := open(t), open(t)
	act(there, 0)
	for i := 1; i <= maxActs+2*slack; i++ {
		here.Begin(control.AuditEntry{At: start.Add(time.Duration(i) * time.Second), User: "script"})
	}
	act(there, 1000)
	must(t, there.Link(here.Answer).Pull(t.Context()))
	wantSame(t, here, there, maxActs)
	if first := here.Entries()[0]; first.Action != "0" {
		t.Errorf("the oldest entry is %+v", first)
	}
}
