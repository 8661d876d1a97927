//go:build linux

package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/agent/control"
)

const (
	nodeCount     = 3
	pollInterval  = 20 * time.Millisecond
	statusTimeout = 2 * time.Second
	removeTimeout = 5 * time.Second
)

const configTemplate = `node        = "n%[1]d"
data_dir    = "n%[1]d"
cookie_file = "cookie"

[nodes]
n1 = "127.0.0.1"
n2 = "127.0.0.2"
n3 = "127.0.0.3"

[listeners]
tcp     = ["127.0.0.%[1]d:%[2]d"]
http    = "none"
metrics = "none"

[ports]
peer        = %[3]d
etcd_client = %[4]d
etcd_peer   = %[5]d
`

// cluster is the demo's nodes, and the temporary directory that holds their files.
type cluster struct {
	program string
	dir     string
	nodes   []*node
	// outlive lets the nodes run on when this process ends.
	outlive bool
	// onExit hears of each node that ends without being killed.
	onExit func(error)
}

func newCluster(outlive bool, onExit func(error)) (*cluster, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "warren-demo-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a directory that you may write to", err)
	}
	c := &cluster{program: program, dir: dir, outlive: outlive, onExit: onExit}
	if err := c.configure(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return c, nil
}

func (c *cluster) configure() error {
	ports, err := freePorts(4, []string{"127.0.0.1", "127.0.0.2", "127.0.0.3"})
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(c.dir, "cookie"), []byte(rand.Text()+"\n"), 0o600); err != nil {
		return err
	}
	for i := 1; i <= nodeCount; i++ {
		base := filepath.Join(c.dir, fmt.Sprintf("n%d", i))
		text := fmt.Appendf(nil, configTemplate, i, ports[0], ports[1], ports[2], ports[3])
		if err := os.WriteFile(base+".toml", text, 0o600); err != nil {
			return err
		}
		settings, err := config.Load(base + ".toml")
		if err != nil {
			return fmt.Errorf("%w (the demo keeps its files in TMPDIR)", err)
		}
		c.nodes = append(c.nodes, &node{name: settings.Node, settings: settings, ports: ports, logFile: base + ".log"})
	}
	return nil
}

func (c *cluster) start(n *node) error {
	return n.start(c.program, c.outlive, c.onExit)
}

// node takes the name of a node that has answered as the active.
func (c *cluster) node(name string) *node {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == name })]
}

func (c *cluster) urls() []string {
	var urls []string
	for _, n := range c.nodes {
		urls = append(urls, "amqp://guest:guest@"+n.listener()+"/")
	}
	return urls
}

// await returns the active's own status, once there is an active and wanted holds.
func (c *cluster) await(ctx context.Context, what string, wanted func(control.Status) bool) (control.Status, error) {
	for ctx.Err() == nil {
		for _, n := range c.nodes {
			asking, cancel := context.WithTimeout(ctx, statusTimeout)
			status, err := control.NewSocketClient(n.settings.ControlSocket()).Status(asking)
			cancel()
			if err == nil && status.Active == n.name && wanted(status) {
				return status, nil
			}
		}
		time.Sleep(pollInterval)
	}
	return control.Status{}, fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx))
}

// remove kills the nodes outright, since their data is about to be deleted.
func (c *cluster) remove() error {
	for _, n := range c.nodes {
		n.kill()
	}
	ctx, cancel := context.WithTimeout(context.Background(), removeTimeout)
	defer cancel()
	var err error
	for _, n := range c.nodes {
		err = errors.Join(err, n.awaitFreePorts(ctx))
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}
