// Package rabbitmq runs a real RabbitMQ in the lab.
package rabbitmq

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/compat/internal/child"
	"github.com/warrenmq/warren/test/internal/lab"
)

// debianServer is the real script. The one on Debian's PATH switches to the system's user and data.
const debianServer = "/usr/lib/rabbitmq/bin/rabbitmq-server"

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
	script := cmp.Or(os.Getenv("WARREN_RABBITMQ_SERVER"), debianServer)
	if _, err := os.Stat(script); err != nil {
		t.Skipf("this test needs the package rabbitmq-server, or its script's path in WARREN_RABBITMQ_SERVER: %v", err)
	}
	dir := t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	cmd := network.Client.Command(script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + dir,
		"LANG=C.UTF-8",
		"RABBITMQ_NODENAME=rabbit@localhost",
		"RABBITMQ_CONF_ENV_FILE=" + file("rabbitmq-env.conf", ""),
		"RABBITMQ_CONFIG_FILE=" + file("rabbitmq.conf", config),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + file("advanced.config", "[].\n"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + file("enabled_plugins", "[rabbitmq_management].\n"),
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(dir, "data"),
		"RABBITMQ_LOG_BASE=" + filepath.Join(dir, "log"),
		// One scheduler that never spins has fewer races, and leaves the cores to the rest of the test.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1 +sbwt none +sbwtdcpu none +sbwtdio none",
	}
	process := child.Start(t, cmd)
	transport := &http.Transport{DialContext: network.Client.DialContext}
	t.Cleanup(transport.CloseIdleConnections)
	network.WaitFor("RabbitMQ to start", func() bool { return strings.Contains(process.Output(), "completed with") })
	banner := regexp.MustCompile(`RabbitMQ (\d+\.\d+)\.`).FindStringSubmatch(process.Output())
	if banner == nil {
		t.Fatal("RabbitMQ did not print its version")
	}
	return &Server{banner[1], network.Client, &http.Client{Transport: transport, Timeout: time.Minute}}
}

// Dial connects to the AMQP port.
func (s *Server) Dial(ctx context.Context) (net.Conn, error) {
	return s.host.DialContext(ctx, "tcp", "127.0.0.1:5672")
}

// Request calls the management API, which is far quicker than rabbitmqctl.
func (s *Server) Request(ctx context.Context, method, path string, body map[string]any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://127.0.0.1:15672/api/"+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.SetBasicAuth(lab.User, lab.Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := s.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return err
}
