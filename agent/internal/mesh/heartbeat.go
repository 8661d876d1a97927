package mesh

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"math"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/clients"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/pki"
)

const (
	// maxBeatBytes has room for a whole list of client connections.
	maxBeatBytes     = 32 << 20
	maxGreetingBytes = 64 << 10
	// minBeatGap keeps a storm of new clients from becoming a storm of beats.
	minBeatGap = 2 * time.Millisecond
)

// beat is one line of JSON. A node dials each peer and reads that peer's beats.
type beat struct {
	// Report is left out unless it is new to the connection.
	Report *gossip.Report `json:"report,omitempty"`
	// Stamp is the sender's clock. Echo is the last Stamp that it had from the
	// reader, so the reader can date the report without comparing clocks.
	Stamp   int64           `json:"stamp"`
	Echo    int64           `json:"echo"`
	Clients *clients.Change `json:"clients,omitempty"`
}

// Greeting is the one line that the dialler sends. By it a node hears of a roster
// from members that it does not dial, since it does not know them or their addresses.
type Greeting struct {
	Charter *gossip.Charter `json:"charter,omitempty"`
	Roster  *gossip.Roster  `json:"roster,omitempty"`
}

func (m *Mesh) greeting() Greeting {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.own.Forgotten {
		return Greeting{}
	}
	return Greeting{Charter: m.own.Charter, Roster: m.own.Roster}
}

// reportTo sends beats to a peer that has dialled this node.
func (m *Mesh) reportTo(ctx context.Context, conn *tls.Conn) {
	m.mu.Lock()
	ctx, cancel := either(ctx, m.keyLife)
	m.mu.Unlock()
	defer cancel()
	var greeting Greeting
	if conn.SetReadDeadline(time.Now().Add(handshakeTimeout)) != nil || json.NewDecoder(io.LimitReader(conn, maxGreetingBytes)).Decode(&greeting) != nil {
		return
	}
	if greeting.Charter != nil && greeting.Roster != nil {
		go m.cfg.Greeted(greeting) // which may wait for the disk
	}
	encoder := json.NewEncoder(conn)
	var feed clients.Feed
	for sent := uint64(math.MaxUint64); ; {
		began := time.Now()
		m.mu.Lock()
		next, news := beat{Stamp: m.born.UnixNano() + int64(began.Sub(m.born))}, m.news
		if sent != m.edition {
			next.Report, sent = new(m.own), m.edition
		}
		if reader := m.findPeer(pki.PeerName(conn)); reader != nil {
			next.Echo = reader.stamp
		}
		m.mu.Unlock()
		next.Clients = m.Clients.Next(&feed)
		if encoder.Encode(next) != nil {
			return
		}
		select {
		case <-news:
			time.Sleep(minBeatGap - time.Since(began))
		case <-ctx.Done():
			return
		}
	}
}

// listenTo reads a peer's beats until the connection fails, and reports whether it had one.
func (m *Mesh) listenTo(ctx context.Context, p *peer) bool {
	conn, err := m.dial(ctx, p.seat, heartbeatProtocol)
	if err != nil {
		m.dialFailed(p, err)
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	if json.NewEncoder(conn).Encode(m.greeting()) != nil {
		return false
	}
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxBeatBytes)
	silence := time.AfterFunc(m.cfg.Silence, m.changed) // which outlasts a connection that breaks
	var report *gossip.Report
	// A fresh connection recovers from a partition sooner than TCP's back-off does.
	for conn.SetReadDeadline(time.Now().Add(2*m.cfg.Silence)) == nil && lines.Scan() {
		var next beat
		if json.Unmarshal(lines.Bytes(), &next) != nil {
			return false
		}
		if report = cmp.Or(next.Report, report); report == nil || report.Roster == nil {
			return false
		}
		accepted, news := m.heard(p, *report, next)
		silence.Reset(m.cfg.Silence)
		if accepted && next.Clients != nil {
			m.Clients.Apply(*next.Clients)
		}
		if news || next.Report != nil {
			m.changed()
		}
	}
	return true
}

// heard says that a beat is news if it ends a silence, or may be the echo that a new active waits for.
func (m *Mesh) heard(p *peer, report gossip.Report, b beat) (accepted, news bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	news = time.Since(p.heardAt) >= m.cfg.Silence || m.own.Role == control.RolePromoting
	m.everAccepted, p.refusing, p.trouble, p.foreign = true, false, nil, nil
	if ours, theirs := m.own.Charter, report.Charter; ours != nil && theirs != nil && ours.Cluster != theirs.Cluster {
		p.trouble, p.report, p.heardAt = errOtherCluster, gossip.Report{}, time.Time{}
		return false, news
	} else if ours != nil && theirs != nil && ours.Generation != theirs.Generation {
		p.foreign, p.report, p.heardAt = &theirs.Generation, gossip.Report{}, time.Time{}
		return false, news
	}
	p.report, p.stamp, p.heardAt = report, b.Stamp, time.Now()
	// An echo from outside this process's life is of an earlier process.
	p.echoedAt = time.Time{}
	if age := time.Duration(b.Echo - m.born.UnixNano()); age >= 0 && age <= time.Since(m.born) {
		p.echoedAt = m.born.Add(age)
	}
	return true, news
}
