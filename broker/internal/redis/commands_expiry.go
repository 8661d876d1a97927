package redis

import (
	"math"

	"github.com/warrenmq/warren/broker/internal/keyspace"
)

// expiry is how a command states a time.
type expiry struct {
	command  string
	unit     int64 // in milliseconds
	absolute bool
}

func (e expiry) errInvalid() error {
	return refusef("ERR invalid expire time in '%s' command", e.command)
}

// deadline is never zero, which would mean never.
func (e expiry) deadline(word []byte, now int64) (int64, error) {
	n, err := integer(word)
	if e.absolute {
		now = 0
	}
	if err != nil {
		return 0, err
	} else if n > (math.MaxInt64-now)/e.unit || n < math.MinInt64/e.unit {
		return 0, e.errInvalid()
	}
	return max(now+n*e.unit, 1), nil
}

func (e expiry) positiveDeadline(word []byte, now int64) (int64, error) {
	if n, err := integer(word); err == nil && n <= 0 {
		return 0, e.errInvalid()
	}
	return e.deadline(word, now)
}

func (e expiry) set(c *connection, t transaction, args arguments) error {
	deadline, err := e.positiveDeadline(args[1], t.now)
	if err != nil {
		return err
	}
	c.ok()
	return t.write(keyspace.Record{Name: c.nameOf(args[0]), Value: string(args[2]), Deadline: deadline})
}

// expireOptions each allow a new deadline only if the key has none, has one, has a sooner one, or a later one.
type expireOptions struct{ nx, xx, gt, lt bool }

func readExpireOptions(words arguments) (o expireOptions, _ error) {
	for _, word := range words {
		switch lower(word) {
		case "nx":
			o.nx = true
		case "xx":
			o.xx = true
		case "gt":
			o.gt = true
		case "lt":
			o.lt = true
		default:
			return o, refusef("ERR Unsupported option %.64s", word)
		}
	}
	if o.nx && (o.xx || o.gt || o.lt) {
		return o, refusal("ERR NX and XX, GT or LT options at the same time are not compatible")
	} else if o.gt && o.lt {
		return o, refusal("ERR GT and LT options at the same time are not compatible")
	}
	return o, nil
}

func (o expireOptions) allow(old, next int64) bool {
	if old == 0 {
		return !o.xx && !o.gt
	}
	return !o.nx && (!o.gt || next > old) && (!o.lt || next < old)
}

func (e expiry) expire(c *connection, t transaction, args arguments) error {
	o, err := readExpireOptions(args[2:])
	if err != nil {
		return err
	}
	deadline, err := e.deadline(args[1], t.now)
	if err != nil {
		return err
	}
	r, found := t.get(c.nameOf(args[0]))
	return c.setDeadline(t, r, deadline, found && o.allow(r.Deadline, deadline))
}

func (c *connection) persist(t transaction, args arguments) error {
	r, _ := t.get(c.nameOf(args[0]))
	return c.setDeadline(t, r, 0, r.Deadline != 0)
}

func (c *connection) setDeadline(t transaction, r keyspace.Record, deadline int64, allowed bool) error {
	if c.flag(allowed); !allowed {
		return nil
	}
	r.Deadline = deadline
	return t.write(r)
}

func (e expiry) left(c *connection, t transaction, args arguments) error {
	const noKey, noDeadline = -2, -1
	switch r, found := t.get(c.nameOf(args[0])); {
	case !found:
		c.integer(noKey)
	case r.Deadline == 0:
		c.integer(noDeadline)
	default:
		c.integer((r.Deadline - t.now + e.unit/2) / e.unit)
	}
	return nil
}
