package agent

import (
	"context"
	"errors"
	"sync"
	"time"
)

// This file starts, repeats and stops background work.

// background runs tasks until stop is called, which waits for them. They take
// no context from their caller, because a node that is stopping still needs them.
func background(tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// orFail makes the error of a background task stop the node.
func (a *agent) orFail(task func(context.Context) error) func(context.Context) {
	return func(ctx context.Context) {
		if err := task(ctx); err != nil && ctx.Err() == nil {
			a.fail(err)
		}
	}
}

// Waking up is most of what an idle node costs. So everything that recurs is
// counted from a whole second, as the volume's ticks are, and shares its wake-ups.
var wholeSecond = func(now time.Time) time.Time { return now.Add(-time.Duration(now.Nanosecond())) }(time.Now())

func untilTick(interval time.Duration) time.Duration {
	return interval - time.Since(wholeSecond)%interval
}

// every calls task now and then at intervals, until ctx ends. The first interval may be short.
func every(ctx context.Context, interval time.Duration, task func()) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		task()
		timer.Reset(untilTick(interval))
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

// submit hands a request to the goroutine that must carry it out, and waits for the outcome.
func submit[Request any](ctx context.Context, to chan<- Request, request Request, done <-chan error) error {
	select {
	case to <- request:
	case <-ctx.Done():
		return errors.New("the node is busy, so nothing was done; see agentctl status")
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errors.New("the node has not finished, and may still do so; see agentctl status")
	}
}
