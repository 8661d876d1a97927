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
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/throttle"
)

const (
	requestTimeout = 10 * time.Second
	// commandTimeout bounds an operation of the broker, with the wait for an active and for the commit.
	commandTimeout = 20 * time.Second
)

func (a *agent) openGate() {
	a.gateNode = &gateNode{agent: a}
	a.gate = gate.New(a.gateNode, throttle.New())
}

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

// routes is the table of all that a node serves to operators or, with mayForward unset, to its peers.
func (a *agent) routes(mayForward bool) gate.Table {
	t := gate.NewTable()
	a.routeProbes(t)
	a.gate.AddSessionRoutes(t)
	a.gate.AddEpochRoute(t)
	t.Add("POST "+accountRoute, gate.Peers, gate.SmallBody, gate.Unaudited, handle(a.gateNode.ownAccount))
	t.Add("PUT "+logoutsRoute, gate.Peers, maxLogoutsBytes, gate.Unaudited, handle(a.gateNode.logouts.add))
	a.gateNode.routeAudit(t)
	a.routeNodes(t)
	a.routeCommands(t, mayForward)
	a.routeForce(t, mayForward)
	a.routeMembership(t, mayForward)
	a.routeVerify(t, mayForward)
	a.routeFence(t, mayForward)
	a.routeSharedDisk(t)
	a.routeDoctor(t)
	a.routeStopCheck(t, mayForward)
	a.routeService(t, mayForward)
	a.routeTransfers(t)
	a.routeBootImport(t)
	api.AddRoutes(t, a.apiService, func() { go a.reportBroker() }) // the mode may have changed
	return t
}

func (a *agent) routeCommands(t gate.Table, mayForward bool) {
	t.Read(control.StatusRoute, gate.Monitoring, func(w http.ResponseWriter, _ *http.Request) { answer(w, a.status(), nil) })
	t.Add("POST "+control.FailoverRoute, gate.Administrator, gate.SmallBody, gate.Audited("fail over", "to"), func(w http.ResponseWriter, r *http.Request) {
		var request control.FailoverRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			gate.Respond(w, http.StatusBadRequest, control.Refusal{Reason: fmt.Sprintf(`the body must be JSON such as {"to": "n2"}: %v`, err)})
			return
		}
		done, err := a.requestFailover(r.Context(), request, mayForward)
		answer(w, done, err)
	})
	t.Add("POST "+control.ReloadRoute, gate.Administrator, gate.SmallBody, gate.Audited("reload"), func(w http.ResponseWriter, _ *http.Request) {
		done, err := a.reload()
		gate.Answer(w, done, err)
	})
	t.Add("PUT "+control.LimitsRoute, gate.Administrator, gate.SmallBody, gate.Audited("set alarm limits", "vm_memory_high_watermark", "disk_free_limit"),
		handle(func(ctx context.Context, limits control.Limits) (control.LimitsSet, error) {
			return a.setLimits(ctx, limits, mayForward), nil
		}))
}

func (g *gateNode) DialActive(ctx context.Context) (conn net.Conn, _ error) {
	ctx, cancel := context.WithTimeout(ctx, g.cfg.Timeouts.Handover)
	defer cancel()
	reached := g.await(ctx, func(view gossip.View) bool {
		active, found := view.Active()
		if !found || active.Member == view.Self.Member {
			return found
		}
		dialled, err := g.mesh.DialCommands(ctx, active.Member.Node)
		if err == nil {
			conn = dialled
		}
		return err == nil
	})
	if !reached {
		return nil, g.noActive()
	}
	return conn, nil
}

func (g *gateNode) Epoch() uint64 { return g.current().report.Claims }

func (a *agent) noActive() error {
	return fmt.Errorf("%s is in touch with no active node (%s)", a.cfg.Node, a.current().report.Reason)
}

func (a *agent) requestFailover(ctx context.Context, request control.FailoverRequest, mayForward bool) (control.Failover, error) {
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
	} else if _, refused := errors.AsType[*control.Refusal](err); !refused {
		err = fmt.Errorf("no answer from the active, %s, so see agentctl status for who is active now: %w", active.Member.Node, err)
	}
	return done, err
}
