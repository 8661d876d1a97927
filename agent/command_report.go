package agent

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/doctor"
	"github.com/warrenmq/warren/agent/internal/dossier"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/recent"
)

// This file gathers what agentctl report packs.

// dossierRoute is where one node asks another for its part.
const dossierRoute = "/api/warren/dossiers/node"

// captureLog must be called before anything has a copy of the logger.
func (a *agent) captureLog() {
	a.recentLog = recent.New()
	a.Log = slog.New(slog.NewMultiHandler(a.Log.Handler(), slog.NewTextHandler(a.recentLog, nil)))
}

// keepLogFile copies the log to the data directory. Its stop takes the error that ends the node, if any.
func (a *agent) keepLogFile() (stop func(error)) {
	stopKeeping := background(func(ctx context.Context) { a.recentLog.Keep(ctx, filepath.Join(a.cfg.DataDir, dossier.LogName)) })
	return func(err error) {
		if err != nil && !errors.Is(err, context.Canceled) { // the caller of Run prints it
			slog.New(slog.NewTextHandler(a.recentLog, nil)).Info("stopped", "because", err)
		}
		stopKeeping()
	}
}

func (a *agent) routeDossiers(t gate.Table) {
	t.Read(control.DossiersRoute, gate.Administrator, func(w http.ResponseWriter, r *http.Request) {
		gate.Respond(w, http.StatusOK, a.dossiers(r.Context()))
	})
	t.Read(dossierRoute, gate.Peers, func(w http.ResponseWriter, _ *http.Request) {
		gate.Respond(w, http.StatusOK, a.ownDossier())
	})
}

// dossiers has the cluster's first, with no node's name.
func (a *agent) dossiers(ctx context.Context) []control.Dossier {
	shared := dossier.Empty(a.cfg, "")
	shared.AddJSON("status.json", a.status())
	shared.AddJSON("history.json", a.history(ctx))
	shared.AddJSON("doctor.json", a.diagnose(ctx))

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return append([]control.Dossier{shared.Dossier}, doctor.Each(a.nodeNames(), func(node string) (part control.Dossier) {
		if node == a.cfg.Node {
			return a.ownDossier()
		} else if err := a.askPeer(ctx, node, http.MethodGet, dossierRoute, nil, &part); err != nil {
			return control.Dossier{Node: node, Missing: []string{err.Error() + "; run agentctl report there too"}}
		}
		return part
	})...)
}

func (a *agent) ownDossier() control.Dossier {
	own := dossier.New(a.cfg, a.Version)
	own.AddJSON("status.json", a.status())
	own.Add(dossier.LogName, a.recentLog.String())
	return own.Dossier
}
