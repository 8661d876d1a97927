package beetle

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	defaultDatabase = "/4"
	maxIdleToStore  = 64
)

var databasePath = regexp.MustCompile(`^/?\d{0,9}$`)

// store is a Redis, or Warren in its place. It never repeats a command: only
// the caller knows what to do about one that may or may not have been carried out.
type store struct {
	pool redis.Pool
	log  *slog.Logger
	// failedAt is in Unix nanoseconds.
	failedAt atomic.Int64
	away     atomic.Bool
}

func newStore(address string, cfg *Config) (*store, error) {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "redis" && u.Scheme != "rediss") || u.Hostname() == "" || !databasePath.MatchString(u.Path) {
		return nil, errors.New("its URL is not valid: write it as redis://user:password@host:6379/4")
	}
	u.Host = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379"))
	if len(u.Path) <= 1 {
		u.Path = defaultDatabase
	}
	s := &store{log: cfg.Log.With("store", u.Host)}
	s.pool.MaxIdle = maxIdleToStore
	s.pool.Dial = func() (redis.Conn, error) {
		ctx, cancel := context.WithTimeout(context.Background(), cfg.Timeout)
		defer cancel()
		return redis.DialURLContext(ctx, u.String(), redis.DialContextFunc(cfg.Dial),
			redis.DialTLSConfig(cfg.TLS), redis.DialTLSHandshakeTimeout(cfg.Timeout),
			redis.DialReadTimeout(cfg.Timeout), redis.DialWriteTimeout(cfg.Timeout))
	}
	// After a failover each old connection could cost a time-out of its own.
	s.pool.TestOnBorrow = func(_ redis.Conn, lastUsed time.Time) error {
		if lastUsed.UnixNano() < s.failedAt.Load() {
			return errors.New("the store has failed since")
		}
		return nil
	}
	return s, nil
}

type command struct {
	name string
	args []any
}

func cmd(name string, args ...any) command { return command{name, args} }

// do sends commands together, and returns the reply to the last. They are not atomic.
func (s *store) do(commands ...command) (reply any, err error) {
	conn := s.pool.Get()
	defer conn.Close()
	last := len(commands) - 1
	for _, c := range commands[:last] {
		_ = conn.Send(c.name, c.args...) // Do reports the failure
	}
	reply, err = conn.Do(commands[last].name, commands[last].args...)
	if err != nil {
		s.failedAt.Store(time.Now().UnixNano())
		if !s.away.Swap(true) {
			s.log.Warn("subscribers pause until the store answers", "error", err)
		}
	} else if s.away.Swap(false) {
		s.log.Info("the store answers again")
	}
	return reply, err
}

func (s *store) write(commands ...command) error {
	_, err := s.do(commands...)
	return err
}
