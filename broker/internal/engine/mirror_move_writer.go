package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/warrenmq/warren/replicate"
)

// moveWriter is a [move.Target] that waits for each batch but the last.
type moveWriter struct {
	ctx    context.Context
	engine *Engine
	writer *replicate.Writer
	// on is the engine's volume, if the writer is that of one.
	on *volume

	bytes     int
	lastBatch replicate.Mark
}

func (s *moveWriter) Append(entry, tail []byte) (uint64, error) {
	mark, err := s.append(entry, tail)
	if s.bytes += len(entry) + len(tail); err == nil && s.bytes >= moveBatchBytes {
		err = s.await(s.lastBatch)
		s.bytes, s.lastBatch = 0, s.writer.Barrier()
	}
	return mark.Block, cmp.Or(err, s.writer.Err())
}

// append takes the lock so as not to land in the middle of a group.
func (s *moveWriter) append(entry, tail []byte) (replicate.Mark, error) {
	e := s.engine
	if alarm := e.Alarm(); alarm != nil {
		return replicate.Mark{}, errors.New(alarm.Reason)
	}
	if s.on != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.phase != serving {
			return replicate.Mark{}, errNotServing
		}
	}
	return s.writer.AppendLazily(entry, tail), nil
}

func (s *moveWriter) commit() error { return s.await(s.writer.Barrier()) }

func (s *moveWriter) await(mark replicate.Mark) (err error) {
	ctx, cancel := context.WithTimeout(s.ctx, moveStall)
	defer cancel()
	for reached := s.writer.Reached(); err == nil && !reached.Covers(mark); {
		reached, err = s.writer.Wait(ctx, reached)
	}
	return cmp.Or(err, s.ctx.Err())
}

// Hold has nothing to do on a new volume, which nobody sweeps yet.
func (s *moveWriter) Hold() func() {
	e, v := s.engine, s.on
	if v == nil {
		return func() {}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	from := v.Store.Applied + 1
	release := v.hold(from)
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		release()
		v.unapplied = append(v.unapplied, replicate.Range{From: from, Through: s.writer.Barrier().Block})
	}
}
