package redis

import (
	"math"
	"slices"
	"strconv"

	"github.com/warrenmq/warren/broker/internal/keyspace"
)

// reserveShare is the part of the memory that MSETNX leaves free. Beetle begins a message with
// that command, and needs a few more keys before it can finish the message and delete them all.
const reserveShare = 16

func (c *connection) get(t transaction, args arguments) error {
	r, found := t.get(c.nameOf(args[0]))
	c.textOrNull(r.Value, found)
	return nil
}

func (c *connection) mget(t transaction, keys arguments) error {
	start := len(c.buf)
	c.array(len(keys))
	for _, key := range keys {
		r, found := t.get(c.nameOf(key))
		if c.textOrNull(r.Value, found); len(c.buf)-start > maxReplyBytes {
			return errLongReply
		}
	}
	return nil
}

type setOptions struct {
	// condition is "nx" or "xx". lifetime is "keepttl", or one of setExpiries with its time.
	condition, lifetime string
	time                []byte
	get                 bool
}

var setExpiries = map[string]expiry{
	"ex": {"set", second, false}, "px": {"set", millisecond, false}, "exat": {"set", second, true}, "pxat": {"set", millisecond, true},
}

func readSetOptions(words arguments) (o setOptions, _ error) {
	for i := 0; i < len(words); i++ {
		option := lower(words[i])
		_, timed := setExpiries[option]
		switch mayLast := o.lifetime == "" || o.lifetime == option; {
		case option == "get":
			o.get = true
		case (option == "nx" || option == "xx") && (o.condition == "" || o.condition == option):
			o.condition = option
		case option == "keepttl" && mayLast:
			o.lifetime = option
		case timed && mayLast && i+1 < len(words):
			i++
			o.lifetime, o.time = option, words[i]
		default:
			return o, errSyntax
		}
	}
	return o, nil
}

func (c *connection) set(t transaction, args arguments) error {
	o, err := readSetOptions(args[2:])
	r := keyspace.Record{Name: c.nameOf(args[0]), Value: string(args[1])}
	if e, timed := setExpiries[o.lifetime]; timed && err == nil {
		r.Deadline, err = e.positiveDeadline(o.time, t.now)
	}
	if err != nil {
		return err
	}
	old, found := t.get(r.Name)
	if o.lifetime == "keepttl" {
		r.Deadline = old.Deadline
	}
	allowed := o.condition == "" || found == (o.condition == "xx")
	if o.get || !allowed {
		c.textOrNull(old.Value, o.get && found)
	} else {
		c.ok()
	}
	if !allowed {
		return nil
	}
	return t.write(r)
}

func (c *connection) setnx(t transaction, args arguments) error {
	return c.writeNew(t, c.paired(args))
}

func (c *connection) mset(t transaction, args arguments) error {
	if len(args)%2 != 0 {
		return errArguments("mset")
	}
	c.ok()
	return t.write(c.paired(args)...)
}

func (c *connection) msetnx(t transaction, args arguments) error {
	if len(args)%2 != 0 {
		return errArguments("msetnx")
	}
	t.maxBytes -= t.maxBytes / reserveShare
	return c.writeNew(t, c.paired(args))
}

func (c *connection) paired(args arguments) []keyspace.Record {
	all := make([]keyspace.Record, 0, len(args)/2)
	for pair := range slices.Chunk(args, 2) {
		all = append(all, keyspace.Record{Name: c.nameOf(pair[0]), Value: string(pair[1])})
	}
	return all
}

func (c *connection) writeNew(t transaction, all []keyspace.Record) error {
	taken := slices.ContainsFunc(all, func(r keyspace.Record) bool { _, found := t.get(r.Name); return found })
	if c.flag(!taken); taken {
		return nil
	}
	return t.write(all...)
}

// counter is the sign of what it adds.
type counter int64

func (sign counter) add(c *connection, t transaction, args arguments) (err error) {
	step := int64(1)
	if len(args) > 1 {
		if step, err = integer(args[1]); err != nil {
			return err
		} else if sign < 0 && step == math.MinInt64 {
			return refusal("ERR decrement would overflow")
		}
	}
	step *= int64(sign)
	name, before := c.nameOf(args[0]), int64(0)
	old, found := t.get(name)
	if found {
		if before, err = integer(old.Value); err != nil {
			return err
		}
	}
	after := before + step
	if (after < before) != (step < 0) {
		return refusal("ERR increment or decrement would overflow")
	}
	c.integer(after)
	return t.write(keyspace.Record{Name: name, Value: strconv.FormatInt(after, 10), Deadline: old.Deadline})
}
