package server

import (
	"container/list"
	"context"
	"errors"
	"math"
	"sync"
	"syscall"
	"time"
)

const (
	// maxLobby limits the sockets that have yet to finish their handshake.
	maxLobby = 1024
	// lobbyGrace is how long one of them is safe from newcomers. Without it,
	// clients that all come back after a failover would turn each other out.
	lobbyGrace = 2 * time.Second
)

var errTurnedOut = errors.New("too many sockets are logging in, and this one had taken the longest")

// shareDescriptors divides those that the process may open. As many as the
// lobby gets are kept back, or clients could leave the node none for its disk.
func shareDescriptors() (places, sessions int) {
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for a bad argument
	descriptors := int(min(limit.Cur, math.MaxInt32))
	places = min(maxLobby, descriptors/4)
	return places, descriptors - 2*places
}

// lobby is the connections that are in their handshake.
type lobby struct {
	taken chan struct{} // has an element for each place in use

	mu       sync.Mutex
	visitors list.List // the oldest first
}

type visitor struct {
	came time.Time
	end  context.CancelCauseFunc
}

// enter waits for a place, and makes one if that takes too long. It returns
// what gives the place up, or nil if ctx ends first.
func (l *lobby) enter(ctx context.Context, end context.CancelCauseFunc) (leave func()) {
	for {
		patience := lobbyGrace
		if len(l.taken) == cap(l.taken) {
			patience = l.turnOutOldest()
		}
		select {
		case l.taken <- struct{}{}:
			return l.add(visitor{time.Now(), end})
		case <-time.After(patience):
		case <-ctx.Done():
			return nil
		}
	}
}

func (l *lobby) add(v visitor) (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	place := l.visitors.PushBack(v)
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.visitors.Remove(place)
		<-l.taken
	})
}

// turnOutOldest does so if its grace is over. It returns when to try again.
func (l *lobby) turnOutOldest() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if place := l.visitors.Front(); place != nil {
		oldest := place.Value.(visitor)
		if left := lobbyGrace - time.Since(oldest.came); left > 0 {
			return left
		}
		l.visitors.Remove(place)
		oldest.end(errTurnedOut)
	}
	return lobbyGrace
}

// Crowded reports whether so many sockets are logging in that the next must wait.
func (s *Server) Crowded() bool { return len(s.lobby.taken) >= cap(s.lobby.taken)/2 }
