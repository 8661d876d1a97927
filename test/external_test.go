package test

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

const etcdIsAway = "cannot use the external etcd"

// shortLease is less than a default etcd grants.
var shortLease = lab.WithConfig(func(_ *lab.Node, c lab.Config) { c.Set("timeouts.lease", "1s") })

// outlastsLease keeps messages flowing for as long as an unconfirmed active could last, twice over.
func (tr traffic) outlastsLease() {
	tr.t.Helper()
	for began := time.Now(); time.Since(began) < 2*time.Second; {
		tr.flows()
	}
}

func (tr traffic) settleUndisturbed() {
	tr.t.Helper()
	if report := tr.settle(); report.Reconnects > 0 || report.Nacks > 0 {
		tr.t.Errorf("clients were disturbed: %+v", report)
	}
}

func TestTwoClustersShareAnExternalEtcdAndOnePrefix(t *testing.T) {
	etcd, gentle := newEtcdServer(t), ledger.Options{Rate: 1000}
	trio := lab.New(t, etcd.option(), lab.WithPlainDisks(), lab.WithoutStarting())
	pair := lab.New(t, etcd.option(), lab.WithPlainDisks(), lab.WithNodes(2), shortLease)
	etcd.serve(trio, pair)
	startAll(trio.Nodes...)
	active, half := trio.WaitHealthy(), pair.WaitHealthy()
	for _, port := range []uint16{25679, 25680} {
		if _, err := trio.Client.DialContext(bounded(t), "tcp", netip.AddrPortFrom(active.IPv4, port).String()); err == nil {
			t.Errorf("port %d is open", port)
		}
	}
	if _, err := os.Stat(filepath.Join(active.DataDir, "etcd")); err == nil {
		t.Error("an embedded etcd has run")
	}

	t.Log("an outage disturbs neither a cluster whose passive restarts, nor half of a pair")
	ofTrio, ofPair := startTraffic(t, trio, gentle), startTraffic(t, pair, gentle)
	otherHalf := pair.Others(half)[0]
	otherHalf.Kill()
	pair.WaitFor("the pair to go on with one copy", func() bool { return !rowOf(half, otherHalf).InSync })
	if status := statusOf(t, half); !status.Quorum || !status.ExternalEtcd.Answers {
		t.Errorf("half of a pair with its etcd shows %+v", status)
	}
	etcd.kill()
	restore := etcd.snapshot()
	passive := trio.Others(active)[0]
	passive.Kill()
	passive.Start()
	ofPair.outlastsLease()
	ofTrio.flows()
	if status := waitWarning(trio, active, "n1, n2 and n3 "+etcdIsAway); status.ExternalEtcd.Answers {
		t.Error("status says that etcd answers")
	}
	etcd.start()
	otherHalf.Start()
	for _, c := range []*lab.Cluster{trio, pair} {
		node := c.WaitHealthy()
		c.WaitFor("etcd to answer again", func() bool { return !warns(node, etcdIsAway) })
	}
	ofTrio.settleUndisturbed()
	ofPair.settleUndisturbed()

	t.Log("both fail over, though the tokens were lost")
	ofTrio, ofPair = startTraffic(t, trio, gentle), startTraffic(t, pair, gentle)
	for c, old := range map[*lab.Cluster]*lab.Node{trio: active, pair: half} {
		old.Kill()
		c.WaitActive(old)
		old.Start()
	}
	epoch := statusOf(t, trio.WaitHealthy()).Epoch
	pair.WaitHealthy()

	t.Log("each puts its record back after etcd has gone back to a snapshot")
	etcd.kill()
	restore()
	etcd.start()
	trio.WaitFor("the keys of new charters, and no others", func() bool {
		keys := slices.DeleteFunc(etcd.keys(), func(key string) bool { return !strings.HasSuffix(key, "/home/record") })
		return len(keys) == 2 && strings.Contains(keys[0], "-1-1/") && strings.Contains(keys[1], "-1-1/")
	})
	if now := statusOf(t, trio.WaitHealthy()).Epoch; now <= epoch {
		t.Errorf("the epoch went from %d to %d", epoch, now)
	}
	ofTrio.flows()
	ofTrio.settle()

	t.Log("a node is refused another place for the record")
	lab.KillAll(trio.Nodes...)
	passive.Configure(func(c lab.Config) { c.Set("etcd.prefix", "/elsewhere") })
	wantRefusal(t, passive, "etcd.prefix", `founded with "/brokers/"`)
	passive.Configure(func(c lab.Config) { delete(c, "etcd") })
	wantRefusal(t, passive, "cannot change to the embedded one", "agentctl backup")

	reviveHalfAPair(t, etcd, pair)
	ofPair.flows()
	ofPair.settle()
}

func reviveHalfAPair(t *testing.T, etcd *etcdServer, pair *lab.Cluster) {
	t.Log("a pair outlives a silent active, and then an etcd that is emptied")
	lost := pair.WaitHealthy()
	lost.PowerOff()
	survivor := pair.WaitActive(lost)
	etcd.kill()
	survivor.Kill()
	survivor.Start()
	waitWarning(pair, survivor, etcdIsAway)
	wantCtlRefusal(t, survivor, "the external etcd does not answer", "failover", "--force", "--yes")
	must(t, os.RemoveAll(etcd.dataDir))
	etcd.start()
	etcd.makeUser()
	waitWarning(pair, survivor, "waiting for "+lost.Name+" to compare records")
	_, err := survivor.Ctl("failover", "--force", "--yes")
	must(t, err)

	t.Log("the old active learns of the revival from etcd alone")
	lost.Isolate()
	lost.Start()
	pair.WaitFor("it to halt", func() bool { return rowOf(lost, lost).Role == control.RoleHalted })
	if !warns(lost, "the cluster was revived on "+survivor.Name) || lost.HoldsVIP() {
		t.Errorf("%s shows %+v", lost.Name, statusOf(t, lost))
	}
}
