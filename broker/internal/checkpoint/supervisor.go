package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"net/rpc"
	"sync/atomic"
	"time"
)

const (
	// maxReads bounds the calls that pile up on a child that hangs.
	maxReads = 256
	// A child that crashes this soon, so many times in a row, on a disk that works, has bad data.
	shortLife  = time.Minute
	maxCrashes = 3
	// startTimeout is how long a new child may take to answer. One that hangs on its disk is not replaced until it has died.
	startTimeout = 10 * time.Second
)

// supervisor keeps a child running, and carries calls to it.
type supervisor struct {
	cfg    Config
	state  atomic.Pointer[childState]
	served atomic.Bool
	reads  chan struct{}
}

// childState has a child, or the reason why there is none, or at first neither.
type childState struct {
	child    *child
	down     error
	outdated chan struct{}
}

func newSupervisor(cfg Config) *supervisor {
	s := &supervisor{cfg: cfg, reads: make(chan struct{}, maxReads)}
	s.state.Store(&childState{outdated: make(chan struct{})})
	return s
}

func (s *supervisor) publish(c *child, down error) {
	close(s.state.Swap(&childState{c, down, make(chan struct{})}).outdated)
}

func (s *supervisor) run(ctx context.Context) {
	crashes := 0
	for wait := firstRetryWait; ; wait = min(2*wait, maxRetryWait) {
		born := time.Now()
		err := s.runOnce(ctx, &crashes)
		if ctx.Err() != nil {
			return
		}
		s.publish(nil, err)
		if time.Since(born) > shortLife {
			wait, crashes = firstRetryWait, 0
		}
		if wait < maxRetryWait {
			s.cfg.Log.Warn("restarting the checkpoint's process", "reason", err)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

func (s *supervisor) runOnce(ctx context.Context, crashes *int) error {
	c, err := s.start()
	if err != nil {
		return err
	}
	defer c.stop()
	var stillSuspect bool
	setup := Setup{Dir: s.cfg.Dir, Crashes: *crashes, Served: s.served.Load()}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := c.call(starting, "Start", setup, &stillSuspect, func() {}); err != nil {
		if errors.Is(err, context.DeadlineExceeded) {
			s.cfg.Log.Warn("the checkpoint's process has not started in time", "limit", startTimeout)
		}
		c.kill()
	} else {
		if !stillSuspect {
			*crashes = 0
		}
		s.publish(c, nil)
	}
	select {
	case <-c.ended:
		if c.crashed {
			*crashes++
		}
		return c.reason
	case <-ctx.Done():
		return errClosed
	}
}

func (s *supervisor) start() (*child, error) {
	discarded := func(reason string) {
		s.cfg.Log.Warn("discarded the checkpoint; it will be rebuilt from the volume", "dir", s.cfg.Dir, "reason", reason)
	}
	if len(s.cfg.Command) == 0 {
		return startInProcess(discarded), nil
	}
	return startProcess(s.cfg.Command, discarded)
}

// answered tells the service's own verdict from a broken connection.
func answered(err error) bool {
	_, refused := errors.AsType[rpc.ServerError](err)
	return err == nil || refused
}

// read asks one child after another, until one answers or ctx ends.
func (s *supervisor) read(ctx context.Context, method string, query Query) (Page, error) {
	for {
		state := s.state.Load()
		if state.child != nil {
			if page, err := s.readFrom(ctx, state.child, method, query); answered(err) {
				return page, err
			}
		}
		select {
		case <-state.outdated:
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return Page{}, errClosed
			}
			return Page{}, errors.Join(fmt.Errorf("the checkpoint did not answer within %v", readTimeout), state.down)
		}
	}
}

func (s *supervisor) readFrom(ctx context.Context, c *child, method string, query Query) (Page, error) {
	select {
	case s.reads <- struct{}{}:
	case <-ctx.Done():
		return Page{}, ctx.Err()
	}
	var page Page
	if err := c.call(ctx, method, query, &page, func() { <-s.reads }); err != nil {
		return Page{}, err
	}
	s.served.Store(true)
	return page, nil
}

// save waits for as long as the disk does: a second child could do no better.
func (s *supervisor) save(ctx context.Context, method string, args any) error {
	for {
		state := s.state.Load()
		if state.down != nil {
			return state.down
		}
		if state.child != nil {
			err := state.child.call(ctx, method, args, nil, func() {})
			if err == nil {
				s.served.Store(true)
			}
			if answered(err) {
				return err
			} else if ctx.Err() == nil {
				state.child.kill()
			}
		}
		select {
		case <-state.outdated:
		case <-ctx.Done():
			return errClosed
		}
	}
}
