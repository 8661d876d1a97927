package test

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

// wantRefusal starts a node that must exit with one complaint, which has all the phrases.
func wantRefusal(t *testing.T, node *lab.Node, phrases ...string) {
	t.Helper()
	earlier := len(node.Log())
	node.Start()
	if code := node.WaitExit(); code != 1 {
		t.Errorf("warrend exited with status %d", code)
	}
	wantOneComplaint(t, node.Log()[earlier:], phrases...)
}

func wantOneComplaint(t *testing.T, output string, phrases ...string) {
	t.Helper()
	var complaints []string
	for line := range strings.Lines(output) {
		if !strings.Contains(line, "level=INFO") {
			complaints = append(complaints, line)
		}
	}
	if len(complaints) != 1 {
		t.Fatalf("want one complaint, got:\n%s", output)
	}
	for _, phrase := range phrases {
		if !strings.Contains(complaints[0], phrase) {
			t.Errorf("%q is not in: %s", phrase, complaints[0])
		}
	}
}

func TestWrongConfigIsNamed(t *testing.T) {
	t.Parallel()
	set := func(key string, value any) func(*testing.T, *lab.Node) {
		return func(_ *testing.T, n *lab.Node) { n.Configure(func(c lab.Config) { c.Set(key, value) }) }
	}
	for _, mistake := range []struct {
		name, key, fix string
		make           func(*testing.T, *lab.Node)
	}{
		{"unknown key", "data_dirr", "data_dir", set("data_dirr", "/tmp")},
		{"bad address", "nodes.n2", "IP address", set("nodes.n2", "10.77.0.300")},
		{"another host's address", "nodes.n1", "correct it", set("nodes.n1", "10.77.0.9")},
		{"VIP off the network", "vip.addresses", "interface", set("vip.addresses", []string{"192.0.2.10/24"})},
		{"missing cookie", "cookie_file", "make one with", func(t *testing.T, n *lab.Node) { must(t, os.Remove(n.CookieFile)) }},
		{"short cookie", "cookie_file", "make one with", func(t *testing.T, n *lab.Node) {
			must(t, os.WriteFile(n.CookieFile, []byte("short\n"), 0o600))
		}},
		{"another user's directory", "data_dir", "as that user", func(t *testing.T, n *lab.Node) {
			must(t, os.MkdirAll(n.DataDir, 0o700))
			must(t, os.Chown(n.DataDir, 1, 1))
		}},
		{"taken port", "listeners.tcp", "free that port", func(t *testing.T, n *lab.Node) {
			taken, err := n.Listen("tcp", ":5672")
			must(t, err)
			t.Cleanup(func() { _ = taken.Close() })
		}},
	} {
		t.Run(mistake.name, func(t *testing.T) {
			node := lab.New(t, lab.WithoutStarting(), lab.WithPlainDisks()).Nodes[0]
			mistake.make(t, node)
			wantRefusal(t, node, node.ConfigFile, mistake.key, mistake.fix)
		})
	}
}

func TestNodeThatDisagreesWithItsClusterIsTold(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	active := c.WaitHealthy()
	node := c.Others(active)[0]
	node.Stop()

	cookie, err := os.ReadFile(node.CookieFile)
	must(t, err)
	must(t, os.WriteFile(node.CookieFile, []byte(rand.Text()), 0o600))
	wantRefusal(t, node, node.ConfigFile, "cookie_file", node.CookieFile, "copy the file from")
	must(t, os.WriteFile(node.CookieFile, cookie, 0o600))

	node.Configure(func(config lab.Config) { config.Set("ports.etcd_peer", 2380) })
	wantRefusal(t, node, node.ConfigFile, "ports.etcd_peer", "founded with 25680")
	node.Configure(func(config lab.Config) { config.Set("ports.etcd_peer", 25680) })

	node.Start()
	c.WaitHealthy()
}

func TestTwoCookiesAndNoMajorityWarn(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithoutStarting())
	n1, n2 := c.Nodes[0], c.Nodes[1]
	must(t, os.WriteFile(n2.CookieFile, []byte(rand.Text()), 0o600))
	n1.Start()
	n2.Start()
	c.WaitFor("a warning", func() bool { return strings.Contains(n1.Log(), "level=WARN") })
	wantOneComplaint(t, n1.Log(), n1.ConfigFile, "cookie_file", "n2 has another cookie", "same file")
	wantOneComplaint(t, strings.Join(statusOf(t, n1).Warnings, "\n"), "n2 has another cookie")
}

func TestSecondDaemonLeavesTheFirstAlone(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	active := c.WaitHealthy()
	output, err := active.Command(lab.Binary(t, "warrend"), "--config", active.ConfigFile).CombinedOutput()
	if err == nil {
		t.Error("a second daemon ran")
	}
	wantOneComplaint(t, string(output), active.ConfigFile, "data_dir", "another warrend is using it")
	if !active.HoldsVIP() || statusOf(t, active).Active != active.Name {
		t.Error("the second daemon disturbed the first")
	}
}
