package replicate

import (
	"context"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// step gives the machine one event and carries out what follows.
func (v *Volume) step(event func(*protocol.Machine)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.life.Err() == nil {
		event(v.machine)
		v.act()
	}
}

// act hands the machine's output to the goroutines that may block on it. The
// caller holds mu.
func (v *Volume) act() {
	out := v.machine.Take()
	for _, envelope := range out.Sends {
		v.links[envelope.To].send(envelope.Message)
	}
	for _, write := range out.Writes {
		if write.Block != nil {
			v.cache.Put(write.Block)
		}
		v.writes = append(v.writes, write)
		v.diskWork.raise()
	}
	for _, load := range out.Loads {
		v.workers.Go(func() { v.load(load) })
	}
	for _, note := range out.Notes {
		v.log.Info(note)
	}

	if progress := v.machine.Progress(); progress != v.progress {
		v.publish(progress)
	}
	if out.Swap != nil && v.writer != nil {
		v.writer.swap(*out.Swap)
	}
	if err := v.machine.Failure(); err != nil {
		v.end(err)
	}
}

func (v *Volume) publish(progress protocol.Progress) {
	before := v.progress
	v.progress = progress
	v.committed.Store(progress.Committed)
	if v.writer != nil {
		v.writer.progressed(progress)
	}
	// Nobody waits for a block that has only been written.
	if v.changed != nil && (progress.Committed != before.Committed || progress.Round != before.Round) {
		close(v.changed)
		v.changed = nil
	}
}

// waitUntil checks a condition, with mu held, each time that something commits.
// The end of scope outranks the condition.
func (v *Volume) waitUntil(ctx, scope context.Context, condition func() bool) error {
	for {
		v.mu.Lock()
		if scope.Err() != nil || condition() {
			v.mu.Unlock()
			return context.Cause(scope)
		}
		if v.changed == nil {
			v.changed = make(chan struct{})
		}
		changed := v.changed
		v.mu.Unlock()

		select {
		case <-changed:
		case <-scope.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// signal wakes one goroutine, however often it is raised meanwhile.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
