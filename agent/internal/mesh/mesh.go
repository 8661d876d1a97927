// Package mesh connects the nodes of a cluster. One port carries heartbeats,
// the volume's links, the brokers' streams and forwarded commands, each on
// connections of its own, all under mutual TLS. ALPN names the protocol and its version.
//
// Start at [Mesh.Run]. Each protocol has a file: heartbeat.go, volume.go, streams.go and, for commands, dial.go.
package mesh

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/internal/clients"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/pki"
)

const (
	heartbeatProtocol = "warren-heartbeat/1"
	volumeProtocol    = "warren-volume/1"
	streamProtocol    = "warren-streams/1"
	commandProtocol   = "http/1.1"

	handshakeTimeout = 2 * time.Second
)

// Config is what a mesh needs besides a roster.
type Config struct {
	Self string
	// Port is every node's.
	Port        uint16
	Credentials *pki.Credentials
	// Heartbeat is how often Beat is called at least.
	Heartbeat, Silence time.Duration
	// Changed is called when a peer has news, or has fallen silent or become unreachable.
	Changed func()
	// Greeted is called when a member of any cluster has dialled this node.
	Greeted func(Greeting)
}

// Mesh is one node's connections to the others.
type Mesh struct {
	cfg Config
	// Clients is the list of client connections that rides on the heartbeats.
	Clients *clients.Table
	born    time.Time

	mu  sync.Mutex
	own gossip.Report
	// seat is this node's own. peers and ports are replaced, never edited, and rewired is then closed.
	seat    gossip.Seat
	peers   []*peer
	ports   []*port
	rewired chan struct{}
	// keyLife ends when the credentials change.
	keyLife    context.Context
	endKeyLife context.CancelFunc
	// edition counts the reports that have replaced the first.
	edition uint64
	// news is closed and replaced when there is something to send.
	news chan struct{}
	// publishedAt and awakeSince notice a pause of this process, during which
	// the peers' silence means nothing.
	publishedAt, awakeSince time.Time
	// everAccepted is set once any peer has turned out to have the same cookie.
	everAccepted bool
	volume       *volumeLinks
	streams      *streamLinks
	// trunks are by the peer's name. trunkNews is closed and replaced when one has come, or is wanted.
	trunks    map[string]*trunk
	trunkNews chan struct{}
}

// New returns a mesh that will first report own.
func New(cfg Config, own gossip.Report) *Mesh {
	now := time.Now()
	m := &Mesh{cfg: cfg, own: own, born: now, publishedAt: now, awakeSince: now, news: make(chan struct{}), rewired: make(chan struct{})}
	m.keyLife, m.endKeyLife = context.WithCancel(context.Background())
	m.trunks, m.trunkNews = map[string]*trunk{}, make(chan struct{})
	m.Clients = clients.NewTable(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.announce()
	})
	return m
}

// Run exchanges heartbeats, and serves commands from peers, until ctx ends.
func (m *Mesh) Run(ctx context.Context, commands http.Handler) {
	var dialling sync.WaitGroup
	defer dialling.Wait()
	dialling.Go(func() {
		forEach(ctx, m, &m.peers, func(p *peer) { m.redial(ctx, p, m.listenTo) })
	})

	server := &http.Server{
		Handler:           commands,
		ReadHeaderTimeout: handshakeTimeout,
		// The dialling side reports a failed handshake, once and by the peer's name.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		TLSNextProto: map[string]func(*http.Server, *tls.Conn, http.Handler){
			heartbeatProtocol: func(_ *http.Server, conn *tls.Conn, _ http.Handler) { m.reportTo(ctx, conn) },
			volumeProtocol:    func(_ *http.Server, conn *tls.Conn, _ http.Handler) { m.acceptLink(conn) },
			streamProtocol:    func(_ *http.Server, conn *tls.Conn, _ http.Handler) { m.acceptTrunk(conn) },
		},
	}
	server.SetKeepAlivesEnabled(false) // so that each command is let in by the cookie of the moment
	context.AfterFunc(ctx, func() { _ = server.Close() })
	security := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return m.security(heartbeatProtocol, volumeProtocol, streamProtocol, commandProtocol), nil
	}}
	forEach(ctx, m, &m.ports, func(p *port) {
		_ = server.Serve(tls.NewListener(sockets{p}, security)) // it ends when the port is closed
	})
}

func (m *Mesh) security(protocols ...string) *tls.Config {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cfg.Credentials.TLS(protocols...)
}

// Publish sends a new report to every peer.
func (m *Mesh) Publish(own gossip.Report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.own, m.publishedAt = own, m.awakeNow()
	m.edition++
	m.tendTrunks(m.publishedAt)
	m.announce()
}

// Beat tells every peer that the last report still holds. If its caller hangs, the node falls silent.
func (m *Mesh) Beat() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.publishedAt = m.awakeNow()
	m.tendTrunks(m.publishedAt)
	m.announce()
}

// Awake reports whether this process has run without a pause for long enough
// to have heard every peer that is there.
func (m *Mesh) Awake() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.awakeNow().Sub(m.awakeSince) >= m.cfg.Silence
}

// awakeNow returns the time, after checking for a pause.
func (m *Mesh) awakeNow() time.Time {
	now := time.Now()
	if now.Sub(m.publishedAt) > m.cfg.Heartbeat+m.cfg.Silence/2 {
		m.awakeSince = now
	}
	return now
}

func (m *Mesh) announce() {
	close(m.news)
	m.news = make(chan struct{})
}

func (m *Mesh) peer(name string) *peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.findPeer(name)
}

func (m *Mesh) findPeer(name string) *peer {
	for _, p := range m.peers {
		if p.seat.Name == name {
			return p
		}
	}
	return nil
}
