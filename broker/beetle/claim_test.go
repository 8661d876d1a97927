package beetle

import (
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gomodule/redigo/redis"
)

// slowStore has the commands that begin a message, and calls held before each reply.
type slowStore struct {
	redis.Conn
	keys map[any]any
	held func(command string)
}

func (*slowStore) Close() error { return nil }
func (*slowStore) Err() error   { return nil }

func (s *slowStore) Do(command string, args ...any) (any, error) {
	defer s.held(command)
	if command == "MGET" {
		var values []any
		for _, key := range args {
			values = append(values, s.keys[key])
		}
		return values, nil
	}
	if command == "MSETNX" && s.keys[args[0]] != nil {
		return int64(0), nil
	}
	for i := 0; i < len(args); i += 2 {
		s.keys[args[i]] = fmt.Append(nil, args[i+1])
	}
	return int64(1), nil
}

func TestAReplyThatOutlastsItsLeaseStartsNoRun(t *testing.T) {
	for _, slow := range []string{"MSETNX", "MSET"} {
		synctest.Test(t, func(t *testing.T) {
			conn := &slowStore{keys: map[any]any{}}
			s := &store{log: slog.New(slog.DiscardHandler)}
			s.pool.Dial = func() (redis.Conn, error) { return conn, nil }
			c := claim{record: s.record("q", "m"), options: Options{Attempts: 3, Errors: 3, Timeout: time.Second}, expires: time.Now().Add(time.Hour), leases: map[int64]lease{}}
			conn.held = func(command string) {
				if command == slow { // meanwhile another subscriber takes over, and succeeds
					slow = "none"
					time.Sleep(2 * grace)
					conn.keys[c.key(keyStatus)] = []byte(statusCompleted)
				}
			}
			what := slow
			v, err := c.try()
			if err != nil {
				v, err = c.try()
			}
			if v != verdictDone || err != nil {
				t.Errorf("after a slow %s: got verdict %d and error %v, want %d", what, v, err, verdictDone)
			}
		})
	}
}
