package redis

import (
	"math"
	"strconv"

	"github.com/warrenmq/warren/broker/internal/keyspace"
)

const (
	defaultScanCount = 10
	maxScanCount     = 10_000
	maxPatternBytes  = 256
	// textOverheadBytes is more than a key's framing in a reply.
	textOverheadBytes = 16
)

func (c *connection) del(t transaction, keys arguments) error {
	var deleted int64
	for _, key := range keys {
		if r, found := t.get(c.nameOf(key)); found {
			t.Delete(r.Name)
			deleted++
		}
	}
	c.integer(deleted)
	return nil
}

func (c *connection) exists(t transaction, keys arguments) error {
	var count int64
	for _, key := range keys {
		if _, found := t.get(c.nameOf(key)); found {
			count++
		}
	}
	c.integer(count)
	return nil
}

func (c *connection) typeOf(t transaction, args arguments) error {
	if _, found := t.get(c.nameOf(args[0])); found {
		c.status("string")
	} else {
		c.status("none")
	}
	return nil
}

func (c *connection) dbsize(t transaction, _ arguments) error {
	c.integer(int64(t.Table().Count(c.database).Keys))
	return nil
}

func (c *connection) flushdb(t transaction, args arguments) error {
	return c.deleteAll(t, args, func(name keyspace.Name) bool { return name.Database() == c.database })
}

func (c *connection) flushall(t transaction, args arguments) error {
	return c.deleteAll(t, args, func(keyspace.Name) bool { return true })
}

func (c *connection) deleteAll(t transaction, args arguments, chosen func(keyspace.Name) bool) error {
	if len(args) > 1 || len(args) == 1 && lower(args[0]) != "sync" && lower(args[0]) != "async" {
		return errSyntax
	}
	for _, r := range t.Table().From(0) {
		if chosen(r.Name) {
			t.Delete(r.Name)
		}
	}
	c.ok()
	return nil
}

func (c *connection) keys(t transaction, args arguments) error {
	found, next, err := c.search(t, 0, math.MaxInt, string(args[0]))
	if err != nil {
		return err
	} else if next != 0 {
		return errLongReply
	}
	c.array(len(found))
	c.text(found...)
	return nil
}

func (c *connection) scan(t transaction, args arguments) error {
	cursor, err := strconv.ParseUint(string(args[0]), 10, 64)
	if err != nil {
		return refusal("ERR invalid cursor")
	}
	pattern, count, kind := "*", int64(defaultScanCount), "string"
	for options := args[1:]; len(options) > 0; options = options[2:] {
		switch option := lower(options[0]); {
		case len(options) < 2:
			return errSyntax
		case option == "match":
			pattern = string(options[1])
		case option == "type":
			kind = lower(options[1])
		case option != "count":
			return errSyntax
		default:
			if count, err = integer(options[1]); err != nil {
				return err
			} else if count < 1 {
				return errSyntax
			}
		}
	}
	found, next, err := c.search(t, int(min(cursor, math.MaxInt32)), int(min(count, maxScanCount)), pattern)
	if kind != "string" {
		found, next = nil, 0
	}
	c.array(2)
	c.text(strconv.Itoa(next))
	c.array(len(found))
	c.text(found...)
	return err
}

// search looks at so many of the database's keys from a place on, or as many as fill a reply. It returns where to go on, or zero at the end.
func (c *connection) search(t transaction, from, count int, pattern string) (found []string, next int, _ error) {
	if len(pattern) > maxPatternBytes {
		return nil, 0, refusef("ERR a pattern may have %d bytes", maxPatternBytes)
	}
	room := maxReplyBytes - maxKeyBytes
	for place, r := range t.Table().From(from) {
		if r.Name.Database() != c.database {
			continue
		} else if count == 0 || room < 0 {
			return found, place, nil
		}
		if count--; r.Expired(t.now) {
			t.Delete(r.Name)
		} else if key := r.Name.Key(); matches(pattern, key) {
			found, room = append(found, key), room-len(key)-textOverheadBytes
		}
	}
	return found, 0, nil
}
