package beetle

import (
	"fmt"
	"strconv"
	"time"

	"github.com/gomodule/redigo/redis"
)

// The suffixes of a message's keys. Times are in Unix seconds.
const (
	keyStatus     = "status"
	keyAcks       = "ack_count"
	keyTimeout    = "timeout"
	keyDelay      = "delay"
	keyAttempts   = "attempts"
	keyExceptions = "exceptions"
	keyMutex      = "mutex"
	keyExpires    = "expires"

	statusIncomplete = "incomplete"
	statusCompleted  = "completed"
)

const (
	// grace is how long past its time-out a run is still left alone.
	grace = 10 * time.Second
	// clockMargin keeps a record past its message's expiry, for subscribers whose clocks are behind.
	clockMargin = 10 * time.Minute
	// maxKeep keeps a far expiry within what a store accepts.
	maxKeep = 10 * 365 * 24 * time.Hour
)

// record is the keys of one message in one queue.
type record struct {
	*store
	prefix string
}

func (s *store) record(queue, id string) record { return record{s, "msgid:" + queue + ":" + id + ":"} }

func (r record) key(suffix string) string { return r.prefix + suffix }

// state is a record at one moment. A number that is missing or unreadable is 0.
type state struct {
	completed, hasTimeout                       bool
	timeout, delay, attempts, exceptions, mutex int64
}

// leased reports whether a run may still be under way.
func (s state) leased(now time.Time) bool { return s.timeout >= now.Add(-grace).Unix() }

func (r record) read() (state, error) {
	values, err := redis.Strings(r.do(cmd("MGET", r.key(keyStatus), r.key(keyTimeout), r.key(keyDelay), r.key(keyAttempts), r.key(keyExceptions), r.key(keyMutex))))
	if err != nil {
		return state{}, err
	}
	if len(values) != 6 {
		return state{}, fmt.Errorf("the store gave %d values for 6 keys", len(values))
	}
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(values[i], 10, 64)
		return max(n, 0)
	}
	return state{
		completed: values[0] == statusCompleted, hasTimeout: values[1] != "",
		timeout: number(1), delay: number(2), attempts: number(3), exceptions: number(4), mutex: number(5),
	}, nil
}

// create reports whether the message is new.
func (r record) create(expires time.Time, l lease) (bool, error) {
	return redis.Bool(r.do(cmd("MSETNX", r.key(keyStatus), statusIncomplete, r.key(keyExpires), expires.Unix(), r.key(keyTimeout), l.until.Unix(), r.key(keyDelay), l.mark)))
}

// begin counts an attempt. Unlike INCR, it counts once if it is sent twice.
func (r record) begin(l lease) error {
	return r.write(cmd("MSET", r.key(keyAttempts), l.attempt, r.key(keyTimeout), l.until.Unix(), r.key(keyDelay), l.mark))
}

// lock takes the mutex for long enough to begin, after which the time-out keeps others away.
// It expires, so that nobody needs to delete a mutex whose holder may be alive.
func (r record) lock(now time.Time) (bool, error) {
	reply, err := r.do(cmd("SET", r.key(keyMutex), now.Unix(), "EX", seconds(grace), "NX"))
	return reply != nil, err
}

func (r record) unlock() error { return r.write(cmd("DEL", r.key(keyMutex))) }

// breakLock removes a mutex that the gem has left, as the gem would: the new time-out keeps away others who saw it.
func (r record) breakLock(timeout time.Time) error {
	if err := r.write(cmd("SET", r.key(keyTimeout), timeout.Unix())); err != nil {
		return err
	}
	return r.unlock()
}

func (r record) postpone(exceptions int64, until time.Time) error {
	return r.write(cmd("DEL", r.key(keyMutex)), cmd("MSET", r.key(keyExceptions), exceptions, r.key(keyTimeout), 0, r.key(keyDelay), until.Unix()))
}

func (r record) complete() error {
	return r.write(cmd("MSET", r.key(keyStatus), statusCompleted, r.key(keyTimeout), 0))
}

// prune leaves only keys that expire, so that no collector is needed if the other copy never comes.
// With keepLease, a subscriber that was taken for dead can still learn that the last attempt is its own.
func (r record) prune(keep time.Duration, keepLease bool) []command {
	spent := []any{r.key(keyTimeout), r.key(keyExceptions), r.key(keyMutex), r.key(keyExpires)}
	if keepLease {
		return []command{r.expire(keyStatus, keep), r.expire(keyDelay, keep), r.expire(keyAttempts, keep), cmd("DEL", spent...)}
	}
	return []command{r.expire(keyStatus, keep), cmd("DEL", append(spent, r.key(keyDelay), r.key(keyAttempts))...)}
}

// countAck prunes, and returns how many copies have been acknowledged.
func (r record) countAck(keep time.Duration, keepLease bool) (int, error) {
	acks, err := redis.Int(r.do(append(r.prune(keep, keepLease), cmd("INCR", r.key(keyAcks)))...))
	if err == nil && acks < 2 {
		err = r.write(r.expire(keyAcks, keep))
	}
	return acks, err
}

func (r record) expire(suffix string, keep time.Duration) command {
	return cmd("EXPIRE", r.key(suffix), seconds(keep))
}

// uncount takes back whatever acks were counted, so that the record lasts as long as the message.
func (r record) uncount(keep time.Duration) []command {
	return []command{cmd("DEL", r.key(keyAcks)), r.expire(keyStatus, keep)}
}

// retire leaves the status alone, for a while.
func (r record) retire(keep time.Duration) error {
	return r.write(r.expire(keyStatus, keep),
		cmd("DEL", r.key(keyAcks), r.key(keyTimeout), r.key(keyDelay), r.key(keyAttempts), r.key(keyExceptions), r.key(keyMutex), r.key(keyExpires)))
}

// lifeLeft is how long a copy of a message could still be handled.
func lifeLeft(expires time.Time) time.Duration {
	return min(max(time.Until(expires), 0), maxKeep) + clockMargin
}

func seconds(d time.Duration) int64 { return int64((min(d, maxKeep) + time.Second - 1) / time.Second) }
