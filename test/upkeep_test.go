package test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// dialMember reaches a node's embedded etcd, with that member's own certificate.
func dialMember(t *testing.T, c *lab.Cluster, node *lab.Node) *clientv3.Client {
	dir := filepath.Join(node.DataDir, "etcd")
	own, err := tls.LoadX509KeyPair(filepath.Join(dir, "certificate.pem"), filepath.Join(dir, "key.pem"))
	must(t, err)
	authority, err := os.ReadFile(filepath.Join(dir, "authority.pem"))
	must(t, err)
	security := &tls.Config{Certificates: []tls.Certificate{own}, RootCAs: x509.NewCertPool()}
	security.RootCAs.AppendCertsFromPEM(authority)
	return dialEtcd(t, c.Client, netip.AddrPortFrom(node.IPv4, 25679), security)
}

func TestFullEtcdIsCompactedAndDefragmented(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithPlainDisks())
	active, leader := waitSettled(c)
	live := startTraffic(t, c, ledger.Options{Rate: 500})
	member, ctx := dialMember(t, c, leader), bounded(t)
	first, err := member.Put(ctx, "litter", "")
	must(t, err)
	for i := 0; err == nil; i++ { // keys of their own, or compaction might keep up
		_, err = member.Put(ctx, fmt.Sprint("litter/", i), strings.Repeat("x", 512<<10))
	}
	if !errors.Is(err, rpctypes.ErrNoSpace) {
		t.Fatal(err)
	}
	_, err = member.Delete(ctx, "litter/", clientv3.WithPrefix())
	must(t, err)

	c.WaitFor("etcd to take writes again", func() bool {
		_, err := member.Put(ctx, "litter", "")
		return err == nil
	})
	if _, err := member.Get(ctx, "litter", clientv3.WithRev(first.Header.Revision)); !errors.Is(err, rpctypes.ErrCompacted) {
		t.Errorf("reading an old revision ended with %v", err)
	}
	for _, node := range c.Nodes {
		files, _ := filepath.Glob(filepath.Join(node.DataDir, "etcd", "data-*", "member", "snap", "db"))
		c.WaitFor("the file of "+node.Name+" to shrink", func() bool {
			info, err := os.Stat(files[0])
			return err == nil && info.Size() < 20<<20
		})
	}
	live.flows()
	live.settleUndisturbed()
	ctl(t, active, "failover")
}
