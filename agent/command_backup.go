package agent

import (
	"io"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

// This file is agentctl backup and restore.

const (
	// transferStall is how long a client may hold up a backup or a restore.
	transferStall = time.Minute
	// restoreSlackBytes must be free besides a backup's size, for the index and the volume's next files.
	restoreSlackBytes = 128 << 20
)

func (a *agent) routeTransfers(t gate.Table) {
	t.OnActive().Add("GET "+control.BackupRoute, gate.Administrator, gate.Streamed, gate.Audited("back up", control.SkipDownParameter), a.sendBackup)
	t.OnActive().Add("POST "+control.RestoreRoute, gate.Administrator, gate.Streamed, gate.Audited("restore"), a.takeBackup)
}

func (a *agent) sendBackup(w http.ResponseWriter, r *http.Request) {
	s, err := a.activeBroker()
	if err != nil {
		gate.Answer(w, nil, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	out := &download{to: w}
	done, err := s.service.Backup(r.Context(), out, admin.BackupOptions{SkipDown: r.URL.Query().Has(control.SkipDownParameter)})
	if err == nil {
		a.Log.Info("sent a backup", "block", done.Block, "messages", done.Messages, "missing_messages", done.MissingMessages, "skipped_queues", len(done.Skipped), "bytes", done.Bytes)
		return
	}
	a.Log.Warn("a backup has failed", "error", err)
	if !out.begun {
		gate.Answer(w, nil, err)
	}
}

func (a *agent) takeBackup(w http.ResponseWriter, r *http.Request) {
	done, err := a.restore(w, r)
	if err != nil {
		a.Log.Warn("a restore has failed", "error", err)
	} else {
		a.Log.Info("restored a backup", "taken", done.Taken, "queues", done.Queues, "messages", done.Messages)
	}
	gate.Answer(w, done, err)
}

func (a *agent) restore(w http.ResponseWriter, r *http.Request) (done control.Restore, err error) {
	s, err := a.activeBroker()
	if err != nil {
		return done, err
	}
	if r.ContentLength < 0 {
		return done, admin.ErrInvalid.Errorf("the request must have a Content-Length")
	}
	need := uint64(r.ContentLength) + restoreSlackBytes
	if h := a.shared.hold.Load(); h != nil && !h.layout.HasRoom(need) {
		return done, admin.ErrRefused.Errorf("this backup needs %s free, which the shared disk lacks; use a larger one", humanize.IBytes(need))
	} else if h == nil && !a.dir.HasRoom(need) {
		return done, admin.ErrRefused.Errorf("this backup needs %s free on each node, which %s lacks in %s; make room there",
			humanize.IBytes(need), a.cfg.Node, a.cfg.DataDir)
	}
	if !s.restoring.CompareAndSwap(false, true) {
		return done, errRestoring
	}
	defer s.restoring.Store(false)
	done.Epoch = a.current().ledEpoch
	done.Backup, err = s.service.Restore(r.Context(), upload{r.Body, http.NewResponseController(w)})
	return done, err
}

// download passes each write on at once, and gives up on a client that stalls.
type download struct {
	to    http.ResponseWriter
	begun bool
}

func (d *download) Write(data []byte) (int, error) {
	d.begun = true
	connection := http.NewResponseController(d.to)
	if err := connection.SetWriteDeadline(time.Now().Add(transferStall)); err != nil {
		return 0, err
	}
	n, err := d.to.Write(data)
	if err != nil {
		return n, err
	}
	return n, connection.Flush()
}

// upload gives up on a client that stalls.
type upload struct {
	body       io.Reader
	connection *http.ResponseController
}

func (u upload) Read(into []byte) (int, error) {
	if err := u.connection.SetReadDeadline(time.Now().Add(transferStall)); err != nil {
		return 0, err
	}
	return u.body.Read(into)
}
