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
	least, most int
	// local is for one that touches no record.
	local func(*connection, arguments) error
	run   func(*connection, transaction, arguments) error
	// open is set if it needs no login.
	open bool
}

const (
	many = math.MaxInt

	second, millisecond = 1000, 1
)

var commands = map[string]command{
	"auth":   {least: 1, most: 2, local: (*connection).auth, open: true},
	"hello":  {most: many, local: (*connection).hello, open: true},
	"quit":   {most: many, local: (*connection).quit, open: true},
	"select": {least: 1, most: 1, local: (*connection).selectDatabase},
	"client": {least: 1, most: many, local: (*connection).client},
	"config": {least: 1, most: many, local: (*connection).config},
	"echo":   {least: 1, most: 1, local: (*connection).echo},
	"multi":  {most: many, local: (*connection).multi},
	"post":   {most: many, local: (*connection).http, open: true},
	"host:":  {most: many, local: (*connection).http, open: true},

	// These say that the store works, so they wait for a barrier as a read does.
	"ping": {most: 1, run: (*connection).ping},
	"info": {most: many, run: (*connection).info},
	"role": {run: (*connection).role},

	"get":    {least: 1, most: 1, run: (*connection).get},
	"mget":   {least: 1, most: many, run: (*connection).mget},
	"set":    {least: 2, most: many, run: (*connection).set},
	"setnx":  {least: 2, most: 2, run: (*connection).setnx},
	"setex":  {least: 3, most: 3, run: expiry{"setex", second, false}.set},
	"psetex": {least: 3, most: 3, run: expiry{"psetex", millisecond, false}.set},
	"mset":   {least: 2, most: many, run: (*connection).mset},
	"msetnx": {least: 2, most: many, run: (*connection).msetnx},
	"incr":   {least: 1, most: 1, run: counter(+1).add},
	"decr":   {least: 1, most: 1, run: counter(-1).add},
	"incrby": {least: 2, most: 2, run: counter(+1).add},
	"decrby": {least: 2, most: 2, run: counter(-1).add},

	"expire":    {least: 2, most: many, run: expiry{"expire", second, false}.expire},
	"pexpire":   {least: 2, most: many, run: expiry{"pexpire", millisecond, false}.expire},
	"expireat":  {least: 2, most: many, run: expiry{"expireat", second, true}.expire},
	"pexpireat": {least: 2, most: many, run: expiry{"pexpireat", millisecond, true}.expire},
	"ttl":       {least: 1, most: 1, run: expiry{unit: second}.left},
	"pttl":      {least: 1, most: 1, run: expiry{unit: millisecond}.left},
	"persist":   {least: 1, most: 1, run: (*connection).persist},

	"del":      {least: 1, most: many, run: (*connection).del},
	"unlink":   {least: 1, most: many, run: (*connection).del},
	"exists":   {least: 1, most: many, run: (*connection).exists},
	"type":     {least: 1, most: 1, run: (*connection).typeOf},
	"scan":     {least: 1, most: many, run: (*connection).scan},
	"keys":     {least: 1, most: 1, run: (*connection).keys},
	"dbsize":   {run: (*connection).dbsize},
	"flushdb":  {most: many, run: (*connection).flushdb},
	"flushall": {most: many, run: (*connection).flushall},
}

func (c *connection) execute(words [][]byte) error {
	name, args := lower(words[0]), arguments(words[1:])
	switch command, known := commands[name]; {
	case !known:
		return refusef("ERR unknown command '%.64s': Warren's deduplication store has only the commands that are listed in dedup-store.md", words[0])
	case len(args) < command.least || len(args) > command.most:
		return errArguments(name)
	case !command.open && c.unwatchUser == nil:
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
