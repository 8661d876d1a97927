package test

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/internal/lab"
)

// patience bounds every wait. It is far above any target, which only benchmarks judge.
const patience = 90 * time.Second

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// nextFrom waits for a value. That of a closed channel is zero.
func nextFrom[T any](t testing.TB, values <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-values:
	case <-time.After(patience):
		t.Fatalf("waited %s for %s", patience, what)
	}
	return value
}

func startAll(nodes ...*lab.Node) {
	for _, node := range nodes {
		node.Start()
	}
}

func wipeEtcd(t *testing.T, nodes ...*lab.Node) {
	lab.KillAll(nodes...)
	for _, node := range nodes {
		must(t, os.RemoveAll(filepath.Join(node.DataDir, "etcd")))
	}
	startAll(nodes...)
}

func subnetAddress(third, fourth byte) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 77, third, fourth}), lab.VIP4.Bits())
}
