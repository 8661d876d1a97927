package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"

	"github.com/warrenmq/warren/agent/internal/metrics"
	"github.com/warrenmq/warren/agent/internal/page"
	"github.com/warrenmq/warren/broker/admin"
)

// This file opens the control socket, the HTTP ports and the port for Prometheus.

func (a *agent) listenForControl() (net.Listener, error) {
	path := a.cfg.ControlSocket()
	// The data directory's lock shows that no other daemon listens there.
	err := os.Remove(path)
	var listener net.Listener
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		listener, err = net.Listen("unix", path)
	}
	if err != nil {
		return nil, a.cfg.Problem("data_dir", "cannot make the control socket: %w; use a local file system that this user may write to", err)
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (a *agent) serveControl(ctx context.Context, listener net.Listener) error {
	server := a.gate.ForSocket(a.routes(true))
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return server.Serve(listener)
}

func (a *agent) startHTTP(ctx context.Context) (stop func(), err error) {
	table := a.routes(true)
	table.Mount(http.HandlerFunc(page.Serve))
	server := a.gate.ForNetwork(table)
	server.ErrorLog = slog.NewLogLogger(a.Log.Handler(), slog.LevelDebug) // strangers could fill the log
	var listeners []net.Listener
	stop = func() {
		_ = server.Close()
		for _, listener := range listeners {
			_ = listener.Close()
		}
	}
	for i, address := range slices.Concat(a.cfg.Listeners.HTTP, a.cfg.Listeners.HTTPS) {
		key, secure := "listeners.http", i >= len(a.cfg.Listeners.HTTP)
		if secure {
			key = "listeners.https"
		}
		listener, err := a.listenHTTP(ctx, key, address)
		if err != nil {
			stop()
			return nil, err
		}
		if secure {
			listener = tls.NewListener(listener, a.certificate.HTTPS())
		}
		listeners = append(listeners, listener)
		go func() { _ = server.Serve(listener) }() // it ends when it is closed
	}
	return stop, nil
}

func (a *agent) startMetrics(ctx context.Context) (stop func(), err error) {
	server := metrics.NewServer(metrics.Node{
		Name: a.cfg.Node, Version: a.Version,
		ClusterID: func() string { return clusterOf(a.current().report.Charter) },
		Limits:    a.alarms.Limits, DiskFree: a.alarms.DiskFree, Broker: a.readBroker,
		Cluster: func() metrics.Cluster {
			return metrics.Cluster{Status: a.status(), View: a.view(), Takeovers: a.ownTakeovers().List}
		},
	}, a.events, a.Log)
	for _, address := range a.cfg.Listeners.Metrics {
		listener, err := a.listenHTTP(ctx, "listeners.metrics", address)
		if err != nil {
			server.Close()
			return nil, err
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

func (a *agent) listenHTTP(ctx context.Context, key, address string) (net.Listener, error) {
	listener, err := a.listenTCP(ctx, address)
	if err != nil {
		return nil, a.cfg.Problem(key, `%w; free that port, name another port or an address of this host, or set it to "none"`, err)
	}
	return listener, nil
}
