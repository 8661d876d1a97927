package agent

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/audit"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/throttle"
	"github.com/warrenmq/warren/broker/admin"
)

// This file keeps the audit trail. The node that is asked writes an entry, and has it
// stored on a majority before anything is done, so that no failover can lose it.

const (
	auditName = "audit.log"
	// auditExchangeRoute is where peers compare trails.
	auditExchangeRoute = control.AuditRoute + "/exchange"
	// auditPatience is short, since it is when disks and peers fail that operators must be able to act.
	auditPatience = time.Second
	auditEntries  = 1000
)

type auditing struct {
	trail   *audit.Trail
	linksMu sync.Mutex
	links   map[string]*audit.Link
}

func (g *gateNode) openTrail() {
	var err error
	if g.trail, err = audit.Open(filepath.Join(g.cfg.DataDir, auditName)); err != nil {
		g.Log.Warn("doing without a part of this disk's audit trail, which the other nodes will supply", "error", err)
	}
}

func (g *gateNode) routeAudit(t gate.Table) {
	t.Add("POST "+auditExchangeRoute, gate.Peers, audit.MaxMessageBytes, gate.Unaudited, handlePeer(func(ctx context.Context, m audit.Message) (audit.Message, error) {
		return g.trail.Answer(ctx, m)
	}))
	t.Read(control.AuditRoute, gate.Administrator, func(w http.ResponseWriter, request *http.Request) {
		query := request.URL.Query()
		last, err := strconv.Atoi(cmp.Or(query.Get("last"), strconv.Itoa(auditEntries)))
		if err != nil || last < 0 {
			gate.Answer(w, nil, admin.ErrInvalid.Errorf("last must be a number of entries, or 0 for all"))
			return
		}
		found := g.readTrail(request.Context())
		found.Entries = slices.DeleteFunc(found.Entries, func(e control.AuditEntry) bool { return query.Has("user") && e.User != query.Get("user") })
		if last > 0 {
			found.Entries = found.Entries[max(len(found.Entries)-last, 0):]
		}
		gate.Answer(w, found, nil)
	})
}

// heardLinks starts afresh with a peer that has been away.
func (g *gateNode) heardLinks() map[string]*audit.Link {
	g.linksMu.Lock()
	defer g.linksMu.Unlock()
	links := map[string]*audit.Link{}
	for _, peer := range g.mesh.Peers() {
		if peer.Contact != gossip.Heard {
			continue
		}
		if links[peer.Name] = g.links[peer.Name]; links[peer.Name] == nil {
			links[peer.Name] = g.trail.Link(func(ctx context.Context, question audit.Message) (answer audit.Message, err error) {
				err = g.askPeer(ctx, peer.Name, http.MethodPost, auditExchangeRoute, question, &answer)
				return answer, err
			})
		}
	}
	g.links = links
	return links
}

// spreadTrail returns once a majority has stored the trail, or all in touch have tried. The rest goes on behind.
func (g *gateNode) spreadTrail() {
	stores := []func(context.Context) error{g.trail.Flush}
	for _, link := range g.heardLinks() {
		stores = append(stores, link.Push)
	}
	results, impatient := make(chan error, len(stores)), time.After(auditPatience)
	for _, store := range stores {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
			defer cancel()
			results <- store(ctx)
		}()
	}
	lacking := len(g.nodeNames())/2 + 1
	for left := len(stores); left > 0 && lacking > 0; left-- {
		select {
		case err := <-results:
			if err == nil {
				lacking--
			}
		case <-impatient:
			return
		}
	}
}

func (g *gateNode) keepTrail(ctx context.Context) { every(ctx, housekeepingInterval, g.spreadTrail) }

func (g *gateNode) readTrail(ctx context.Context) control.Audit {
	ctx, cancel := context.WithTimeout(ctx, g.cfg.Timeouts.Handover)
	defer cancel()
	links, peers := g.heardLinks(), g.peerNames()
	var pulls sync.WaitGroup
	for i, peer := range peers {
		pulls.Go(func() {
			if link := links[peer]; link != nil && link.Pull(ctx) == nil {
				peers[i] = ""
			}
		})
	}
	pulls.Wait()
	return control.Audit{Entries: g.trail.Entries(), Missed: append([]string{}, slices.DeleteFunc(peers, func(peer string) bool { return peer == "" })...)}
}

func (g *gateNode) Announce(_ context.Context, entry control.AuditEntry) func(control.Outcome) {
	entry.At, entry.Node = time.Now(), g.cfg.Node
	id, entry := g.trail.Begin(entry)
	g.spreadTrail()
	return func(outcome control.Outcome) {
		g.trail.Conclude(id, outcome)
		go g.spreadTrail()
		entry.Outcome = outcome
		g.logAudit(entry)
	}
}

// Refused waits for nothing, since anyone can cause it.
func (g *gateNode) Refused(entry control.AuditEntry) {
	entry.At, entry.Node = time.Now(), g.cfg.Node
	if own, _ := g.ownAccount(context.Background(), entry.User); entry.Action == control.ActionLogin && own.Account.Name == "" {
		entry.User = control.UnknownUser // it may be a password in the wrong field
	}
	if entry, isNew := g.trail.Refuse(entry); isNew {
		g.logAudit(entry)
	}
}

func (g *gateNode) logAudit(e control.AuditEntry) {
	g.Log.Info("audit", "action", e.Action, "details", e.Details, "outcome", e.Outcome, "user", e.User, "source", e.Source, "via", e.Via)
}

// amqpLogins audits the broker's refusals, and counts them apart from those over HTTP.
type amqpLogins struct {
	*gateNode
	guesses *throttle.Throttle
}

func (l amqpLogins) Begin(from netip.Addr, user, password string) (suspect bool, end func(accepted bool)) {
	succeeded, wait := l.guesses.Admit(time.Now(), from, user, password)
	return wait > 0, func(accepted bool) {
		if !accepted {
			l.Refused(control.AuditEntry{User: user, Source: from.String(), Via: control.ViaAMQP, Action: control.ActionLogin})
		} else if wait == 0 {
			succeeded()
		}
	}
}
