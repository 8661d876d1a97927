package test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

func TestDefinitionsAtBoot(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "definitions.json")
	write := func(text string) { must(t, os.WriteFile(file, []byte(text), 0o600)) }
	withQueue := func(name string) string {
		return `{"users": [{"name": "shopper", "password": "secret"}], "vhosts": [{"name": "shop"}], "queues": [{"name": "` + name + `", "vhost": "shop"}]}`
	}
	write(withQueue("first"))
	c := lab.New(t, lab.WithPlainDisks(), lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("load_definitions", file) }))
	active := c.WaitActive()
	ask := func(args ...string) string {
		out := ctl(t, active, append(args, "--silent")...)
		return strings.Join(strings.Fields(out), " ")
	}
	queues := func() string { return ask("list_queues", "-p", "shop", "name") }
	c.WaitFor("every node to have asked for its import", func() bool {
		remembered := ask("list_global_parameters")
		return !slices.ContainsFunc(c.Nodes, func(n *lab.Node) bool { return !strings.Contains(remembered, strconv.Quote(n.Name)) })
	})
	if got := ask("list_vhosts") + "; " + ask("list_users") + "; " + queues(); got != "shop; shopper []; first" {
		t.Fatalf("the cluster began with: %s", got)
	}

	ask("delete_queue", "-p", "shop", "first", "--yes")
	broken := c.Others(active)[0]
	broken.Stop()
	write("{")
	broken.Start()
	waitWarning(c, active, "definitions.json: line 1, column 2")
	c.WaitHealthy()
	ask("failover", "--to", broken.Name)

	active.Stop()
	write(withQueue("second"))
	active.Start()
	active = broken
	c.WaitFor("the new file to be imported", func() bool { return strings.Contains(queues(), "second") })
	if got := queues(); got != "second" {
		t.Errorf("the queue that an operator deleted is back: %s", got)
	}
	c.WaitFor("the import to be audited", func() bool { return strings.Contains(ask("audit"), "boot") })
}
