package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/cmd/internal/render"
)

const (
	followInterval = 100 * time.Millisecond
	// progressInterval spaces the lines of progress, and keeps a hold-up that passes sooner from being mentioned.
	progressInterval = time.Second
)

// stage is how far work has come that the cluster does by itself.
type stage struct {
	done     bool
	progress string
	// holdUps are clauses that say why it cannot go on just now.
	holdUps []string
}

// abandoned is the error of work that will not finish however long it is followed.
type abandoned struct{ error }

// waitChoice is the flag of a command whose work goes on after it is committed.
type waitChoice struct {
	NoWait bool `help:"Return at once. The work goes on by itself."`
}

// follow looks until the work is done. It sits out a failover, and gives up once the work has been
// held up without progress for the time-out. The command named by see shows the same later.
func (s session) follow(ctx context.Context, see string, look func() (stage, error)) error {
	var last stage
	var said, complained string
	moved, remarked := time.Now(), time.Time{}
	for ticks := time.Tick(followInterval); ; {
		now, err := look()
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("interrupted, but the work goes on by itself; see %s", see)
		case err != nil && !isTransient(err):
			return err
		case err != nil:
			now = stage{progress: last.progress, holdUps: []string{err.Error()}}
		case now.done:
			return nil
		}
		if len(now.holdUps) == 0 || now.progress != last.progress {
			moved, complained = time.Now(), ""
		}
		if last = now; now.progress != said && now.progress != "" && time.Since(remarked) >= progressInterval {
			said, remarked = now.progress, time.Now()
			s.progress("%s", said)
		}
		if why, held := strings.Join(now.holdUps, "; "), time.Since(moved); held >= s.timeout {
			return fmt.Errorf("held up for %s: %s. The work goes on by itself when it can; see %s", s.timeout, why, see)
		} else if held >= progressInterval && why != complained {
			complained = why
			fmt.Fprintf(s.stderr, "Held up: %s.\n", render.Escape(why))
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// isTransient is true of an error that a takeover or a restart causes.
func isTransient(err error) bool {
	if isRefusedLogin(err) {
		return false
	}
	if refusal, refused := errors.AsType[*control.Refusal](err); refused {
		return refusal.Kind != string(admin.ErrNotFound) && refusal.Kind != string(admin.ErrInvalid)
	}
	_, final := errors.AsType[abandoned](err)
	return !final
}
