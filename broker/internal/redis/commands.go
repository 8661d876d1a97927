package redis

import (
	"math"
	"strconv"
	"strings"
)

// arguments are the words after a command's name.
type arguments [][]byte

// command has either local or run.
type command struct {
	minArgs, maxArgs int
	// local is for one that touches no record.
	local func(*connection, arguments) error
	run   func(*connection, transaction, arguments) error
	// beforeAuth is set if it needs no login.
	beforeAuth bool
}

const (
	many = math.MaxInt

	second, millisecond = 1000, 1
)

var commands = map[string]command{
	"auth":   {minArgs: 1, maxArgs: 2, local: (*connection).auth, beforeAuth: true},
	"hello":  {maxArgs: many, local: (*connection).hello, beforeAuth: true},
	"quit":   {maxArgs: many, local: (*connection).quit, beforeAuth: true},
	"select": {minArgs: 1, maxArgs: 1, local: (*connection).selectDatabase},
	"client": {minArgs: 1, maxArgs: many, local: (*connection).client},
	"config": {minArgs: 1, maxArgs: many, local: (*connection).config},
	"echo":   {minArgs: 1, maxArgs: 1, local: (*connection).echo},
	"multi":  {maxArgs: many, local: (*connection).multi},
	"post":   {maxArgs: many, local: (*connection).http, beforeAuth: true},
	"host:":  {maxArgs: many, local: (*connection).http, beforeAuth: true},

	// These say that the store works, so they wait for a barrier as a read does.
	"ping": {maxArgs: 1, run: (*connection).ping},
	"info": {maxArgs: many, run: (*connection).info},
	"role": {run: (*connection).role},

	"get":    {minArgs: 1, maxArgs: 1, run: (*connection).get},
	"mget":   {minArgs: 1, maxArgs: many, run: (*connection).mget},
	"set":    {minArgs: 2, maxArgs: many, run: (*connection).set},
	"setnx":  {minArgs: 2, maxArgs: 2, run: (*connection).setnx},
	"setex":  {minArgs: 3, maxArgs: 3, run: expiry{"setex", second, false}.set},
	"psetex": {minArgs: 3, maxArgs: 3, run: expiry{"psetex", millisecond, false}.set},
	"mset":   {minArgs: 2, maxArgs: many, run: (*connection).mset},
	"msetnx": {minArgs: 2, maxArgs: many, run: (*connection).msetnx},
	"incr":   {minArgs: 1, maxArgs: 1, run: counter(+1).add},
	"decr":   {minArgs: 1, maxArgs: 1, run: counter(-1).add},
	"incrby": {minArgs: 2, maxArgs: 2, run: counter(+1).add},
	"decrby": {minArgs: 2, maxArgs: 2, run: counter(-1).add},

	"expire":    {minArgs: 2, maxArgs: many, run: expiry{"expire", second, false}.expire},
	"pexpire":   {minArgs: 2, maxArgs: many, run: expiry{"pexpire", millisecond, false}.expire},
	"expireat":  {minArgs: 2, maxArgs: many, run: expiry{"expireat", second, true}.expire},
	"pexpireat": {minArgs: 2, maxArgs: many, run: expiry{"pexpireat", millisecond, true}.expire},
	"ttl":       {minArgs: 1, maxArgs: 1, run: expiry{unit: second}.left},
	"pttl":      {minArgs: 1, maxArgs: 1, run: expiry{unit: millisecond}.left},
	"persist":   {minArgs: 1, maxArgs: 1, run: (*connection).persist},

	"del":      {minArgs: 1, maxArgs: many, run: (*connection).del},
	"unlink":   {minArgs: 1, maxArgs: many, run: (*connection).del},
	"exists":   {minArgs: 1, maxArgs: many, run: (*connection).exists},
	"type":     {minArgs: 1, maxArgs: 1, run: (*connection).typeOf},
	"scan":     {minArgs: 1, maxArgs: many, run: (*connection).scan},
	"keys":     {minArgs: 1, maxArgs: 1, run: (*connection).keys},
	"dbsize":   {run: (*connection).dbsize},
	"flushdb":  {maxArgs: many, run: (*connection).flushdb},
	"flushall": {maxArgs: many, run: (*connection).flushall},
}

func (c *connection) execute(words [][]byte) error {
	name, args := lower(words[0]), arguments(words[1:])
	switch command, known := commands[name]; {
	case !known:
		return refusef("ERR unknown command '%.64s': Warren's deduplication store has only the commands that are listed in dedup-store.md", words[0])
	case len(args) < command.minArgs || len(args) > command.maxArgs:
		return errArguments(name)
	case !command.beforeAuth && c.unwatchUser == nil:
		return refusal("NOAUTH Authentication required.")
	case command.local != nil:
		return command.local(c, args)
	default:
		return c.transact(func(t transaction) error { return command.run(c, t, args) })
	}
}

func errArguments(command string) error {
	return refusef("ERR wrong number of arguments for '%s' command", command)
}

func lower(word []byte) string { return strings.ToLower(string(word)) }

// integer takes a number only in its shortest form, as Redis does.
func integer[T string | []byte](word T) (int64, error) {
	n, err := strconv.ParseInt(string(word), 10, 64)
	if err != nil || strconv.FormatInt(n, 10) != string(word) {
		return 0, errNotInteger
	}
	return n, nil
}
