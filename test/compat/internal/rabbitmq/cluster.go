package rabbitmq

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/internal/lab"
)

// The memory strategy avoids /proc, which is another PID namespace's. All else is RabbitMQ's default.
const clusterConfig = `
default_user = ` + lab.User + `
default_pass = ` + lab.Password + `
vm_memory_calculation_strategy = allocated
cluster_formation.peer_discovery_backend = classic_config
cluster_formation.discovery_retry_limit = 1
`

// Cluster has a node on each host of a network.
type Cluster struct {
	Version string
	// Dirs hold the nodes' data.
	Dirs []string

	t      testing.TB
	script string
	first  *lab.Host
}

func nodeName(host *lab.Host) string { return "rabbit@" + host.IPv4.String() }

// StartCluster starts the nodes one by one, with no plugins, and returns once they have all joined the first.
func StartCluster(t testing.TB, network *lab.Network, script string) *Cluster {
	t.Helper()
	return startCluster(t, network, script, clusterConfig, "")
}

// The ports of a cluster that shares its hosts with Warren.
const (
	BesideAMQP = "5673"
	BesideHTTP = "15673"
)

// StartClusterBeside leaves the usual ports free. It has the management plugin and those given, and its Server is the first node.
func StartClusterBeside(t testing.TB, network *lab.Network, plugins ...string) (*Cluster, *Server) {
	t.Helper()
	c := startCluster(t, network, Script(t, "WARREN_RABBITMQ_SERVER", DebianServer),
		clusterConfig+"listeners.tcp.default = "+BesideAMQP+"\nmanagement.tcp.port = "+BesideHTTP+"\n",
		strings.Join(append(plugins, "rabbitmq_management"), ","),
		"RABBITMQ_DIST_PORT=25673", "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none")
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return network.Client.DialContext(ctx, "tcp", net.JoinHostPort(c.first.IPv4.String(), BesideHTTP))
	}}
	return c, &Server{http: &http.Client{Transport: transport, Timeout: time.Minute}}
}

func startCluster(t testing.TB, network *lab.Network, script, config, plugins string, variables ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, script: script, first: network.Hosts[0]}
	for i, host := range network.Hosts {
		config += fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s\n", i+1, nodeName(host))
		started := launch(t, host, script, config, plugins, slices.Concat(variables, []string{"RABBITMQ_USE_LONGNAME=true", "RABBITMQ_NODENAME=" + nodeName(host)})...)
		c.Version, c.Dirs = started.await(t, network), append(c.Dirs, started.dir)
	}
	if running := c.Control("eval", "length(rabbit_nodes:all_running())."); strings.TrimSpace(running) != fmt.Sprint(len(network.Hosts)) {
		t.Fatalf("%q nodes have formed a cluster, of %d", running, len(network.Hosts))
	}
	return c
}

// Control runs rabbitmqctl on the first node.
func (c *Cluster) Control(args ...string) string {
	c.t.Helper()
	cmd := c.first.Command(strings.TrimSuffix(c.script, "-server")+"ctl", append([]string{"--longnames", "--node", nodeName(c.first)}, args...)...)
	cmd.Env = environment(c.script, c.Dirs[0])
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	err := cmd.Start()
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		c.t.Fatalf("rabbitmqctl %s: %v: %s", args[0], err, &output)
	}
	return output.String()
}
