package main

import (
	"context"
	"fmt"
	"io"
	"time"
)

// transferWatch applies --timeout to each pause, since the whole may take hours.
type transferWatch struct {
	ctx     context.Context
	timer   *time.Timer
	timeout time.Duration
	stop    func()
}

func (s session) watchTransfer(parent context.Context) (context.Context, transferWatch) {
	ctx, cancel := context.WithCancelCause(parent)
	timer := time.AfterFunc(s.timeout, func() { cancel(fmt.Errorf("nothing has moved for %s", s.timeout)) })
	return ctx, transferWatch{ctx, timer, s.timeout, func() { timer.Stop(); cancel(nil) }}
}

// cause prefers the reason why the transfer was called off.
func (w transferWatch) cause(err error) error {
	if w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	return err
}

func (w transferWatch) reader(from io.Reader) io.Reader {
	return watchedReader{from, func(int) { w.timer.Reset(w.timeout) }}
}

type watchedReader struct {
	from io.Reader
	read func(bytes int)
}

func (r watchedReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into)
	r.read(n)
	return n, err
}
