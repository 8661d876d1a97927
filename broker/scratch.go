package broker

import (
	"errors"
	"fmt"
	"sync"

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
	dir string

	mu     sync.Mutex
	ready  *scratch
	closed bool
}

// prepare leaves a failure for take to meet and report.
func (s *spareScratch) prepare() {
	spare, err := s.take()
	if err != nil {
		return
	}
	s.mu.Lock()
	closed := s.closed
	s.ready = spare
	s.mu.Unlock()
	if closed {
		s.close()
	}
}

func (s *spareScratch) take() (*scratch, error) {
	s.mu.Lock()
	spare := s.ready
	s.ready = nil
	s.mu.Unlock()
	if spare != nil && spare.writer.Err() == nil {
		return spare, nil
	}
	spare.close()
	return openScratch(s.dir)
}

func (s *spareScratch) close() {
	s.mu.Lock()
	spare := s.ready
	s.ready, s.closed = nil, true
	s.mu.Unlock()
	spare.close()
}

func (s *scratch) close() {
	if s != nil {
		_ = s.volume.Close() // it holds nothing
	}
}
