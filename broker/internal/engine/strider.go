package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/warrenmq/warren/replicate"
)

// strider is a [move.Target] that waits for each stride but the last.
type strider struct {
	ctx    context.Context
	engine *Engine
	writer *replicate.Writer
	// on is the engine's volume, if the writer is that of one.
	on *volume

	bytes      int
	lastStride replicate.Mark
}

func (s *strider) Append(entry, tail []byte) (uint64, error) {
	mark, err := s.append(entry, tail)
	if s.bytes += len(entry) + len(tail); err == nil && s.bytes >= strideBytes {
		err = s.await(s.lastStride)
		s.bytes, s.lastStride = 0, s.writer.Barrier()
	}
	return mark.Block, cmp.Or(err, s.writer.Err())
}

// append takes the lock so as not to land in the middle of a group.
func (s *strider) append(entry, tail []byte) (replicate.Mark, error) {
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

func (s *strider) commit() error { return s.await(s.writer.Barrier()) }

func (s *strider) await(mark replicate.Mark) (err error) {
	ctx, cancel := context.WithTimeout(s.ctx, moveStall)
	defer cancel()
	for reached := s.writer.Reached(); err == nil && !reached.Covers(mark); {
		reached, err = s.writer.Wait(ctx, reached)
	}
	return cmp.Or(err, s.ctx.Err())
}

// Hold has nothing to do on a new volume, which nobody sweeps yet.
func (s *strider) Hold() func() {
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
