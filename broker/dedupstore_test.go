package broker_test

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

func (n *node) dedup() admin.DedupReading { return *n.broker.Readings(false).Dedup }

// fill sets the keys from 0 to count-1 to their own numbers.
func (r resp) fill(count int) {
	r.t.Helper()
	for words, i := []string{"MSET"}, 0; i < count; i++ {
		if words = append(words, strconv.Itoa(i), strconv.Itoa(i)); len(words) > 2000 || i == count-1 {
			equal(r.t, "MSET", r.do(words...), "+OK")
			words = words[:1]
		}
	}
}

// stock leaves keys that were written, rewritten and deleted, and wantStock finds just those.
func (r resp) stock() {
	r.t.Helper()
	r.fill(1000)
	r.want("INCR 7", ":8")
	r.want("DEL 8 9", ":2")
	r.want("SET 10 x EXAT 4000000000", "+OK")
}

func (r resp) wantStock() {
	r.t.Helper()
	r.want("DBSIZE", ":998")
	r.want("MGET 0 7 8 10 999", "*5 $1 0 $1 8 $-1 $1 x $3 999")
	r.want("EXPIREAT 10 4000000001 LT", ":0")
}

func TestDedupKeysSurviveWhateverMessagesDo(t *testing.T) {
	n := startCramped(t)
	r := n.resp()
	r.stock()
	n.trimAll()
	r.wantStock()
	n.restart(2)
	n.resp().wantStock()

	n.resp().stock()
	n.service.Close("restart") // on the store whose keys the last service had
	n.activate()
	n.resp().wantStock()
	n.stopWithCheckpoint()
	n.restart(3)
	n.resp().wantStock()

	file, summary := n.backUp()
	equal(t, "the backup's queues, messages and missing ones", fmt.Sprint(summary.Queues, summary.Messages, summary.MissingMessages), "1 0 0")
	equal(t, "the queues that are listed", len(must(n.service.Admin().Queues(t.Context(), ""))), 1)
	other := start(t)
	r = other.resp()
	r.want("SET in the-way", "+OK")
	_, err := other.service.Restore(t.Context(), bytes.NewReader(file))
	wantError(t, err, "keys in the deduplication store")
	r.want("FLUSHALL", "+OK")
	other.restore(file)
	other.resp().wantStock()
	other.resp().stock()
	other.restart(2)
	other.resp().wantStock()
}

func TestDedupKeysSurviveFailoversInBothModes(t *testing.T) {
	c := startCluster(t, 3, traits{cramped: true})
	c.leader().resp().stock()
	for i, mode := range []admin.Mode{admin.ActiveActive, admin.ActiveActive, admin.ActivePassive} {
		old := c.leader()
		r := old.resp()
		r.want("SELECT 4", "+OK")
		r.want("INCR count", fmt.Sprint(":", 2*i+1))
		c.setMode(mode)
		r.want("INCR count", fmt.Sprint(":", 2*i+2))
		c.fail(old)
		c.leader().resp().wantStock()
		old.revive()
	}
}

func TestTheDedupStoreAnswersNothingThatIsNotCommitted(t *testing.T) {
	p := startPair(t)
	n := p.active
	clients := [...]resp{n.resp(), n.resp(), n.resp(), n.resp()}
	clients[0].want("SET k old", "+OK")
	p.cut()
	// The first read has no write to wait for.
	for i, command := range []string{"GET k", "SET k new", "GET k", "SETNX k other"} {
		before := n.dedup().Commands
		clients[i].send(strings.Fields(command)...)
		eventually(t, "it has come", func() bool { return n.dedup().Commands > before })
	}
	p.stopFollowing()
	p.passive.lead(2)
	p.passive.resp().want("SET k newest GET", "$3 old")
	n.crash()
	for _, r := range clients {
		equal(t, "the old active's reply", r.reply(), hungUp)
	}
}

func TestADrainAnswersTheDedupWritesThatItKeeps(t *testing.T) {
	p := startPair(t)
	n := p.active
	r := n.resp()
	p.cut()
	r.send("INCR", "k")
	eventually(t, "it has run", func() bool { return n.dedup().Keys == 1 })
	link(n, p.passive)
	check(n.service.Drain(t.Context()))
	equal(t, "the reply", r.reply(), ":1")

	before := n.dedup().Commands
	r.send("INCR", "k")
	eventually(t, "a later one has come", func() bool { return n.dedup().Commands > before })
	p.failOver().resp().want("GET k", "$1 1")
	equal(t, "its reply", r.reply(), hungUp)
}

