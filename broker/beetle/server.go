package beetle

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/singleflight"
)

// server is one broker, and what publishers know of its health.
type server struct {
	url string
	// name has no password in it.
	name   string
	cfg    *Config
	life   context.Context
	retire context.CancelFunc
	// overdue counts the sends that have outlasted Config.Patience and are still waiting.
	overdue atomic.Int32
	dialing singleflight.Group
	// busy is added to only under mu, while life lasts.
	busy sync.WaitGroup

	mu        sync.Mutex
	publisher *publisher
	// failedAt is zero while the server counts as live.
	failedAt time.Time
	reviving bool
}

func nameServers(urls []string) ([]string, error) {
	var names []string
	for i, url := range urls {
		uri, err := amqp.ParseURI(url)
		if err != nil { // which may quote the password
			return nil, fmt.Errorf("the URL of server %d is not valid: write it as amqp://user:password@host:5672/vhost", i+1)
		}
		name := net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))
		if uri.Vhost != "/" {
			name += "/" + uri.Vhost
		}
		if slices.Contains(names, name) {
			return nil, fmt.Errorf("the server %s is listed twice, so it could get both copies of a message: list it once", name)
		}
		names = append(names, name)
	}
	return names, nil
}

func newServer(life context.Context, url, name string, cfg *Config) *server {
	s := &server{url: url, name: name, cfg: cfg}
	s.life, s.retire = context.WithCancel(life)
	return s
}

func (s *server) closeOnceRetired() {
	<-s.life.Done()
	s.current() // whoever has the lock saw life go on, and may yet add to busy
	s.busy.Wait()
	if p := s.current(); p != nil {
		p.close()
	}
}

func (s *server) current() *publisher {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.publisher
}

// start runs work in the background, unless the server is retired.
func (s *server) start(work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return false
	}
	s.busy.Go(work)
	return true
}

// deadSince is zero for a live server. A dead one that is due is tried in the background, so that no publish waits for it.
func (s *server) deadSince() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.failedAt.IsZero() && time.Since(s.failedAt) >= s.cfg.Reconnect && !s.reviving && s.life.Err() == nil {
		s.reviving = true
		s.busy.Go(func() {
			_, err := s.open()
			s.note(err)
		})
	}
	return s.failedAt
}

// note records whether the server has answered.
func (s *server) note(failure error) {
	s.mu.Lock()
	wasLive := s.failedAt.IsZero()
	s.failedAt, s.reviving = time.Time{}, false
	if failure != nil {
		s.failedAt = time.Now()
	}
	s.mu.Unlock()
	switch {
	case wasLive && failure != nil:
		s.cfg.Log.Warn("publishing skips a server", "server", s.name, "error", failure)
	case !wasLive && failure == nil:
		s.cfg.Log.Info("publishing uses a server again", "server", s.name)
	}
}

// open returns the publisher, and connects if there is none.
func (s *server) open() (*publisher, error) {
	if p := s.current(); p.usable() {
		return p, nil
	}
	_, err, _ := s.dialing.Do("", func() (any, error) {
		if s.current().usable() {
			return nil, nil
		}
		p, err := openPublisher(s.url, s.cfg)
		if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.publisher = p
		}
		return nil, err
	})
	return s.current(), err
}

// send returns once the server has confirmed the message. It tries twice if the
// connection has broken, or if the server has lost what was declared.
func (s *server) send(e envelope) (err error) {
	for range 2 {
		var p *publisher
		if p, err = s.open(); err != nil {
			s.note(err)
			return err
		}
		err = p.send(e)
		if err == nil || errors.Is(err, errTimeout) || (isRefusal(err) && !p.redeclare(err)) {
			break
		}
		if !isRefusal(err) {
			e = e.as(copySpare)
		}
	}
	if isRefusal(err) {
		s.note(nil)
	} else {
		s.note(err)
	}
	return err
}
