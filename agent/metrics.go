package agent

import (
	"context"
	"net"

	"github.com/warrenmq/warren/agent/internal/metrics"
	"github.com/warrenmq/warren/broker/admin"
)

// This file is the node's port for Prometheus.

func (a *agent) startMetrics(ctx context.Context) (stop func(), err error) {
	server := metrics.NewServer(metrics.Node{
		Name: a.cfg.Node, Version: a.Version,
		ClusterID: func() string { return clusterOf(a.current().report.Charter) },
		Limits:    a.alarms.Limits, DiskFree: a.alarms.DiskFree, Broker: a.readBroker,
		Cluster: func() metrics.Cluster {
			return metrics.Cluster{Status: a.status(), View: a.view(), Takeovers: a.ownTakeovers().List}
		},
	}, a.events, a.Log)
	config := net.ListenConfig{Control: a.allowFloatingAddress}
	config.SetMultipathTCP(false)
	for _, address := range a.cfg.Listeners.Metrics {
		listener, err := config.Listen(ctx, "tcp", address)
		if err != nil {
			server.Close()
			return nil, a.cfg.Problem("listeners.metrics", `%w; free that port, name another port or an address of this host, or set it to "none"`, err)
		}
		go server.Serve(listener)
	}
	return server.Close, nil
}

// readBroker finds no clients and no queues on a node with no copy open, such as a witness.
func (a *agent) readBroker(withQueues bool) admin.Readings {
	b := a.openBroker.Load()
	if b == nil {
		return admin.Readings{}
	}
	return b.Readings(withQueues)
}
