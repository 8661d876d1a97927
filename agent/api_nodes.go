package agent

import (
	"context"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/api"
	"github.com/warrenmq/warren/agent/internal/gate"
)

// This file gives RabbitMQ's routes about nodes and their health what they show.

// factsRoute is where a peer asks for this node's.
const factsRoute = "/api/warren/facts"

var startedAt = time.Now()

// apiCluster is the agent as those routes see it.
type apiCluster struct{ *agent }

func (a *agent) routeNodes(t gate.Table) {
	t.Read(factsRoute, gate.Peers, func(w http.ResponseWriter, _ *http.Request) { answer(w, apiCluster{a}.ownFacts(), nil) })
	api.AddClusterRoutes(t, apiCluster{a}, a.apiService)
}

func (c apiCluster) Status() control.Status { return c.status() }

func (c apiCluster) CheckStop(ctx context.Context) (control.StopCheck, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return c.checkStop(ctx, c.cfg.Node, true)
}

func (c apiCluster) Facts(ctx context.Context) map[string]api.Facts {
	facts, _ := askPeers[api.Facts](ctx, c.agent, c.peerNames(), http.MethodGet, factsRoute, nil)
	facts[c.cfg.Node] = c.ownFacts()
	return facts
}

func (c apiCluster) ownFacts() api.Facts {
	levels := c.alarms.Levels()
	facts := api.Facts{
		PID: strconv.Itoa(os.Getpid()), UptimeMS: time.Since(startedAt).Milliseconds(), Processors: runtime.GOMAXPROCS(0),
		MemoryUsed: levels.MemoryUsed, MemoryLimit: levels.MemoryLimit, DiskFree: levels.DiskFree, DiskFreeLimit: levels.DiskFreeLimit,
	}
	if self, err := procfs.Self(); err == nil {
		limits, _ := self.Limits() // either stays 0 if it cannot be read
		facts.FilesUsed, _ = self.FileDescriptorsLen()
		facts.FilesLimit = limits.OpenFiles
	}
	return facts
}

func (c apiCluster) Listeners() (open []api.Listener) {
	add := func(protocol string, addresses ...string) {
		for _, address := range addresses {
			host, port, _ := net.SplitHostPort(address)
			number, _ := strconv.Atoi(port)
			if host == "" {
				host = "::"
			}
			open = append(open, api.Listener{Node: c.cfg.Node, Protocol: protocol, Address: host, Port: number})
		}
	}
	if c.current().report.Accepts {
		add("amqp", c.cfg.Listeners.TCP...)
		add("amqp/ssl", c.cfg.Listeners.SSL...)
	}
	add("clustering", net.JoinHostPort(c.host(c.cfg.Node), strconv.Itoa(int(c.cfg.Ports.Peer))))
	add("http", c.cfg.Listeners.HTTP...)
	add("https", c.cfg.Listeners.HTTPS...)
	return open
}
