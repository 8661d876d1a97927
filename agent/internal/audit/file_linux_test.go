package audit

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestAWriteThatHangsHoldsNobodyUp(t *testing.T) {
	trail := open(t)
	act(trail, 0)
	must(t, trail.Flush(t.Context()))
	must(t, os.Remove(trail.file.path))
	must(t, syscall.Mkfifo(trail.file.path, 0o600)) // which cannot be opened until it has a reader
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	for second := 1; second <= 2; second++ {
		act(trail, second)
		if err := trail.Flush(impatient); !errors.Is(err, context.Canceled) || len(trail.Entries()) != second+1 {
			t.Errorf("got %v and %d entries", err, len(trail.Entries()))
		}
	}
	trail.mu.Lock()
	hung := trail.file.writing
	trail.mu.Unlock()
	_, err := os.ReadFile(trail.file.path)
	must(t, err)
	<-hung
}
