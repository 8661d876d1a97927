package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

const (
	// handoverTimeout bounds a master's last commit.
	handoverTimeout = engine.SettleGrace + 2*time.Second
	// provenAfter is how long a master must have lasted for another to be asked for at once when it fails.
	provenAfter = 5 * time.Second
	// fillingTimeout is how long a move waits for its volume, whose members may since have left home's set.
	fillingTimeout = 10 * time.Second
)

// errSteppedDown ends a term with nothing wrong.
var errSteppedDown = errors.New("it has made way")

// term is one epoch as a volume's primary.
type term struct {
	replica *replica
	front   *engine.Engine
	duty    engine.Duty
	began   time.Time
	// life ends when home appoints another, or the front ends.
	life context.Context
	stop func()

	follower *follower
	log      *slog.Logger
	writer   *replicate.Writer
	master   *engine.Engine
}

// beginTerm returns nil unless home has appointed this front, in an epoch that it has not begun.
func (r *replica) beginTerm() *term {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.duty.Life != r.front.Self().Life || r.duty.Record.Epoch <= r.led || r.front == r.retired {
		return nil
	}
	t := &term{replica: r, front: r.front, duty: r.duty, began: time.Now()}
	life, end := context.WithCancelCause(r.life)
	forget := context.AfterFunc(r.front.Life(), func() { end(errDeposed) })
	t.life, t.stop, r.endTerm, r.led = life, func() { forget(); end(nil) }, end, r.duty.Record.Epoch
	return t
}

func (t *term) lead() (err error) {
	volume := t.follower.volume
	if t.writer, err = t.takeOver(); err != nil {
		return err
	}
	defer func() {
		over, end := context.WithCancel(t.life)
		end()
		_ = t.writer.Close(over) // a master that made way has committed all
	}()
	if t.duty.Stage == store.Filling {
		if err := t.front.MoveOut(t.life, t.duty.Mirrored, t.writer, t.replica.cfg.Step); err != nil {
			return fmt.Errorf("the move from home: %w", err)
		}
	}
	t.follower.stop()
	defer t.follower.start()
	if err := t.replayOrFound(); err != nil {
		return err
	}
	if t.master, err = t.front.StartMaster(t.duty.Mirrored, engine.Volume{Blocks: volume, Writer: t.writer, Store: t.follower.Store()}); err != nil {
		return errSteppedDown
	}
	defer t.master.Stop(errSteppedDown)
	defer t.setMaster(nil)
	if !t.setMaster(t.master) {
		return errSteppedDown
	}
	return t.serve()
}

func (t *term) takeOver() (*replicate.Writer, error) {
	ctx := t.life
	if t.duty.Stage == store.Filling {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, fillingTimeout)
		defer cancel()
	}
	return t.follower.volume.Lead(ctx, t.duty.Record)
}

// replayOrFound replays the volume, and gives a blank one its first entries.
func (t *term) replayOrFound() error {
	err := t.follower.Reach(t.life, t.writer, t.writer.Reached())
	switch {
	case err != nil || t.follower.Store().Founded || t.follower.Store().Salvaged():
	case t.duty.Definition.ID == 0:
		return errSteppedDown
	case t.duty.Stage != store.Founding:
		return errors.New("its copy is blank although the queue was in use, so this disk has lost it")
	default:
		err = t.follower.Reach(t.life, t.writer, t.writer.Append(store.AppendQueue(store.AppendFormat(nil), t.duty.Definition)))
	}
	if err == nil && t.duty.Stage == store.Founding {
		err = t.front.ReportFounding(t.life, engine.TermOf(t.duty.Mirrored))
	}
	return err
}

func (t *term) setMaster(master *engine.Engine) (wanted bool) {
	r := t.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	r.master = master
	return r.retired != t.front
}

func (t *term) serve() error {
	ctx, cancel := context.WithCancel(t.life)
	defer cancel()
	// released is nil unless mirrors wait.
	var released <-chan struct{}
	stopWaiting := func() {}
	for {
		_, duty := t.replica.current()
		switch {
		case t.life.Err() != nil:
			return context.Cause(t.life)
		case isClosed(t.master.Deleted()):
			return t.reportDeletion()
		case duty.Successor != "":
			ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
			defer cancel()
			_ = t.master.Retire(ctx, engine.SettleGrace) // what is not confirmed is sent again
			return errSteppedDown
		case duty.Homeward:
			if err := t.front.MoveIn(ctx, duty.Mirrored, t.master, t.replica.cfg.Step); err != nil && ctx.Err() == nil {
				t.log.Warn("a queue could not be moved to home, which will be tried again", "error", err)
			}
			return errSteppedDown
		case len(duty.Waiting) > 0 && released == nil:
			released, stopWaiting = t.releaseOnTurnover(ctx)
		case len(duty.Waiting) == 0:
			stopWaiting()
			released = nil
		}
		t.follower.volume.SetResyncWindow(int64(duty.BatchMessages) * t.master.MeanMessageBytes())
		select {
		case <-released: // others may wait by now
			released = nil
		case <-t.replica.news:
		case <-t.life.Done():
		case <-t.master.Life().Done():
			return context.Cause(t.master.Life())
		case <-t.master.Deleted():
		}
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// releaseOnTurnover lets the mirrors that wait begin, once the messages from before them are gone.
func (t *term) releaseOnTurnover(ctx context.Context) (over <-chan struct{}, stop context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	t.replica.tasks.Go(func() {
		defer cancel()
		if t.master.AwaitTurnover(ctx, t.duty.Queue) == nil {
			_ = t.front.ReleaseMirrors(ctx, engine.TermOf(t.duty.Mirrored)) // it fails only with the term
		}
	})
	return ctx.Done(), cancel
}

func (t *term) reportDeletion() error {
	if err := t.master.AwaitTransit(t.life); err != nil {
		return err
	}
	if err := t.front.ReportDeletion(t.life, engine.Deletion{Queue: t.duty.Queue, Volume: t.duty.Volume}); err != nil {
		return err
	}
	<-t.life.Done() // its guests have their last replies meanwhile
	return errDeposed
}

// resign tells home that the term is over, unless home has ended it, or the front is about to end.
func (t *term) resign(why error) {
	r := t.replica
	r.mu.Lock()
	volume, retired := r.volume, r.retired == t.front
	r.mu.Unlock()
	if t.life.Err() == nil && !retired {
		resignation := engine.Resignation{Term: engine.TermOf(t.duty.Mirrored), Failed: !errors.Is(why, errSteppedDown)}
		if volume != nil && t.writer == nil {
			resignation.Promised = volume.Status().Promised
		}
		if resignation.Failed && t.log != nil {
			t.log.Warn("this node is no longer a queue's master", "because", why)
		}
		if resignation.Failed && t.duty.Stage != store.Filling && time.Since(t.began) < provenAfter {
			pause(t.life, retryInterval)
		}
		_ = t.front.Resign(t.life, resignation) // it fails only if the term is over anyway
	}
	t.stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endTerm = nil
}
