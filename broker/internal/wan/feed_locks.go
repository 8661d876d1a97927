package wan

import (
	"context"
	"sync"
)

// feedLocks has the links that share a feed rebuild it in turn, as those of two upstreams
// do that lead to one cluster. Otherwise each could delete the relay that the other relies on.
type feedLocks struct {
	mu sync.Mutex
	// held has channels that are closed on release.
	held map[feedName]chan struct{}
}

type feedName struct {
	place
	queue string
}

func (l *feedLocks) with(ctx context.Context, name feedName, work func() error) error {
	for {
		released, taken := l.take(name)
		if taken {
			defer l.release(name)
			return work()
		}
		select {
		case <-released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *feedLocks) take(name feedName) (released <-chan struct{}, taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if released, held := l.held[name]; held {
		return released, false
	} else if l.held == nil {
		l.held = map[feedName]chan struct{}{}
	}
	l.held[name] = make(chan struct{})
	return nil, true
}

func (l *feedLocks) release(name feedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.held[name])
	delete(l.held, name)
}
