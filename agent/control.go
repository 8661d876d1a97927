package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/api"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

const (
	maxRequestBytes = 64 << 10
	requestTimeout  = 10 * time.Second
	// commandTimeout bounds an operation of the broker, with the wait for an active and for the commit.
	commandTimeout = 20 * time.Second
)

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
	server := &http.Server{Handler: a.routes(true), ReadHeaderTimeout: requestTimeout}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return server.Serve(listener)
}

// routes serves agentctl, or with mayForward unset, a peer that forwards for it.
func (a *agent) routes(mayForward bool) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+control.StatusRoute, func(w http.ResponseWriter, _ *http.Request) {
		respond(w, http.StatusOK, a.status())
	})
	mux.HandleFunc("POST "+control.FailoverRoute, func(w http.ResponseWriter, r *http.Request) {
		var request control.FailoverRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			respond(w, http.StatusBadRequest, control.Refusal{Reason: fmt.Sprintf(`the body must be JSON such as {"to": "n2"}: %v`, err)})
		} else if done, err := a.routeFailover(r.Context(), request, mayForward); err != nil {
			respond(w, http.StatusConflict, control.Refusal{Reason: err.Error()})
		} else {
			respond(w, http.StatusOK, done)
		}
	})
	mux.HandleFunc("POST "+control.ReloadRoute, func(w http.ResponseWriter, _ *http.Request) {
		done, err := a.reload()
		api.Answer(w, done, err)
	})
	mux.HandleFunc("PUT "+control.LimitsRoute, func(w http.ResponseWriter, r *http.Request) {
		var limits control.Limits
		if err := api.Decode(r, &limits); err != nil {
			api.Answer(w, nil, err)
		} else {
			api.Answer(w, a.setLimits(r.Context(), limits, mayForward), nil)
		}
	})
	a.routeLastResorts(mux, mayForward)
	a.routeMembership(mux, mayForward)
	a.routeVerify(mux, mayForward)
	a.routeFence(mux, mayForward)
	a.routeDoctor(mux)
	a.routeStopCheck(mux, mayForward)
	a.routeService(mux, mayForward)
	operations := api.Handler(a.operatorsService)
	mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), commandTimeout)
		defer cancel()
		if r.Method != http.MethodGet {
			defer func() { go a.reportFront() }() // the mode may have changed
		}
		if r = r.WithContext(ctx); mayForward {
			a.routeOperation(w, r, operations)
		} else {
			operations.ServeHTTP(w, r)
		}
	})
	return a.withTransfers(http.MaxBytesHandler(mux, maxRequestBytes), mayForward)
}

func respond(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // only a client that has left can fail this
}

// routeOperation has the active serve a request. It waits out a failover, but
// never sends a request twice.
func (a *agent) routeOperation(w http.ResponseWriter, r *http.Request, local http.Handler) {
	ctx, cancel := context.WithTimeout(r.Context(), a.cfg.Timeouts.Handover)
	defer cancel()
	var conn net.Conn
	reached := a.await(ctx, func(view gossip.View) bool {
		active, found := view.Active()
		if !found || active.Member == view.Self.Member {
			return found
		}
		dialled, err := a.mesh.DialCommands(ctx, active.Member.Node)
		if err == nil {
			conn = dialled
		}
		return err == nil
	})
	switch {
	case !reached:
		api.Answer(w, nil, a.noActive())
	case conn == nil:
		local.ServeHTTP(w, r)
	default:
		api.Forward(w, r, conn)
	}
}

func (a *agent) noActive() error {
	return fmt.Errorf("%s is in touch with no active node (%s)", a.cfg.Node, a.current().report.Reason)
}

func (a *agent) routeFailover(ctx context.Context, request control.FailoverRequest, mayForward bool) (control.Failover, error) {
	ctx, cancel := context.WithTimeout(ctx, a.cfg.HandoverTime()+a.cfg.Timeouts.Lease)
	defer cancel()
	view := a.view()
	active, found := view.Active()
	if found && active.Member == view.Self.Member {
		return a.failover(ctx, request.To)
	}
	if !found && mayForward && view.InMaintenance() {
		return a.fillVacancy(ctx, view, request.To)
	}
	if !found || !mayForward {
		return control.Failover{}, a.noActive()
	}

	dial := func(ctx context.Context) (net.Conn, error) { return a.mesh.DialCommands(ctx, active.Member.Node) }
	done, err := control.NewClient(dial).Failover(ctx, request)
	if err == nil {
		// The operator's next command should find the same here.
		a.awaitActive(ctx, active.Claims)
	}
	return done, err
}
