package compat

import (
	"os"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/warrenmq/warren/test/internal/lab"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output runs a command to its end, and fails the test if the command fails.
func output(t testing.TB, cmd interface{ CombinedOutput() ([]byte, error) }) string {
	t.Helper()
	text, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, text)
	}
	return string(text)
}

// noted returns the rest of each whole line that starts with the word.
func noted(output, word string) map[string]bool {
	notes := make(map[string]bool)
	for line := range strings.Lines(output) {
		if rest, ok := strings.CutPrefix(line, word+" "); ok && strings.HasSuffix(rest, "\n") {
			notes[strings.TrimSpace(rest)] = true
		}
	}
	return notes
}

func needFile(t testing.TB, path, debianPackage string) {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		t.Skipf("this test needs %s, from the package %s", path, debianPackage)
	}
}

// startAlone starts one warrend on a host that has only loopback, where another
// project's tests can reach nothing else.
func startAlone(t testing.TB, edit func(lab.Config)) *lab.Cluster {
	t.Helper()
	c := lab.New(t, lab.WithNodes(1), lab.WithPlainDisks(), lab.WithoutStarting(), lab.WithConfig(func(_ *lab.Node, config lab.Config) {
		delete(config, "nodes")
		delete(config, "vip")
		edit(config)
	}))
	must(t, c.Nodes[0].Do(func() error {
		link, err := netlink.LinkByName(lab.Interface)
		if err != nil {
			return err
		}
		return netlink.LinkDel(link)
	}))
	c.Nodes[0].Start()
	c.WaitActive()
	return c
}

func asItIs(lab.Config) {}

// asRabbitMQ has what client libraries' tests take for granted: the guest user and the product's name.
func asRabbitMQ(config lab.Config) {
	delete(config, "default_user")
	delete(config, "default_pass")
	config.Set("server_product", "RabbitMQ")
}
