package agent

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/warrenmq/warren/agent/control"
)

// This file is the node's HTTP port, where load balancers ask which nodes to use.

const (
	maxHTTPConnections = 256
	maxHTTPHeaderBytes = 16 << 10
	httpIdleTimeout    = 30 * time.Second
)

func (a *agent) startHTTP(ctx context.Context) (stop func(), err error) {
	mux := http.NewServeMux()
	a.routeHealth(mux)
	server := &http.Server{
		Handler:     http.MaxBytesHandler(mux, maxRequestBytes),
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout + commandTimeout, IdleTimeout: httpIdleTimeout,
		MaxHeaderBytes: maxHTTPHeaderBytes,
		ErrorLog:       slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn),
	}
	config := net.ListenConfig{Control: a.allowFloatingAddress}
	config.SetMultipathTCP(false)
	var listeners []net.Listener
	stop = func() {
		_ = server.Close()
		for _, listener := range listeners {
			_ = listener.Close()
		}
	}
	for _, address := range a.cfg.Listeners.HTTP {
		listener, err := config.Listen(ctx, "tcp", address)
		if err != nil {
			stop()
			return nil, a.cfg.Problem("listeners.http", `%w; free that port, name another port or an address of this host, or set it to "none"`, err)
		}
		listeners = append(listeners, listener)
		go func() { _ = server.Serve(netutil.LimitListener(listener, maxHTTPConnections)) }() // it ends when it is closed
	}
	return stop, nil
}

// routeHealth needs no login, so the answers say nothing about the cluster.
func (a *agent) routeHealth(mux *http.ServeMux) {
	for route, passes := range map[string]func(state) bool{
		control.LiveRoute:    func(state) bool { return true },
		control.ClientsRoute: func(s state) bool { return s.report.Accepts },
		control.ActiveRoute:  func(s state) bool { return s.report.Accepts && s.report.Role == control.RoleActive },
	} {
		mux.HandleFunc("GET "+route, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			if passes(a.current()) {
				fmt.Fprintln(w, "yes")
			} else {
				http.Error(w, "no", http.StatusServiceUnavailable)
			}
		})
	}
}
