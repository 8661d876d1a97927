package doctor

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
)

// wantOnly demands one finding besides those that passed, or none if want is empty.
func wantOnly(t *testing.T, findings Findings, want ...string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		if f.Verdict != control.Passed {
			got = append(got, fmt.Sprintf("%s %s: %s; on %s: %s", f.Verdict, f.Check, f.Text, f.On, f.Next))
		}
	}
	if len(got) != min(len(want), 1) {
		t.Fatalf("got %q, want %q", got, want)
	}
	for _, phrase := range want {
		if !strings.Contains(got[0], phrase) {
			t.Errorf("%q is not in %q", phrase, got[0])
		}
	}
}

type cluster struct {
	status control.Status
	n1, n2 Examination
}

func healthy() *cluster {
	now, address := time.Now(), netip.MustParseAddr("10.77.0.100")
	examined := func(node string, seen Sighting) Examination {
		seen.Address, seen.Link, seen.MACs, seen.Asked = address, "eth0", []string{"mac of " + node}, true
		// The question took five seconds to arrive, which is not the clock's fault.
		return Examination{Node: node, Version: "v1", Asked: now.Add(-5 * time.Second), Began: now, Ended: now, Answered: now, VIPs: []Sighting{seen}}
	}
	return &cluster{
		status: control.Status{Node: "n1", Active: "n1", Quorum: true, InSyncKnown: true, Nodes: []control.NodeStatus{
			{Name: "n1", Role: control.RoleActive, InSync: true}, {Name: "n2", Role: control.RolePassive, InSync: true},
		}},
		n1: examined("n1", Sighting{Held: true}), n2: examined("n2", Sighting{Others: []string{"mac of n1"}}),
	}
}

func (c *cluster) shift(by time.Duration) {
	c.n2.Began, c.n2.Ended = c.n2.Began.Add(by), c.n2.Ended.Add(by)
}

func TestJudge(t *testing.T) {
	warn := func(text string) func(*cluster) { return func(c *cluster) { c.status.Warnings = []string{text} } }
	for name, story := range map[string]struct {
		spoil func(*cluster)
		want  []string
	}{
		"healthy":        {func(*cluster) {}, nil},
		"versions":       {func(c *cluster) { c.n2.Version = "v2" }, []string{"warning versions", "v1 on n1; v2 on n2"}},
		"a fast clock":   {func(c *cluster) { c.shift(3 * time.Second) }, []string{"warning clocks", "n2 is 3s ahead of that of n1", "on n2: timedatectl"}},
		"a slow clock":   {func(c *cluster) { c.shift(-time.Minute) }, []string{"n2 is 55s behind"}},
		"no quorum":      {func(c *cluster) { c.status.Quorum = false }, []string{"failure cluster", "no quorum"}},
		"maintenance":    {func(c *cluster) { c.status.Maintenance = true }, []string{"warning cluster", "agentctl maintenance off"}},
		"behind":         {func(c *cluster) { c.status.Nodes[1].InSync = false }, []string{"n2 is not in sync"}},
		"advice":         {warn("x; run agentctl reset on n2"), []string{"on n2: agentctl reset"}},
		"a node's name":  {warn("x: run agentctl unstandby n2."), []string{"on n1: agentctl unstandby n2"}},
		"no advice":      {warn("x"), []string{"agentctl status --watch"}},
		"two holders":    {func(c *cluster) { c.n2.VIPs[0].Held, c.n1.VIPs[0].Others = true, []string{"mac of n2"} }, []string{"failure vip", "two holders"}},
		"a stranger":     {func(c *cluster) { c.n1.VIPs[0].Others = []string{"odd"} }, []string{"another machine answers for 10.77.0.100 (odd)", "arping"}},
		"another switch": {func(c *cluster) { c.n2.VIPs[0].Others = nil }, []string{"n2 gets no answer"}},
		"no holder":      {func(c *cluster) { c.n1.VIPs[0].Held, c.n2.VIPs[0].Others = false, nil }, []string{"does not hold"}},
		"an active that is not checked is no stranger": {func(c *cluster) { c.n1.Trouble = errors.New("busy") }, []string{"n1 could not be checked: busy"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := healthy()
			story.spoil(c)
			wantOnly(t, Judge(c.status, []Examination{c.n1, c.n2}).Findings, story.want...)
		})
	}
}

func TestJudgeSyncs(t *testing.T) {
	const ms = time.Millisecond
	cfg := &config.Config{Node: "n1", Timeouts: config.Timeouts{Stall: 2 * time.Second}}
	wantOnly(t, judgeSyncs(cfg, []time.Duration{ms, 300 * ms, ms}))
	wantOnly(t, judgeSyncs(cfg, []time.Duration{40 * ms, ms, 50 * ms}), "warning disk", "takes 40ms")
	wantOnly(t, judgeSyncs(cfg, []time.Duration{ms, 2100 * ms}), "failure disk", "took 2.1s")
}

func TestJudgeEndpoints(t *testing.T) {
	cfg := &config.Config{Node: "n1", Etcd: config.Etcd{Endpoints: []string{"https://a:1"}, User: "it's", Password: "p"}}
	good, dead := Endpoint{URL: "https://a:1", EtcdID: 1}, Endpoint{URL: "https://b:1", Trouble: "no"}
	wantOnly(t, JudgeEndpoints(cfg, []Endpoint{good}))
	wantOnly(t, JudgeEndpoints(cfg, []Endpoint{good, dead}), "warning etcd", `etcdctl --endpoints=https://b:1 '--user=it'\''s' endpoint health`)
	wantOnly(t, JudgeEndpoints(cfg, []Endpoint{dead}), "failure etcd")
	wantOnly(t, JudgeEndpoints(cfg, []Endpoint{good, {EtcdID: 2}}), "different etcd clusters")
	wantOnly(t, JudgeEndpoints(cfg, []Endpoint{{Write: time.Second}}), "took 1s")
	cfg.Etcd.Endpoints[0] = "http://a:1"
	wantOnly(t, JudgeEndpoints(cfg, []Endpoint{good}), "in the clear")
}
