package beetle_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gomodule/redigo/redis"
)

// store is a Redis or Warren's, and a test's own connection to its database 4.
type store struct {
	redis.Conn
	url   string
	start startStore
}

type startStore func(t *testing.T) net.Addr

// withEachStore runs a test on a site with a real Redis, and on one with Warren's store.
func withEachStore(t *testing.T, brokers int, test func(*testing.T, *site)) {
	t.Parallel()
	for name, start := range map[string]startStore{"redis": startRedis, "warren": startWarrensStore} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, brokers)
			s.store = s.addStore("store", start)
			test(t, s)
		})
	}
}

func (s *site) addStore(host string, start startStore) *store {
	s.hosts.Store(host, start(s.t))
	st := &store{url: "redis://guest:guest@" + host, start: start}
	eventually(s.t, "the store answers", func() bool {
		var err error
		st.Conn, err = redis.DialURL(st.url+"/4", redis.DialContextFunc(s.dial))
		return err == nil
	})
	s.t.Cleanup(func() { _ = st.Close() })
	return st
}

func startWarrensStore(t *testing.T) net.Addr {
	n := startNode(t)
	return must(net.ResolveTCPAddr("tcp", n.listen(n.service.ServeDedup)))
}

func startRedis(t *testing.T) net.Addr {
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Skip("this test needs redis-server, from the package of that name")
	}
	dir := must(os.MkdirTemp("", "redis")) //nolint:usetesting // t.TempDir can be too long for a Unix socket's path
	t.Cleanup(func() { check(os.RemoveAll(dir)) })
	socket := filepath.Join(dir, "socket")
	server := exec.Command("redis-server", "--port", "0", "--unixsocket", socket, "--dir", dir, "--save", "",
		"--user", "guest", "on", ">guest", "~*", "+@all")
	check(server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	return &net.UnixAddr{Net: "unix", Name: socket}
}

var suffixes = []string{"status", "ack_count", "timeout", "delay", "attempts", "exceptions", "mutex", "expires"}

func key(id, suffix string) string { return "msgid:" + queue + ":" + id + ":" + suffix }

// record returns a message's keys, by their suffixes.
func (s *store) record(id string) map[string]string {
	var keys []any
	for _, suffix := range suffixes {
		keys = append(keys, key(id, suffix))
	}
	record := make(map[string]string)
	for i, value := range must(redis.Strings(s.Do("MGET", keys...))) {
		if value != "" {
			record[suffixes[i]] = value
		}
	}
	return record
}

type fields = map[string]any

func (s *store) set(id string, values fields) {
	var args []any
	for suffix, value := range values {
		args = append(args, key(id, suffix), value)
	}
	must(s.Do("MSET", args...))
}

// age makes a record look as it will once every time in it has passed.
func (s *store) age(id string) {
	if record := s.record(id); record["status"] == "incomplete" {
		must(s.Do("DEL", key(id, "mutex")))
		s.set(id, fields{"timeout": 1, "delay": 1})
	}
}

func (s *store) secondsLeft(id, suffix string) int {
	return must(redis.Int(s.Do("TTL", key(id, suffix))))
}
