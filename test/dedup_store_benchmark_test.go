package test

import (
	"bytes"
	"encoding/csv"
	"net/netip"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

const (
	dedupRounds   = 3
	dedupRequests = "50000"
	// redis-benchmark puts a random number in place of __rand_int__.
	beetleKey = "msgid:orders:9c1185a5-c5e9-4c54-__rand_int__:"
)

// BenchmarkDedupStore runs redis-benchmark with 50 clients against a store of three nodes, and
// in turn against a lone Redis that syncs each write. All have their files on one file system.
func BenchmarkDedupStore(b *testing.B) {
	for _, program := range []string{"redis-server", "redis-benchmark"} {
		if _, err := exec.LookPath(program); err != nil {
			b.Skipf("%s is not installed: it comes with Debian's redis-server", program)
		}
	}
	c := lab.New(b, lab.WithPlainDisks(), withDedupStore)
	active, _ := waitSettled(c)
	ours, theirs := netip.AddrPortFrom(lab.VIP4.Addr(), dedupPort), startSyncingRedis(b, c, active)
	for _, command := range []string{
		"SET " + beetleKey + "status completed",
		"INCR " + beetleKey + "ack_count",
		"MSETNX " + beetleKey + "mutex 1 " + beetleKey + "expires 4000000000 " + beetleKey + "timeout 4000000000",
		"GET " + beetleKey + "status",
	} {
		words := strings.Fields(command)
		b.Run(words[0], func(b *testing.B) {
			var warren, redis []float64
			for range dedupRounds {
				warren, redis = append(warren, redisRate(b, c, ours, words)), append(redis, redisRate(b, c, theirs, words))
			}
			b.Logf("Warren %.0f, Redis %.0f", warren, redis)
			slices.Sort(warren)
			slices.Sort(redis)
			b.ReportMetric(warren[dedupRounds/2], "warren/s")
			b.ReportMetric(redis[dedupRounds/2], "redis/s")
			b.ReportMetric(warren[dedupRounds/2]/redis[dedupRounds/2], "ratio")
			b.ReportMetric(0, "ns/op")
			for _, server := range []netip.AddrPort{ours, theirs} {
				must(b, c.Client.Command("redis-cli", append(redisLogin(server), "-e", "FLUSHALL")...).Run())
			}
		})
	}
}

func redisLogin(server netip.AddrPort) []string {
	return []string{"-h", server.Addr().String(), "-p", strconv.Itoa(int(server.Port())), "--user", lab.User, "-a", lab.Password}
}

// startSyncingRedis runs it on a node's host, so that its clients cross the same bridge.
func startSyncingRedis(b *testing.B, c *lab.Cluster, on *lab.Node) netip.AddrPort {
	address := netip.AddrPortFrom(on.IPv4, dedupPort+1)
	server := on.Command("redis-server", "--bind", on.IPv4.String(), "--port", strconv.Itoa(dedupPort+1), "--dir", b.TempDir(),
		"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-percentage", "0",
		"--user", "default", "off", "--user", lab.User, "on", ">"+lab.Password, "~*", "+@all")
	must(b, server.Start())
	b.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	c.WaitFor("Redis to listen", func() bool {
		return c.Client.Command("redis-cli", append(redisLogin(address), "-e", "PING")...).Run() == nil
	})
	return address
}

// redisRate fails if any reply is an error.
func redisRate(b *testing.B, c *lab.Cluster, server netip.AddrPort, command []string) float64 {
	options := []string{"-c", "50", "-n", dedupRequests, "-r", "1000000000", "--csv"}
	output, err := c.Client.Command("redis-benchmark", slices.Concat(redisLogin(server), options, command)...).Output()
	must(b, err)
	rows, err := csv.NewReader(bytes.NewReader(output)).ReadAll()
	if err != nil || len(rows) != 2 || rows[0][1] != "rps" {
		b.Fatalf("redis-benchmark said: %s", output)
	}
	rate, err := strconv.ParseFloat(rows[1][1], 64)
	must(b, err)
	return rate
}