func TestOneOfManyRacingClientsWinsEachDedupKey(t *testing.T) {
	const keys = 50
	n := start(t)
	var clients sync.WaitGroup
	for range 8 {
		r := n.resp()
		clients.Go(func() {
			for i := range keys {
				if r.do("MSETNX", fmt.Sprint("a", i), "1", fmt.Sprint("b", i), "1") == ":1" {
					r.do("INCR", "wins")
				}
			}
		})
	}
	clients.Wait()
	n.resp().want("INCRBY wins 0", fmt.Sprint(":", keys))
}

func TestAScanMissesNoKeyThatStays(t *testing.T) {
	const count = 300
	r := start(t).resp()
	r.fill(count)
	met := map[string]bool{}
	for cursor, i := "0", 0; i == 0 || cursor != "0"; i++ {
		words := strings.Fields(r.do("SCAN", cursor))
		cursor = words[2]
		for _, word := range words[4:] {
			met[word] = true
		}
		r.do("DEL", strconv.Itoa(2*i+1))
		r.do("INCR", strconv.Itoa(count-2-2*i))
	}
	for i := 0; i < count; i += 2 {
		equal(t, fmt.Sprint(i, " is met"), met[strconv.Itoa(i)], true)
	}
}

func TestAFlushOfScatteredKeysIsWhole(t *testing.T) {
	t.Parallel()
	const count = 17_000 // more removals than one entry takes
	n := start(t)
	r := n.resp()
	for i := range count {
		if r.send("MSET", "rewritten", "", strconv.Itoa(i), ""); i%100 == 99 {
			for range 100 {
				equal(t, "MSET", r.reply(), "+OK")
			}
		}
	}
	r.want("FLUSHDB", "+OK")
	r.want("SET later 1", "+OK")
	n.restart(2)
	n.resp().want("KEYS *", "*1 $5 later")
}

func TestExpiredDedupKeysAreCollectedUnasked(t *testing.T) {
	t.Parallel()
	n := start(t)
	r := n.resp()
	r.want("SELECT 4", "+OK")
	r.want("MSET msgid:q:old:status incomplete msgid:q:old:expires 1 msgid:q:new:status incomplete msgid:q:new:expires 4000000000", "+OK")
	r.want("SET brief 1 PX 50", "+OK")
	eventually(t, "they have gone", func() bool { return n.dedup().Keys == 2 })
	r.want("EXISTS msgid:q:new:status msgid:q:new:expires", ":2")
	n.restart(2)
	n.resp()
	equal(t, "keys after a restart", n.dedup().Keys, 2)
}

func TestDamagedDedupKeys(t *testing.T) {
	t.Parallel()
	damage := func(n *node) {
		r := n.resp()
		for _, command := range []string{"SET before 1", "SET hit precious", "SET after 1", "SET after 2", "SET after 3"} {
			r.want(command, "+OK")
		}
		n.stopWithCheckpoint()
		n.spoil([]byte("precious"))
		n.restart(2)
	}
	t.Run("wait for a good copy", func(t *testing.T) {
		p := startPairWith(t, traits{cramped: true, copies: 2})
		damage(p.active)
		r := p.active.resp()
		r.wantError("LOADING", "SETNX", "hit", "again")
		link(p.active, p.passive)
		eventually(t, "it is mended", func() bool { return r.do("GET", "hit") == "$8 precious" })
	})
	t.Run("are forgotten if there is none", func(t *testing.T) {
		n := startCramped(t)
		damage(n)
		r := n.resp()
		eventually(t, "the rest are served", func() bool { return r.do("MGET", "before", "hit", "after") == "*3 $1 1 $-1 $1 3" })
		n.trimAll()
	})
}

