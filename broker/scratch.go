package broker

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/replicate"
)

type scratch struct {
	volume *replicate.Volume
	writer *replicate.Writer
}

func openScratch(dir string) (*scratch, error) {
	if dir == "" {
		return nil, errors.New("the broker has no scratch directory")
	}
	volume, writer, err := replicate.OpenScratch(dir)
	if err != nil {
		return nil, fmt.Errorf("open the scratch volume: %w", err)
	}
	return &scratch{volume, writer}, nil
}

// spareScratch is made while the node is passive, so that a takeover needs neither time nor room for it.
type spareScratch struct {
	dir    string
	closed atomic.Bool

	// mu is held while one is opened, which hangs if the disk does.
	mu    sync.Mutex
	ready *scratch
	lent  bool
}

// prepare leaves a failure for take to meet and report.
func (s *spareScratch) prepare() {
	s.mu.Lock()
	if s.ready == nil && !s.lent {
		s.ready, _ = openScratch(s.dir)
	}
	s.mu.Unlock()
	if s.closed.Load() {
		s.close()
	}
}

func (s *spareScratch) take() (spare *scratch, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if spare, s.ready = s.ready, nil; spare == nil || spare.writer.Err() != nil {
		spare.close()
		spare, err = openScratch(s.dir)
	}
	s.lent = err == nil
	return spare, err
}

func (s *spareScratch) giveBack(used *scratch) {
	used.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lent = false
}

func (s *spareScratch) close() {
	if s.closed.Store(true); s.mu.TryLock() {
		defer s.mu.Unlock()
		s.ready.close()
		s.ready = nil
	}
}

func (s *scratch) close() {
	if s != nil {
		_ = s.volume.Close() // it holds nothing
	}
}
