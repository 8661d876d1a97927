package test

import (
	"context"
	"testing"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// gentleRate keeps several runs at once from starving the nodes.
const gentleRate = 1000

// traffic is a publisher and a consumer on the lab's client host.
type traffic struct {
	*ledger.Run
	t testing.TB
}

// startTraffic goes through the IPv4 VIP, unless the options say otherwise, and
// returns once messages flow.
func startTraffic(t testing.TB, c *lab.Cluster, options ledger.Options) traffic {
	t.Helper()
	options.Dial = c.Client.DialContext
	if options.URLs == nil {
		options.URLs = []string{urlOf(lab.VIP4.Addr())}
	}
	if options.Rate == 0 {
		options.Rate = 2000
	}
	run, err := ledger.Start(bounded(t), options)
	must(t, err)
	t.Cleanup(func() { _ = run.Close(context.Background()) })
	started := traffic{Run: run, t: t}
	started.flows()
	return started
}

// The backlog has no consumer until the end, so its messages must come from the disks.
func startBothKindsOfTraffic(t *testing.T, c *lab.Cluster) (live, backlog traffic) {
	return startTraffic(t, c, ledger.Options{}),
		startTraffic(t, c, ledger.Options{HoldConsumer: true, Rate: 500, URLs: []string{urlOf(lab.VIP6.Addr())}})
}

// flows waits for a few hundred more messages.
func (tr traffic) flows() {
	tr.t.Helper()
	must(tr.t, tr.Await(bounded(tr.t), 300))
}

// settle fails the test unless every confirmed message has arrived, intact and in order.
func (tr traffic) settle() ledger.Report {
	tr.t.Helper()
	report, err := tr.Finish(bounded(tr.t))
	must(tr.t, err)
	must(tr.t, report.Err())
	return report
}

// settleUndisturbed also demands that no client lost its connection or got a nack. A
// message that was queued twice would then show as a repeat that is not marked.
func (tr traffic) settleUndisturbed() ledger.Report {
	tr.t.Helper()
	report := tr.settle()
	if report.Reconnects > 0 || report.Nacks > 0 {
		tr.t.Errorf("the clients were disturbed: %+v", report)
	}
	return report
}

// settleConnected is that for clients who were kept waiting, and logs for how long.
func (tr traffic) settleConnected() {
	tr.t.Helper()
	tr.t.Logf("the longest wait for a confirm was %s", tr.settleUndisturbed().LongestGap)
}
