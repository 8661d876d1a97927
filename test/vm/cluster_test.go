//go:build vm

package vm

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

const cookie = "the cookie of a cluster that lasts for one test\n"

// settings have time-outs that an emulated machine can meet.
func (s *site) settings(node, dataDir, cookieFile string, edit func(lab.Config)) []byte {
	c := lab.Config{
		"node": node, "data_dir": dataDir, "cookie_file": cookieFile,
		"default_user": lab.User, "default_pass": lab.Password,
		"disk_free_limit": "64MiB",
		"witnesses":       []string{"n3"},
		"vip":             lab.Config{"addresses": []string{lab.VIP4.String()}},
		"timeouts": lab.Config{
			"heartbeat": "500ms", "silence": "7s", "stall": "20s", "lease": "20s", "handover": "30s",
			"etcd_heartbeat": "500ms", "etcd_election": "5s",
		},
	}
	for _, host := range s.lan.Hosts {
		c.Set("nodes."+host.Name, host.IPv4.String())
	}
	if edit != nil {
		edit(c)
	}
	text, err := toml.Marshal(c)
	must(s.t, err)
	return text
}

// configure writes the guest's cookie, and its settings as edit leaves them.
func (g *guest) configure(edit func(lab.Config)) {
	const cookieFile = "/etc/warren/cookie"
	g.write(cookieFile, cookie, 0o600)
	g.write("/etc/warren/warren.toml", string(g.site.settings(g.name, "/var/lib/warren", cookieFile, edit)), 0o600)
}

// startWitness runs n3 outside any guest, which spares the CPU. So edit, which may be nil, must name no device.
func (s *site) startWitness(edit func(lab.Config)) {
	host, stem := s.lan.Hosts[2], filepath.Join(s.dir, "witness")
	must(s.t, os.WriteFile(stem+".cookie", []byte(cookie), 0o600))
	must(s.t, os.WriteFile(stem+".toml", s.settings(host.Name, stem, stem+".cookie", edit), 0o600))
	s.start(host.Name, host.Command(lab.Binary(s.t, "warrend"), "--config", stem+".toml"))
}

// startWarrend does not wait for it.
func (g *guest) startWarrend() { g.run("warrend >/dev/console 2>&1 & echo $! >/run/warrend.pid") }

// signalWarrend takes a name such as STOP, and spares the daemon's children.
func (g *guest) signalWarrend(signal string) { g.run("kill -" + signal + " $(cat /run/warrend.pid)") }

// stopWarrend stops it cleanly, and waits until it has gone.
func (g *guest) stopWarrend() {
	g.signalWarrend("TERM")
	g.await("[ -e /proc/$(cat /run/warrend.pid)/exe ] || echo gone", "gone")
}

// status is empty if the daemon does not answer.
func (g *guest) status() (status control.Status) {
	if text, err := g.try("agentctl status --json"); err == nil {
		must(g.site.t, json.Unmarshal([]byte(text), &status))
	}
	return status
}

// waitActive waits until one of those guests has the floating address, and returns it.
func (s *site) waitActive(among ...*guest) *guest {
	s.t.Helper()
	var i int
	s.waitFor("an active", func() bool {
		i = slices.IndexFunc(among, func(g *guest) bool {
			_, err := g.try("ip address | grep -F " + lab.VIP4.Addr().String())
			return err == nil
		})
		return i >= 0
	})
	return among[i]
}

// waitSettled waits until the cluster could do without its active, which it returns.
func (s *site) waitSettled() *guest {
	s.t.Helper()
	active := s.waitActive(s.guests...)
	active.run(fmt.Sprintf("agentctl --timeout %.0f safe_to_stop --wait", patience.Seconds()))
	return active
}

// makeActive leaves the cluster settled, with that active. A starved guest can lose its lease at any time, so it tries again.
func (s *site) makeActive(g *guest) {
	s.t.Helper()
	s.waitFor(g.name+" to be the settled active", func() bool {
		if g.status().Active != g.name {
			_, _ = g.try("agentctl failover " + g.name) // refused until it is in sync
			return false
		}
		_, err := g.try("agentctl safe_to_stop")
		return err == nil
	})
}

// traffic is the ledger, run by the lab's client against the floating address.
type traffic struct {
	site *site
	run  *ledger.Run
}

func (s *site) startTraffic() traffic {
	url := fmt.Sprintf("amqp://%s:%s@%s/", lab.User, lab.Password, lab.VIP4.Addr())
	run, err := ledger.Start(s.bounded(), ledger.Options{URLs: []string{url}, Dial: s.lan.Client.DialContext, Rate: 20, HoldConsumer: true})
	must(s.t, err)
	s.t.Cleanup(func() { _ = run.Close(context.Background()) })
	return traffic{s, run}
}

// flows waits for more confirms.
func (tr traffic) flows() {
	tr.site.t.Helper()
	must(tr.site.t, tr.run.Await(tr.site.bounded(), 50))
}

// finish reads the queue, and fails the test unless it has every message that was confirmed.
func (tr traffic) finish() {
	t := tr.site.t
	t.Helper()
	report, err := tr.run.Finish(tr.site.bounded())
	must(t, err)
	must(t, report.Err())
	t.Logf("%d messages were confirmed, with a longest gap of %s", report.Confirmed, report.LongestGap)
}
