package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/api"
	"github.com/warrenmq/warren/agent/internal/bootimport"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

// This file has the active import a node's definitions when that node starts. A takeover has no part in it.

const (
	bootImportRoute = "/api/warren/boot-import"
	// bootImportRetry is the pause after a try whose outcome is open.
	bootImportRetry = 2 * time.Second
	// maxFindingsLogged keeps a large file from flooding the log.
	maxFindingsLogged = 50
)

type bootImportState struct {
	// pending is nil once the active has answered.
	pending atomic.Pointer[bootimport.Request]
	// trouble is a warning for status.
	trouble atomic.Pointer[string]
	// applying is held on the active.
	applying sync.Mutex
}

// loadDefinitions returns nil if there are none for this node to import.
func (a *agent) loadDefinitions(ctx context.Context, blank bool) (*bootimport.Request, error) {
	if a.cfg.Definitions.Path == "" || a.isWitness(a.cfg.Node) {
		return nil, nil
	}
	return bootimport.Load(ctx, a.cfg, blank)
}

// prepareBootImport lets a bad file stop only a blank node. A member's cluster may need it.
func (a *agent) prepareBootImport(ctx context.Context) error {
	blank := a.dir.Identity().Charter == nil
	request, err := a.loadDefinitions(ctx, blank)
	if a.bootImport.pending.Store(request); err != nil && !blank {
		a.failBootImport(err)
		return nil
	}
	return err
}

func (a *agent) failBootImport(err error) {
	a.Log.Error("the definitions are not imported", "error", err)
	a.bootImport.trouble.Store(new(fmt.Sprintf("%s has not imported its definitions, and will try again when it is restarted: %.2000s", a.cfg.Node, err.Error())))
}

func (a *agent) importAtBoot(ctx context.Context) {
	for a.bootImport.pending.Load() != nil {
		conn, err := a.gateNode.DialActive(ctx)
		if err == nil {
			a.tryBootImport(ctx, conn)
		}
		select {
		case <-time.After(bootImportRetry):
		case <-ctx.Done():
			return
		}
	}
}

// importIntoBlank comes before a term's first client, who would find no user and no vhost. What takes longer is finished behind.
func (t *term) importIntoBlank() {
	if t.bootImport.pending.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(t.life, t.cfg.Timeouts.Handover)
	defer cancel()
	if vhosts, err := t.service.Admin().Vhosts(ctx); err == nil && len(vhosts) == 0 {
		t.tryBootImport(ctx, nil)
	}
}

// tryBootImport asks the active at the other end of conn, or with none this node.
func (a *agent) tryBootImport(ctx context.Context, conn net.Conn) {
	if conn != nil {
		defer conn.Close()
	}
	request := a.bootImport.pending.Load()
	if request == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, api.ImportTimeout)
	defer cancel()
	var outcome bootimport.Outcome
	var err error
	if conn == nil {
		outcome, err = a.applyBootImport(ctx, *request)
	} else {
		err = control.NewClient(func(context.Context) (net.Conn, error) { return conn, nil }).Call(ctx, http.MethodPost, bootImportRoute, request, &outcome)
	}
	switch refusal, answered := errors.AsType[*control.Refusal](err); {
	case errors.Is(err, admin.ErrInvalid) || answered && refusal.Kind == string(admin.ErrInvalid):
		a.failBootImport(a.cfg.Problem(a.cfg.DefinitionsKey(), "%w", err))
	case err != nil:
		a.Log.Debug("the definitions are not imported yet", "error", err)
		return
	case outcome.Report.Refused:
		a.failBootImport(a.cfg.Problem(a.cfg.DefinitionsKey(), "%w", bootimport.Refusal(outcome.Report)))
	case outcome.Unchanged:
		a.Log.Info("the definitions need no import, since the cluster has had them", "path", request.Path)
	default:
		a.logImport(request.Path, outcome.Report)
		entry := control.AuditEntry{User: "warrend", Via: control.ViaBoot, Action: "import definitions", Details: map[string]string{"path": request.Path}}
		a.gateNode.Announce(ctx, entry)(control.OutcomeDone)
	}
	a.bootImport.pending.Store(nil)
}

func (a *agent) logImport(path string, report admin.ImportReport) {
	a.Log.Info("imported the definitions", "path", path, "added", len(report.Added), "changed", len(report.Changed), "findings", len(report.Findings))
	for _, f := range report.Findings[:min(len(report.Findings), maxFindingsLogged)] {
		a.Log.Warn("about the imported definitions", "severity", f.Severity, "finding", f.String())
	}
}

func (a *agent) routeBootImport(t gate.Table) {
	t.Add("POST "+bootImportRoute, gate.Peers, gate.BodyLimit(bootimport.MaxRequestBytes), gate.Unaudited, func(w http.ResponseWriter, r *http.Request) {
		var request bootimport.Request
		var outcome bootimport.Outcome
		err := api.Decode(r, &request)
		if err == nil {
			outcome, err = a.applyBootImport(r.Context(), request)
		}
		gate.Answer(w, outcome, err)
	})
}

// applyBootImport waits for no other, so that it cannot hold a takeover up.
func (a *agent) applyBootImport(ctx context.Context, request bootimport.Request) (bootimport.Outcome, error) {
	if !a.bootImport.applying.TryLock() {
		return bootimport.Outcome{}, errors.New("another node's definitions are being imported")
	}
	defer a.bootImport.applying.Unlock()
	b, err := a.activeAdmin()
	if err != nil {
		return bootimport.Outcome{}, err
	}
	return request.Apply(ctx, b)
}
