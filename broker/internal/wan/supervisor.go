package wan

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/broker/admin"
)

// Config is what links need of their node.
type Config struct {
	Site Site
	// Connect opens a connection to this node that needs no login, as a Creator's Name.
	Connect func(user string) net.Conn
	// Identity tells the cluster from others while it has no name.
	Node, Identity string
	Log            *slog.Logger
}

// Supervisor keeps the links as the definitions have them, for as long as one service lasts.
type Supervisor struct {
	Config
	// The links are asked to finish when wanted ends, and are cut off when life does.
	life, wanted context.Context
	cut, dismiss context.CancelFunc
	running      sync.WaitGroup
	done         chan struct{}

	mu      sync.Mutex
	runners map[key]*runner
	// leaving are those that have been removed and have yet to end.
	leaving map[key]*runner

	feeds feedLocks
}

// Supervise starts a supervisor that lasts until life ends, or Stop is called.
func Supervise(life context.Context, cfg Config) *Supervisor {
	s := &Supervisor{Config: cfg, done: make(chan struct{}), runners: map[key]*runner{}, leaving: map[key]*runner{}}
	s.life, s.cut = context.WithCancel(life)
	s.wanted, s.dismiss = context.WithCancel(s.life)
	go func() {
		defer close(s.done)
		s.supervise()
		s.running.Wait()
	}()
	return s
}

// Stop gives what is in flight so long to be settled, and returns once every link has ended.
func (s *Supervisor) Stop(grace time.Duration) {
	s.dismiss()
	defer s.cut()
	defer time.AfterFunc(grace, s.cut).Stop()
	<-s.done
}

func (s *Supervisor) supervise() {
	for seen := uint64(0); ; {
		d, revision, err := s.Site.AwaitDefinitions(s.wanted, seen)
		if err != nil {
			return
		}
		seen = revision
		began := time.Now()
		next := plans(d, cmp.Or(d.ClusterName, s.Identity))
		took := time.Since(began)
		// Nothing is done to another broker on the word of a definition that a failover could undo.
		if len(next)+len(s.current()) > 0 && s.Site.Confirm(s.wanted) != nil {
			return
		}
		s.reconcile(next)
		sleep(s.wanted, max(restFactor*took, leastRest))
	}
}

// Work that is repeated for each change sleeps in between, so that many changes share it.
const (
	restFactor = 10
	leastRest  = 20 * time.Millisecond
)

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func (s *Supervisor) reconcile(next []plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enforceLimit(next)
	old := s.runners
	s.runners = make(map[key]*runner, len(next))
	for _, p := range next {
		if r := old[p.key]; r != nil && reflect.DeepEqual(r.plan, p) {
			s.runners[p.key] = r
			delete(old, p.key)
		}
	}
	maps.DeleteFunc(s.leaving, func(_ key, r *runner) bool { return isDone(r.done) })
	heirs := byFeed(next)
	for k, r := range old {
		r.retire(heirs)
		s.leaving[k] = r
	}
	for _, p := range next {
		if s.runners[p.key] == nil {
			s.start(p)
		}
	}
}

// enforceLimit holds links to their limit. Those that run already go on.
func (s *Supervisor) enforceLimit(next []plan) {
	room := maxLinks
	for _, alreadyRunning := range []bool{true, false} {
		for i := range next {
			p, r := &next[i], s.runners[next[i].key]
			if p.paused || p.invalid != "" || alreadyRunning != (r != nil && r.invalid == "" && !r.paused) {
				continue
			}
			if room--; room < 0 {
				p.invalid = fmt.Sprintf("the cluster runs %d links already, which is the limit; remove some, or narrow a policy", maxLinks)
			}
		}
	}
}

// start has a link begin once those have ended that it replaces, or that are taking its feed apart.
func (s *Supervisor) start(p plan) {
	var before []*runner
	for _, old := range s.leaving {
		if old.key == p.key || old.removesFeed.Load() && old.from.overlap(p.from) && old.firstFeed() == p.firstFeed() {
			before = append(before, old)
		}
	}
	r := newRunner(s, p)
	s.runners[p.key] = r
	s.running.Go(func() {
		defer close(r.done)
		for _, old := range before {
			<-old.done
		}
		r.run()
	})
}

func (s *Supervisor) current() []*runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.runners), func(a, b *runner) int { return a.compare(b.key) })
}

// Restart ends a link's connections, or its wait for the next try. It reports whether there is one of that id.
func (s *Supervisor) Restart(vhost, id string) bool {
	for _, r := range s.current() {
		if r.vhost == vhost && r.id() == id {
			r.restart()
			return true
		}
	}
	return false
}

// Status is empty unless this node runs the links.
func (s *Supervisor) Status() (status admin.LinkStatus) {
	status.Shovels, status.Federation = []admin.Shovel{}, []admin.FederationLink{}
	if s.wanted.Err() != nil {
		return status
	}
	for _, r := range s.current() {
		if r.kind == shovelLink {
			status.Shovels = append(status.Shovels, r.describeShovel())
		} else {
			status.Federation = append(status.Federation, r.describeFederation())
		}
	}
	return status
}
