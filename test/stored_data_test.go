package test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

// What a release has stored is never changed or removed. When a format changes, add more:
//
//	go test ./test -run EveryStored -store-as NAME
//
// What stock puts in may grow too, as long as the older files still pass.
var storeAs = flag.String("store-as", "", "the name under which to keep a new data directory and its backup")

const storedData = "testdata/stored"

// loneNode keeps no ballast and no reserve, which would only be zeros in the archive.
func loneNode(t *testing.T) (*lab.Cluster, *lab.Node) {
	c := lab.New(t, lab.WithNodes(1), lab.WithPlainDisks(), lab.WithoutStarting(), withDedupStore,
		lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("disk_free_limit", 0) }))
	return c, c.Nodes[0]
}

func TestEveryStoredDataDirectoryAndBackupOpens(t *testing.T) {
	t.Parallel()
	if *storeAs != "" {
		store(t, filepath.Join(storedData, *storeAs))
	}
	for _, archive := range stored(t, "*.tar.gz") {
		for name, without := range map[string]string{"whole": "nothing", "without its checkpoint": "checkpoint"} {
			t.Run(filepath.Base(archive)+" "+name, func(t *testing.T) {
				c, node := loneNode(t)
				tar(t, "-xzf", archive, "-C", node.DataDir, "--exclude", without)
				node.Start()
				c.WaitHealthy()
				demandOutput(t, node, "audit", "clerk")
				demandStock(t, c, node)
			})
		}
	}
	for _, backup := range stored(t, "*.backup") {
		t.Run(filepath.Base(backup), func(t *testing.T) {
			c, node := loneNode(t)
			node.Start()
			operate(t, c.WaitHealthy(), "restore", backup)
			demandStock(t, c, c.WaitHealthy())
		})
	}
}

func stored(t *testing.T, pattern string) []string {
	pattern, err := filepath.Abs(filepath.Join(storedData, pattern))
	must(t, err)
	files, err := filepath.Glob(pattern)
	if must(t, err); len(files) == 0 {
		t.Fatalf("there is no %s", pattern)
	}
	return files
}

func store(t *testing.T, name string) {
	name, err := filepath.Abs(name)
	must(t, err)
	if _, err := os.Stat(name + ".tar.gz"); err == nil {
		t.Fatalf("%s.tar.gz exists, and must not change", name)
	}
	c, node := loneNode(t)
	node.Start()
	stock(t, c, c.WaitHealthy())
	operate(t, node, "backup", name+".backup")
	node.Kill()
	tar(t, "-czSf", name+".tar.gz", "-C", node.DataDir, "--owner=0", "--group=0", "--numeric-owner", "--sort=name",
		"--exclude=warrend.log", "--exclude=etcd.log", "--exclude=*.pem", "--exclude=*.tmp", "--exclude=control.sock", "--exclude=scratch", ".")
}

func tar(t *testing.T, args ...string) {
	if output, err := exec.Command("tar", args...).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v: %s", err, output)
	}
}