func TestDedupLogins(t *testing.T) {
	n := startTuned(t, func(cfg *broker.Config) { cfg.DedupUsers = []string{"beetle", "default"} })
	ctx, operator := t.Context(), n.service.Admin()
	check(operator.PutUser(ctx, admin.User{Name: "beetle", Password: admin.HashPassword("a:b")}))
	check(operator.PutUser(ctx, admin.User{Name: "default", Password: admin.HashPassword("plain")}))
	r := n.stranger()
	for _, command := range []string{"GET k", "FLUSHALL", "INFO", "HELLO 3", "CONFIG GET *"} {
		r.wantError("NOAUTH", strings.Fields(command)...)
	}
	for _, command := range []string{"AUTH beetle wrong", "AUTH nobody a:b", "AUTH a:b", "AUTH guest guest", "HELLO 3 AUTH beetle wrong"} {
		r.wantError("WRONGPASS", strings.Fields(command)...)
		r.wantError("NOAUTH", "GET", "k")
	}
	r.want("AUTH beetle a:b", "+OK")
	other := n.stranger()
	other.want("AUTH beetle:a:b", "+OK")
	other.want("AUTH plain", "+OK")

	check(operator.DeleteUser(ctx, "beetle"))
	equal(t, "the deleted user's connection", r.reply(), hungUp)
	other.want("PING", "+PONG")
}

func TestDedupClientsAreHeldToTheNodesLimits(t *testing.T) {
	n := startTuned(t, func(cfg *broker.Config) { cfg.MaxConnections = 1 })
	first, second := n.resp(), n.stranger()
	second.wantError("connection limit is 1", "AUTH", "guest", "guest")
	first.want("QUIT", "+OK")
	eventually(t, "there is room again", func() bool {
		r := n.stranger()
		defer r.Close()
		return r.do("AUTH", "guest", "guest") == "+OK"
	})

	idle := startTuned(t, func(cfg *broker.Config) { cfg.HandshakeTimeout = time.Millisecond }).stranger()
	equal(t, "one that does not log in", idle.reply(), hungUp)
}

func TestDedupRequestsThatAreRefused(t *testing.T) {
	n := startTuned(t, func(cfg *broker.Config) { cfg.DedupBytes = 1 << 20 })
	r, large := n.resp(), strings.Repeat("x", 64<<10)
	r.wantError("unknown command 'EVAL  +OK'", "EVAL\r\n+OK")
	r.wantError("a key may have 1024 bytes", "MSET", "a", "1", large[:1025], "1")
	r.wantError("a value may have 65536 bytes", "MSETNX", "a", "1", "b", large+"x")
	r.wantError("a pattern may have", "KEYS", large)
	r.want("DBSIZE", ":0")

	for i := range 15 {
		equal(t, "SET", r.do("SET", strconv.Itoa(i), large), "+OK")
	}
	r.wantError("OOM", "SET", "more", large)
	r.wantError("OOM", "MSETNX", "new", "message")
	r.want("MSETNX 0 begun", ":0")
	r.want("INCR attempts", ":1")
	r.wantError("ask for fewer keys", strings.Fields("MGET"+strings.Repeat(" 0", 17))...)
	n.service.SetAlarm("the disk is nearly full") // consumers, who can end that, need the store
	r.want("DEL 0 1", ":2")
	r.want("MSETNX new message", ":1")

	for request, phrase := range map[string]string{
		"*17\r\n":         "15 arguments before AUTH",
		"*1\r\n$4097\r\n": "4096 bytes before AUTH",
		fmt.Sprintf("*1\r\n$%d\r\n", math.MaxInt): "4096 bytes before AUTH",
		"*1\r\n$-1\r\n":                         "invalid bulk length",
		"*1\r\n:1\r\n":                          "expected '$'",
		"*1\r\n$1\r\nPING\r\n":                  "longer than its stated length",
		"*x\r\n":                                "invalid multibulk length",
		large[:5000]:                            "a line may have",
		"AUTH guest guest\r\n*4098\r\n":         "4096 arguments",
		"AUTH guest guest\r\n*1\r\n$262145\r\n": "262144 bytes",
	} {
		r := n.stranger()
		must(r.Write([]byte(request)))
		if strings.HasPrefix(request, "AUTH") {
			equal(t, "AUTH", r.reply(), "+OK")
		}
		if got := r.reply(); !strings.HasPrefix(got, "-ERR Protocol error") || !strings.Contains(got, phrase) || r.reply() != hungUp {
			t.Errorf("%.40q: got %q, want %q and then the end", request, got, phrase)
		}
	}
}

func TestAWebPageCannotPostCommandsToTheDedupStore(t *testing.T) {
	n := start(t)
	r := n.stranger()
	must(r.Write([]byte("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nAUTH guest guest\r\nSET k 1\r\n")))
	equal(t, "the reply", r.reply(), "-ERR this port speaks the Redis protocol, not HTTP")
	equal(t, "the next", r.reply(), hungUp)
	n.resp().want("DBSIZE", ":0")
}
