package beetle

import (
	"maps"
	"math/rand/v2"
	"time"
)

// verdict is what is to be done with a copy.
type verdict int

const (
	verdictWait verdict = iota
	verdictExpired
	verdictDone
	verdictGiveUp
	verdictContend
	verdictRun
)

// judge is Beetle's decision table for a message that has been seen before.
func judge(s state, o Options, now time.Time) verdict {
	switch {
	case s.completed:
		return verdictDone
	case s.delay > now.Unix(), !s.hasTimeout, s.leased(now):
		return verdictWait
	case o.exhausted(s.attempts, s.exceptions) != nil:
		return verdictGiveUp
	}
	return verdictContend
}

// lease is a right to a message that this subscriber has written to the store, or tried to.
type lease struct {
	// mark tells, after a lost reply, whose write it was. It is kept as the delay,
	// where every Beetle reads it as a time long past and deletes it with the rest.
	mark int64
	// attempt is 0 before one has been counted.
	attempt int64
	until   time.Time
}

// maxMark is a time in 2001.
const maxMark = 1_000_000_000

// holds leaves half the grace for a write to arrive, and for clocks to differ.
func (l lease) holds() bool { return time.Since(l.until) < grace/2 }

// claim contends for one message. After an error any method can be called
// again: each reads what has become of its writes before it repeats them.
type claim struct {
	record
	options Options
	expires time.Time
	// leases are those offered since the last run, by their marks.
	leases map[int64]lease
	// seen is the state at the last look, and attempt the one that may be run.
	seen    state
	attempt int64
}

func (c *claim) offer(attempt int64) lease {
	maps.DeleteFunc(c.leases, func(_ int64, l lease) bool { return l.attempt == 0 && !l.holds() })
	l := lease{mark: 1 + rand.Int64N(maxMark), attempt: attempt, until: time.Now().Add(c.options.Timeout)}
	c.leases[l.mark] = l
	return l
}

func (c *claim) own(s state) (lease, bool) {
	l, offered := c.leases[s.delay]
	return l, offered && l.attempt == s.attempts
}

// committed reports whether an attempt may have been counted that others still wait for.
func (c *claim) committed() bool {
	for _, l := range c.leases {
		if l.attempt > 0 && time.Now().Before(l.until) {
			return true
		}
	}
	return false
}

// try returns any verdict but verdictContend.
func (c *claim) try() (verdict, error) {
	// This is asked at every try, since the record may expire too while the store is away.
	if expired(c.expires, time.Now()) {
		var err error
		c.seen, err = c.read()
		if _, own := c.own(c.seen); !own && !c.seen.completed && c.seen.leased(time.Now()) {
			return verdictWait, err // a run that began in time may yet succeed
		}
		return verdictExpired, err
	}
	// The attempt is counted apart. A store that hangs may carry this out after the subscriber has gone.
	first := c.offer(0)
	created, err := c.create(c.expires, first)
	if err != nil {
		return verdictWait, err
	}
	if created && first.holds() {
		c.seen = state{}
		return c.start(1)
	}
	if c.seen, err = c.read(); err != nil {
		return verdictWait, err
	}
	if l, own := c.own(c.seen); own {
		switch {
		case l.holds() && !c.seen.completed:
			return c.start(max(l.attempt, 1))
		case !l.holds() && l.attempt >= int64(c.options.Attempts):
			// However late it is, nobody else will run the last attempt.
			c.attempt = l.attempt
			return verdictRun, nil
		}
	}
	if v := judge(c.seen, c.options, time.Now()); v != verdictContend {
		return v, nil
	}
	return c.contend()
}

func (c *claim) start(attempt int64) (verdict, error) {
	c.attempt = attempt
	asked := time.Now()
	err := c.begin(c.offer(attempt))
	if err == nil && attempt < int64(c.options.Attempts) && time.Since(asked) > grace/2 {
		err = errLate
	}
	return verdictRun, err
}

// contend takes over a message whose last run has failed or timed out.
func (c *claim) contend() (verdict, error) {
	asked := time.Now()
	if c.seen.mutex != 0 && c.seen.mutex < asked.Add(-2*grace).Unix() {
		return verdictWait, c.breakLock(asked.Add(c.options.Timeout))
	}
	if locked, err := c.lock(asked); err != nil || !locked {
		return verdictWait, err
	}
	// Somebody may have had the mutex, run the handler and let go since the last look.
	s, err := c.read()
	switch {
	case err != nil || time.Since(asked) > grace/2:
		return verdictWait, err
	case s.completed || !s.hasTimeout || s.attempts != c.seen.attempts || s.delay != c.seen.delay:
		return verdictWait, c.unlock()
	}
	return c.start(s.attempts + 1)
}

// release makes way for the next attempt. Once the lease has run out the message may be
// another's, so nothing is written, and the run counts as one that died.
func (c *claim) release() error {
	s, err := c.read()
	if err != nil {
		return err
	}
	if l, own := c.own(s); own && l.holds() && !s.completed {
		return c.postpone(s.exceptions+1, time.Now().Add(c.options.delayAfter(s.attempts)))
	}
	return nil
}
