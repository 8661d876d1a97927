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

func TestTwoClustersShareAnExternalEtcdAndOnePrefix(t *testing.T) {
	t.Parallel()
	etcd, gentle := newEtcdServer(t), ledger.Options{Rate: 1000}
	trio := lab.New(t, etcd.option(), lab.WithPlainDisks(), lab.WithoutStarting(), lab.WithConfig(func(n *lab.Node, c lab.Config) {
		if delete(c["nodes"].(lab.Config), "n3"); n.Name == "n3" { // which joins later
			c["nodes"] = lab.Config{"n3": n.IPv4.String()}
			delete(c, "vip")
		}
	}))
	pair := lab.New(t, etcd.option(), lab.WithPlainDisks(), lab.WithNodes(2), shortLease)
	etcd.serve(trio, pair)
	startAll(trio.Nodes...)
	trio.WaitActive(trio.Node("n3"))
	trio.WaitActive(trio.Others(trio.Node("n3"))...)
	_, err := trio.Node("n3").Ctl("join_cluster", trio.Node("n1").IPv4.String())
	must(t, err)
	active, half := trio.WaitHealthy(), pair.WaitHealthy()
	for _, port := range []uint16{25679, 25680} {
		if _, err := trio.Client.DialContext(bounded(t), "tcp", netip.AddrPortFrom(active.IPv4, port).String()); err == nil {
			t.Errorf("port %d is open", port)
		}
	}
	if _, err := os.Stat(filepath.Join(active.DataDir, "etcd")); err == nil {
		t.Error("an embedded etcd has run")
	}

	wantFindings(t, half, "ok etcd: n1 writes", "ok etcd: n2 writes", "warning etcd: 10.77.0.200:2378: connect: connection refused",
		"warning etcd: grants no lease under 2s", "warning etcd: keys of another Warren cluster")

	t.Log("an outage disturbs neither a cluster whose passive restarts, nor half of a pair")
	ofTrio, ofPair := startTraffic(t, trio, gentle), startTraffic(t, pair, gentle)
	otherHalf := pair.Others(half)[0]
	otherHalf.Kill()
	waitDropped(pair, half, otherHalf)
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
		waitNoWarning(c, c.WaitHealthy(), etcdIsAway)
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
	var records []string
	trio.WaitFor("the records of two new charters", func() bool {
		records = slices.DeleteFunc(etcd.keys(), func(key string) bool { return !strings.HasSuffix(key, "-1-1/home/record") })
		return len(records) == 2
	})
	for _, record := range records {
		if old := strings.Replace(record, "-1-1/", "-1-0/", 1); slices.Contains(etcd.keys(), old) {
			t.Errorf("%s is still there", old)
		}
	}
	if now := statusOf(t, trio.WaitHealthy()).Epoch; now <= epoch {
		t.Errorf("the epoch went from %d to %d", epoch, now)
	}
	ofTrio.flows()
	ofTrio.settle()

	t.Log("a wrong password is named, and kept out of a report")
	passive.Kill()
	passive.Configure(func(c lab.Config) { c.Set("etcd.password", "a-wrong-password") })
	passive.Start()
	waitWarning(trio, passive, etcdIsAway+" (user warren: etcdserver: authentication failed")
	files := wantReport(t, passive, []string{etcdPassword, "a-wrong-password"})
	if found := files["doctor.txt"]; !strings.Contains(found, passive.Name+" cannot use etcd at https://10.77.0.200:2379: user warren") {
		t.Errorf("doctor found:\n%s", found)
	}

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
	ctl(t, survivor, "failover", "--force", "--yes")

	t.Log("the old active learns of the revival from etcd alone")
	lost.Isolate()
	lost.Start()
	pair.WaitFor("it to halt", func() bool { return rowOf(lost, lost).Role == control.RoleHalted })
	if !warns(lost, "the cluster was revived on "+survivor.Name) || lost.HoldsVIP() {
		t.Errorf("%s shows %+v", lost.Name, statusOf(t, lost))
	}
}

func TestAStaleNodeLearnsFromEtcdAloneThatItWasRestored(t *testing.T) {
	t.Parallel()
	etcd := newEtcdServer(t)
	pair := lab.New(t, etcd.option(), lab.WithPlainDisks(), lab.WithNodes(2), lab.WithoutStarting())
	etcd.serve(pair)
	startAll(pair.Nodes...)
	stale, active := pair.Nodes[0], pair.Nodes[1] // the first by name draws up a new charter
	if pair.WaitHealthy() != active {
		ctl(t, stale, "failover")
		pair.WaitHealthy()
	}
	ctl(t, active, "maintenance", "on")
	etcd.kill()
	restore := etcd.snapshot()
	etcd.start()
	stale.Kill()
	live := startTraffic(t, pair, ledger.Options{Rate: 1000})

	etcd.kill()
	restore()
	etcd.start()
	pair.WaitFor("the active to mark etcd", func() bool { return etcd.holds("in doubt: etcd has gone back") })
	live.flows()
	active.Kill()
	stale.Start()
	waitWarning(pair, stale, "waiting for n2 to compare records, because etcd has gone back")

	active.Start()
	if now := pair.WaitHealthy(); now != active {
		t.Errorf("the service has moved to %s in maintenance", now.Name)
	}
	live.flows()
	live.settle()
}
