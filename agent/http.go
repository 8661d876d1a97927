package agent

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/page"
)

// This file is the node's HTTP port: the management API, and the probes by which load balancers choose nodes.

func (a *agent) startHTTP(ctx context.Context) (stop func(), err error) {
	table := a.routes(true)
	table.Mount(http.HandlerFunc(page.Serve))
	server := a.gate.ForNetwork(table)
	server.ErrorLog = slog.NewLogLogger(a.Log.Handler(), slog.LevelDebug) // strangers could fill the log
	config := net.ListenConfig{Control: a.allowFloatingAddress}
	config.SetMultipathTCP(false)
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
		listener, err := config.Listen(ctx, "tcp", address)
		if err != nil {
			stop()
			return nil, a.cfg.Problem(key, `%w; free that port, name another port or an address of this host, or set it to "none"`, err)
		}
		if secure {
			listener = tls.NewListener(listener, a.certificate.HTTPS())
		}
		listeners = append(listeners, listener)
		go func() { _ = server.Serve(listener) }() // it ends when it is closed
	}
	return stop, nil
}

// routeProbes need no login, so the answers say nothing about the cluster.
func (a *agent) routeProbes(t gate.Table) {
	for route, passes := range map[string]func(state) bool{
		control.LiveRoute:    func(state) bool { return true },
		control.ClientsRoute: func(s state) bool { return s.report.Accepts },
		control.ActiveRoute:  func(s state) bool { return s.report.Accepts && s.report.Role == control.RoleActive },
	} {
		t.Read(route, gate.Public, func(w http.ResponseWriter, _ *http.Request) {
			if passes(a.current()) {
				fmt.Fprintln(w, "yes")
			} else {
				http.Error(w, "no", http.StatusServiceUnavailable)
			}
		})
	}
}
