// Package rabbitmq runs a real RabbitMQ in the lab.
package rabbitmq

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/internal/lab"
)

// The memory strategy avoids /proc, which is another PID namespace's.
const config = `
listeners.tcp.1 = 127.0.0.1:5672
management.tcp.ip = 127.0.0.1
management_agent.disable_metrics_collector = true
default_user = ` + lab.User + `
default_pass = ` + lab.Password + `
vm_memory_calculation_strategy = allocated
log.file.level = critical
`

// Server is one node, on the loopback of the lab's client, with the lab's administrator.
type Server struct {
	// Series is the version without its last number, such as "3.10".
	Series string

	host *lab.Host
	http *http.Client
}

// Start runs the script that WARREN_RABBITMQ_SERVER names, or else Debian's,
// and waits until it serves.
func Start(t testing.TB, network *lab.Network) *Server {
	t.Helper()
	// One scheduler that never spins has fewer races, and leaves the cores to the rest of the test.
	node := launch(t, network.Client, Script(t, "WARREN_RABBITMQ_SERVER", DebianServer), config, "rabbitmq_management,rabbitmq_shovel,rabbitmq_federation",
		"RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1 +sbwt none +sbwtdcpu none +sbwtdio none")
	transport := &http.Transport{DialContext: network.Client.DialContext}
	t.Cleanup(transport.CloseIdleConnections)
	version := node.await(t, network)
	return &Server{version[:strings.LastIndexByte(version, '.')], network.Client, &http.Client{Transport: transport, Timeout: time.Minute}}
}

// Dial connects to the AMQP port.
func (s *Server) Dial(ctx context.Context) (net.Conn, error) {
	return s.host.DialContext(ctx, "tcp", "127.0.0.1:5672")
}
