package recent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheEndOfTheLogOutlastsItsProcess(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	live := func(name string, lines int) *Log {
		log, kept := New(), make(chan struct{})
		ctx, stop := context.WithCancel(t.Context())
		go func() {
			defer close(kept)
			log.Keep(ctx, path)
		}()
		for i := range lines {
			fmt.Fprintf(log, "line %d of %s\n", i, name)
		}
		stop()
		<-kept
		return log
	}
	live("the first", 200_000)
	text := live("the second", 1).String()

	if !strings.HasPrefix(text, "line ") || !strings.HasSuffix(text, "line 199999 of the first\nline 0 of the second\n") || len(text) > maxBytes || len(text) < maxBytes-100 {
		t.Errorf("the log has %d bytes, from %.40q to %q", len(text), text, text[max(0, len(text)-60):])
	}
	if saved, err := Tail(path); err != nil || saved != text {
		t.Errorf("the file has %d other bytes: %v", len(saved), err)
	}
	if info, err := os.Stat(path); err != nil || info.Size() > 2*maxBytes {
		t.Errorf("the file is %+v: %v", info, err)
	}
}
