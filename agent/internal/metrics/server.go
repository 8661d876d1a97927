// Package metrics is a node's port for Prometheus. It works only when it is
// scraped, asks no other node, and leaves out what does not answer in time.
//
// Start at collector.Collect, which makes one page. The series are in cluster.go, broker.go, links.go and process.go.
package metrics

import (
	"bytes"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
	"golang.org/x/net/netutil"
)

const (
	maxConnections = 64
	maxHeaderBytes = 16 << 10
	requestTimeout = 10 * time.Second
	idleTimeout    = 90 * time.Second
	// A page is reused for reuseFactor times as long as it took to make, which bounds what strangers can make the node do.
	reuseFactor = 9
	maxReuse    = 5 * time.Second
)

// Server answers scrapes.
type Server struct{ http http.Server }

// NewServer returns one that listens nowhere yet.
func NewServer(node Node, events *Events, log *slog.Logger) *Server {
	mux := http.NewServeMux()
	for route, perObject := range map[string]bool{"/metrics": false, "/metrics/per-object": true} {
		registry := prometheus.NewRegistry()
		registry.MustRegister(newCollector(node, perObject), events.commits, events.takeovers, events.fences,
			collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		mux.Handle("GET "+route, &page{gatherer: registry})
	}
	return &Server{http.Server{
		Handler:     mux,
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug), // strangers could fill the log
	}}
}

// Serve returns once the server or the listener is closed.
func (s *Server) Serve(l net.Listener) { _ = s.http.Serve(netutil.LimitListener(l, maxConnections)) }

// Close closes the listeners and the connections.
func (s *Server) Close() { _ = s.http.Close() }

type page struct {
	gatherer prometheus.Gatherer

	mu sync.Mutex
	// text is nil unless it may be reused.
	text []byte
}

func (p *page) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	text, err := p.current()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(text)
}

func (p *page) current() ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text != nil {
		return p.text, nil
	}
	began := time.Now()
	families, err := p.gatherer.Gather()
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return nil, err
		}
	}
	p.text = text.Bytes()
	time.AfterFunc(min(reuseFactor*time.Since(began), maxReuse), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.text = nil
	})
	return p.text, nil
}
