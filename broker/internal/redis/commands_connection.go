package redis

import (
	"bytes"
	"context"
	"errors"
	"math"

	"github.com/warrenmq/warren/broker/internal/keyspace"
)

const (
	// followedVersion is that of the Redis whose behaviour the store follows.
	followedVersion = "7.0.0"
	maxNameBytes    = 255
	defaultUser     = "default"
)

func (c *connection) auth(args arguments) error {
	c.ok()
	if len(args) == 1 {
		return c.logIn([]byte(defaultUser), args[0])
	}
	return c.logIn(args[0], args[1])
}

// logIn takes the default user's password as USER:PASSWORD if it can, for the clients that have no setting for a user.
func (c *connection) logIn(user, password []byte) error {
	if named, theirs, found := bytes.Cut(password, []byte(":")); found && string(user) == defaultUser {
		user, password = named, theirs
	}
	tenure, err := c.authenticator.LogIn(string(user), string(password))
	if errors.Is(err, ErrLogin) {
		return err
	} else if err != nil {
		return finalReply{errors.New("ERR " + err.Error())}
	}
	if c.unwatchUser != nil {
		c.unwatchUser()
	}
	c.unwatchUser = context.AfterFunc(tenure, func() { c.end(errUserDeleted) })
	return nil
}

func (c *connection) hello(args arguments) error {
	version := int64(2)
	if c.resp3 {
		version = 3
	}
	if len(args) > 0 {
		var err error
		if version, err = integer(args[0]); err != nil {
			return refusal("ERR Protocol version is not an integer or out of range")
		} else if version != 2 && version != 3 {
			return refusal("NOPROTO unsupported protocol version")
		}
		if err := c.helloOptions(args[1:]); err != nil {
			return err
		}
	}
	if c.unwatchUser == nil {
		return refusal("NOAUTH send AUTH first, or HELLO with the option AUTH")
	}
	c.resp3 = version == 3
	c.pairs(7)
	c.text("server", "redis", "version", followedVersion, "proto")
	c.integer(version)
	c.text("id")
	c.integer(c.id)
	c.text("mode", "standalone", "role", "master", "modules")
	c.array(0)
	return nil
}

func (c *connection) helloOptions(options arguments) (err error) {
	for len(options) > 0 && err == nil {
		switch option := lower(options[0]); {
		case option == "auth" && len(options) >= 3:
			err, options = c.logIn(options[1], options[2]), options[3:]
		case option == "setname" && len(options) >= 2:
			err, options = c.setName(options[1]), options[2:]
		default:
			err = refusef("ERR Syntax error in HELLO option '%.64s'", options[0])
		}
	}
	return err
}

func (c *connection) setName(name []byte) error {
	if len(name) > maxNameBytes {
		return refusef("ERR a client's name may have %d bytes", maxNameBytes)
	} else if bytes.ContainsFunc(name, func(r rune) bool { return r < '!' || r > '~' }) {
		return refusal("ERR Client names cannot contain spaces, newlines or special characters.")
	}
	c.name = string(name)
	return nil
}

func (c *connection) client(args arguments) error {
	switch what := lower(args[0]); {
	case what == "setname" && len(args) == 2:
		c.ok()
		return c.setName(args[1])
	case what == "getname" && len(args) == 1:
		c.textOrNull(c.name, c.name != "")
	case what == "id" && len(args) == 1:
		c.integer(c.id)
	case what == "setinfo" && len(args) == 3: // the library's name and version, which nothing here shows
		c.ok()
	default:
		return refusef("ERR unknown subcommand or wrong number of arguments for '%.64s': the store has CLIENT SETNAME, GETNAME, SETINFO and ID", args[0])
	}
	return nil
}

func (c *connection) selectDatabase(args arguments) error {
	n, err := integer(args[0])
	if err != nil || n < math.MinInt32 || n > math.MaxInt32 {
		return errNotInteger
	} else if n < 0 || n >= keyspace.Databases {
		return refusal("ERR DB index is out of range")
	}
	c.database = uint8(n)
	c.ok()
	return nil
}

func (c *connection) echo(args arguments) error {
	c.text(string(args[0]))
	return nil
}

func (c *connection) quit(arguments) error {
	c.ok()
	return errQuit
}

// multi ends the connection, or the commands that were sent behind it would run, and not as one.
func (*connection) multi(arguments) error {
	return finalReply{errors.New("ERR Warren's deduplication store has no transactions, and closes this connection; MSET, MSETNX and DEL are atomic")}
}

// http ends the connection, or a web page could have a browser on this host send commands as a request's body.
func (*connection) http(arguments) error {
	return finalReply{errors.New("ERR this port speaks the Redis protocol, not HTTP")}
}
