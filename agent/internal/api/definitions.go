package api

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/definitions"
)

const (
	// ImportTimeout bounds an import or an export.
	ImportTimeout = 5 * time.Minute
	// faultsInReason are enough for a client that shows nothing else. The report has them all.
	faultsInReason = 20
)

// maxUploadBytes has room for a form around the file.
var maxUploadBytes = gate.BodyLimit(definitions.MaxBytes()) + gate.SmallBody

var importOptions = []string{control.DryRunParameter, control.SkipUnsupportedParameter, control.ReportParameter}

func addDefinitionsRoutes(t routes) {
	for _, path := range []string{control.DefinitionsRoute, control.DefinitionsRoute + "/{vhost}"} {
		t.table.Add("GET "+path, gate.Administrator, gate.NoBody, gate.Audited("export definitions"), t.withBroker(exportDefinitions)).Timeout = ImportTimeout
		t.table.Add("POST "+path, gate.Administrator, maxUploadBytes, gate.Audited("import definitions", control.DryRunParameter, control.SkipUnsupportedParameter),
			t.withBroker(importDefinitions)).Timeout = ImportTimeout
	}
}

// withBroker is for a route that writes its own answer, unless it fails.
func (t routes) withBroker(serve func(http.ResponseWriter, request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		service, err := t.active()
		if err == nil {
			err = gate.Explain(r, serve(w, request{Request: r, ctx: r.Context(), caller: gate.CallerOf(r.Context()), broker: service.Admin()}))
		}
		if err != nil {
			gate.Answer(w, nil, err)
		}
	}
}

func exportDefinitions(w http.ResponseWriter, r request) error {
	d, err := r.broker.Export(r.ctx, r.vhost())
	if err != nil {
		return err
	}
	query := r.URL.Query()
	file, err := definitions.Write(d, definitions.Format{OneVhost: r.vhost() != "", For: query.Get(control.ForVersionParameter)})
	if err != nil {
		return err
	}
	if query.Has("download") {
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": cmp.Or(query.Get("download"), "definitions.json")}))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusOK)
	_, _ = w.Write(file) // only a client that has left can fail this
	return nil
}

func importDefinitions(w http.ResponseWriter, r request) error {
	for name := range r.URL.Query() { // a misspelt dry run must not be a real one
		if !slices.Contains(importOptions, name) {
			return admin.ErrInvalid.Errorf("an import has no option %.40q: use %s, %s or %s", name, importOptions[0], importOptions[1], importOptions[2])
		} else if err := r.checkFlag(name); err != nil {
			return err
		}
	}
	file, err := r.upload()
	if err != nil {
		return err
	}
	d, err := definitions.Read(r.vhost(), definitions.File{Content: file})
	if err != nil {
		return err
	}
	for i, p := range d.Parameters {
		d.Parameters[i].Creator = r.creator(p.Creator)
	}
	options := admin.ImportOptions{DryRun: r.flag(control.DryRunParameter), SkipUnsupported: r.flag(control.SkipUnsupportedParameter)}
	switch report, err := r.broker.Import(r.ctx, d, options); {
	case err != nil:
		return err
	case report.Refused:
		reason := "nothing was imported: " + report.Faults(faultsInReason)
		if !report.Has(admin.Wrong) {
			reason += ". To go on without those, add ?" + control.SkipUnsupportedParameter + "=true"
		}
		gate.Respond(w, http.StatusBadRequest, control.Refusal{Kind: string(admin.ErrInvalid), Reason: reason, Report: &report})
	case options.DryRun || r.flag(control.ReportParameter):
		gate.Answer(w, report, nil)
	default:
		gate.Answer(w, nil, nil)
	}
	return nil
}

// upload returns the body or, if that is a form as RabbitMQ's page sends, its file.
func (r request) upload() (file []byte, _ error) {
	form, err := r.MultipartReader()
	if errors.Is(err, http.ErrNotMultipart) {
		return io.ReadAll(r.Body)
	}
	files := 0
	for err == nil {
		part, failure := form.NextPart()
		switch err = failure; {
		case err != nil:
		case part.FormName() == "file":
			files++
			file, err = io.ReadAll(part)
		case slices.Contains(importOptions, part.FormName()):
			return nil, admin.ErrInvalid.Errorf("%s belongs in the query, and not in the form", part.FormName())
		}
	}
	if err != io.EOF { //nolint:errorlint // a wrapped one is a form that is cut short
		return nil, admin.ErrInvalid.Errorf("the form cannot be read: %v", err)
	} else if files != 1 {
		return nil, admin.ErrInvalid.Errorf(`the form must have one field named "file", and has %d`, files)
	}
	return file, nil
}
