package replicate

import (
	"context"
	"errors"
	"time"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// step gives the machine one event and carries out what follows.
func (v *Volume) step(event func(*protocol.Machine)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.stepLocked(event)
}

func (v *Volume) stepLocked(event func(*protocol.Machine)) {
	if v.life.Err() == nil {
		v.accountForRest()
		event(v.machine)
		v.act()
		v.scheduleTicks()
	}
}

// act hands the machine's output to the goroutines that may block on it. The
// caller holds mu.
func (v *Volume) act() {
	out := v.machine.Take()
	for _, note := range out.Notes {
		v.log.Info(note)
	}
	for _, envelope := range out.Sends {
		v.send(v.links[envelope.To], envelope.Message)
	}
	if err := v.machine.Failure(); errors.Is(err, ErrSetAside) {
		// It ends before a reader can meet any of these blocks, and then stores them.
		v.writes = append(v.writes, out.Writes...)
		v.startStoring()
		v.end(err)
		return
	}
	for _, write := range out.Writes {
		if write.Block != nil {
			v.cache.Load().Put(write.Block)
		} else if write.Restart != nil || write.Hole != nil { // these cut blocks, and bring none in their place
			v.cache.Swap(v.shared.cache.New()).Clear()
		}
		v.writes = append(v.writes, write)
		v.offerDiskWork()
	}
	for _, b := range out.Rescued {
		v.cache.Load().Put(b)
		v.reading = true
	}
	for _, load := range out.Loads {
		v.workers.Go(func() { v.load(load) })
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
	if progress.Committed != before.Committed {
		v.startStoring() // to settle the log
	}
	if progress.Scrubs != before.Scrubs {
		v.scrubbedAt = time.Now()
	}
	// Nobody waits for a block that has only been written.
	if v.changed != nil && (progress.Committed != before.Committed || progress.Round != before.Round || progress.Findings != before.Findings) {
		close(v.changed)
		v.changed = nil
	}
}

// waitUntil checks a condition, with mu held, each time that something commits
// or mending has been tried. The end of scope outranks the condition.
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
