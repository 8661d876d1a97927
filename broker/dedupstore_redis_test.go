package broker_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// This file holds the deduplication store against Redis, and tries it with Redis's clients.

func startRedis(t *testing.T) resp {
	server := program(t, "redis-server", "redis-server")
	dir := must(os.MkdirTemp("", "redis")) //nolint:usetesting // a socket's path must be short
	socket := filepath.Join(dir, "socket")
	process := exec.CommandContext(t.Context(), server, "--port", "0", "--unixsocket", socket, "--dir", dir, "--save", "")
	check(process.Start())
	t.Cleanup(func() { _, _ = process.Wait(), os.RemoveAll(dir) })
	eventually(t, "Redis listens", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})
	return dialRESP(t, "unix", socket)
}

// The words that stand for a choice in a command's form. Times are long past or far off, so no reply depends on the moment.
var choices = map[string][]string{
	"key":     {"a", "b", "ab", "a:b", "", "\x00\xff\r\n", "a*", "[", "-"},
	"value":   {"", "x", "0", "-1", "7", "07", "+7", " 7", "1.5", "-0", "9223372036854775807", "-9223372036854775808", "9223372036854775808", "\r\n"},
	"span":    {"500000000", "-1", "0", "x", "9223372036854775807", "-9223372036854775808"},
	"moment":  {"1", "4000000000000", "4000000000001", "-5", "0", "x", "9223372036854775807"},
	"option":  {"NX", "xx", "GET", "KEEPTTL", "EX", "nonsense"},
	"if":      {"NX", "XX", "nonsense"},
	"than":    {"NX", "XX", "gt", "LT"},
	"pattern": {"*", "a*", "*b", "?", "a?b", "[ab]", "[^a]*", "[b-a]*", `a\*`, "[", `\[`, "[a-]", `[\-]`, "*:*", "??*", `a\`, "[]a"},
	"db":      {"0", "0", "0", "4", "15", "16", "-1"},
}

var forms = []string{
	"GET key", "MGET key key key", "SET key value", "SET key value option", "SET key value option option", "SET key value EX span option",
	"SET key value option PX span", "SET key value PXAT moment", "SET key value EX span PX span", "SETNX key value", "SETEX key span value",
	"PSETEX key span value", "MSET key value key value", "MSET key value key", "MSETNX key value key value", "MSETNX key value key",
	"INCR key", "DECR key", "INCRBY key value", "DECRBY key value", "DEL key key", "UNLINK key", "EXISTS key key", "TYPE key",
	"EXPIRE key span", "EXPIRE key span if", "PEXPIRE key span if if", "EXPIREAT key moment than", "PEXPIREAT key moment than than",
	"PERSIST key", "TTL key", "PTTL key", "KEYS pattern", "SCAN 0 MATCH pattern COUNT 1000", "SCAN 0 COUNT", "SCAN x", "SCAN 0 COUNT 0",
	"SELECT db", "PING", "PING value", "ECHO value", "GET", "SET key", "INCR key key", "CLIENT SETNAME value", "CLIENT GETNAME", "FLUSHDB if",
}

// existsAll comes before DBSIZE, which counts a key that has expired until something looks at it.
var existsAll = append([]string{"EXISTS"}, choices["key"]...)

func randomCommand(random *rand.Rand) []string {
	if random.IntN(300) == 0 {
		return []string{[]string{"FLUSHDB", "FLUSHALL"}[random.IntN(2)]}
	}
	words := strings.Fields(forms[random.IntN(len(forms))])
	for i, word := range words {
		if among := choices[word]; among != nil {
			words[i] = among[random.IntN(len(among))]
		}
	}
	return words
}

// essence leaves out what two right replies may differ in.
func essence(command []string, reply string) string {
	switch name := command[0]; {
	case strings.HasSuffix(name, "TTL") && !strings.HasPrefix(reply, ":-"):
		return fmt.Sprint(len(reply), " digits")
	case name == "KEYS" || name == "SCAN":
		return strings.Join(slices.Sorted(strings.SplitSeq(reply, " ")), " ")
	}
	return reply
}

func (r resp) speakRESP3() {
	r.t.Helper()
	equal(r.t, "HELLO 3 is answered with a map", r.do("HELLO", "3")[0], '%')
}

func TestTheDedupStoreAnswersAsRedisDoes(t *testing.T) {
	t.Parallel()
	const rounds, pipelined = 100, 100
	theirs, n := startRedis(t), start(t)
	ours := n.resp()
	random := rand.New(rand.NewPCG(1, 2))
	for round := range rounds {
		if round == rounds/2 {
			theirs.speakRESP3()
			ours.speakRESP3()
		}
		var commands [][]string
		for range pipelined {
			commands = append(commands, randomCommand(random))
		}
		commands = append(commands, existsAll, []string{"DBSIZE"})
		for _, command := range commands {
			theirs.send(command...)
			ours.send(command...)
		}
		for _, command := range commands {
			equal(t, fmt.Sprintf("round %d, %q", round, command), essence(command, ours.reply()), essence(command, theirs.reply()))
		}
	}
	n.restart(2)
	ours = n.resp()
	ours.speakRESP3()
	for _, db := range choices["db"] {
		for _, key := range choices["key"] {
			for _, command := range [][]string{{"SELECT", db}, {"GET", key}, {"TTL", key}, existsAll, {"DBSIZE"}} {
				equal(t, fmt.Sprintf("after a restart, %q", command), essence(command, ours.do(command...)), essence(command, theirs.do(command...)))
			}
		}
	}
}

func output(t *testing.T, input, name string, args ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	process := exec.CommandContext(ctx, name, args...)
	process.Stdin = strings.NewReader(input)
	text, err := process.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", name, err, text)
	}
	return strings.Join(strings.Fields(string(text)), " ")
}

func TestRedisToolsWorkWithTheDedupStore(t *testing.T) {
	cli, benchmark := program(t, "redis-cli", "redis-tools"), program(t, "redis-benchmark", "redis-tools")
	host, port, _ := net.SplitHostPort(start(t).serveDedup())
	run := func(input string, args ...string) string {
		return output(t, input, cli, append([]string{"-h", host, "-p", port, "--no-auth-warning", "-n", "4"}, args...)...)
	}
	equal(t, "a script", run("MSETNX a 1 b 2\nINCR a\nMGET a b\nROLE\n", "--user", "guest", "--pass", "guest"), "1 2 2 2 master 0")
	equal(t, "RESP3", run("", "-3", "-a", "guest:guest", "INFO", "replication"), "# Replication role:master connected_slaves:0")
	equal(t, "--scan", run("", "-a", "guest:guest", "--scan", "--pattern", "b*"), "b")
	equal(t, "--pipe", strings.HasSuffix(run("SET c 3\r\nDEL a\r\n", "-a", "guest:guest", "--pipe"), "errors: 0, replies: 2"), true)

	report := output(t, "", benchmark, "-h", host, "-p", port, "--user", "guest", "-a", "guest", "-c", "10", "-n", "100", "-t", "ping,set,get,incr,mset", "--csv")
	if strings.Contains(report, "WARN") || !strings.Contains(report, `"MSET (10 keys)"`) {
		t.Errorf("redis-benchmark said: %s", report)
	}
	equal(t, "its count", run("", "-a", "guest:guest", "-n", "0", "GET", "counter:__rand_int__"), "100")
}

// rubyScript makes the calls of Beetle's deduplication store, with the settings that Beetle has.
const rubyScript = `
require "redis"
redis = Redis.new(host: ARGV[0], port: ARGV[1].to_i, db: 4, password: "guest:guest", id: "beetle")
key = ->(suffix) { "msgid:q:1:#{suffix}" }
first = -> { redis.msetnx(key["status"], "incomplete", key["expires"], 4000000000, key["timeout"], 1) }
p [first.call, first.call, redis.setnx(key["mutex"], 1), redis.setnx(key["mutex"], 1), redis.incr(key["attempts"])]
p [redis.mset(key["status"], "completed", key["timeout"], 0), redis.mget(key["status"], key["delay"]), redis.get(key["timeout"])]
p [redis.expire(key["status"], 300), redis.set(key["status"], "completed", ex: 300, nx: true), redis.exists?(key["mutex"])]
p [redis.pipelined { |pipe| 2.times { pipe.incr(key["ack_count"]) } }, redis.scan_each(match: "msgid:*", count: 2).count]
p [redis.del(key["mutex"], key["delay"]), redis.info["role"], redis.ping, redis.flushdb, redis.dbsize]
begin
  redis.lpush("list", 1)
rescue Redis::CommandError => error
  p error.message[/unknown command '\w+'/]
end
p redis.quit
`

func TestRubyRedisWorksWithTheDedupStore(t *testing.T) {
	t.Parallel()
	ruby := program(t, "ruby", "ruby-redis")
	if exec.CommandContext(t.Context(), ruby, "-e", `require "redis"`).Run() != nil {
		t.Skip("the redis gem is not installed: it is in Debian's ruby-redis")
	}
	host, port, _ := net.SplitHostPort(start(t).serveDedup())
	equal(t, "the replies", output(t, rubyScript, ruby, "-", host, port),
		`[true, false, true, false, 1] ["OK", ["completed", nil], "0"] [true, false, true] [[1, 2], 6] [1, "master", "PONG", "OK", 0] "unknown command 'lpush'" "OK"`)
}

func TestGoRedisWorksWithTheDedupStore(t *testing.T) {
	address, ctx := start(t).serveDedup(), t.Context()
	for db, options := range []redis.Options{{Username: "guest", Password: "guest"}, {Password: "guest:guest", ClientName: "named"}, {Password: "guest:guest", Protocol: 2}} {
		options.Addr, options.DB, options.ReadTimeout, options.DialTimeout = address, db, patience, patience
		c := redis.NewClient(&options)
		equal(t, "MSETNX", must(c.MSetNX(ctx, "a", 1, "b", 2).Result()), true)
		equal(t, "SET NX", must(c.SetNX(ctx, "a", 1, time.Hour).Result()), false)
		equal(t, "MGET", fmt.Sprint(must(c.MGet(ctx, "a", "c").Result())), "[1 <nil>]")
		equal(t, "the role", must(c.InfoMap(ctx).Result())["Replication"]["role"], "master")
		_, err := c.TxPipelined(ctx, func(tx redis.Pipeliner) error { return tx.Incr(ctx, "a").Err() })
		wantError(t, err, "no transactions")
		check(c.Close())

		c = redis.NewClient(&options)
		equal(t, "after the transaction", must(c.Get(ctx, "a").Result()), "1")
		check(c.Close())
	}
}
