package gate

import (
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/control"
)

const (
	maxConnections          = 1024
	maxConnectionsPerSource = 128
	maxHeaderBytes          = 16 << 10
	idleTimeout             = 30 * time.Second
	// A client must take each piece of an answer within writeStall.
	writeStall = time.Minute
	pieceBytes = 256 << 10
)

// ForNetwork serves the HTTP ports, where every route that is not Public needs a login.
func (g *Gate) ForNetwork(t Table) *http.Server {
	routes := dispatch(t, false, g.checkAndAdmit)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("X-Frame-Options", "DENY")
			routes(stallLimitedWriter{w}, r)
		}),
		ReadTimeout: requestTimeout, WriteTimeout: writeStall, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ConnState: (&connectionLimiter{bySource: map[netip.Addr]int{}}).count,
		Protocols: new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	return server
}

func (g *Gate) checkAndAdmit(w http.ResponseWriter, r *http.Request, route *Route) {
	caller, found := claimOf(r)
	if g.crossOrigin.Check(r) != nil || caller.Via == control.ViaPage && !reads(r) && !fromScript(r) {
		Answer(w, nil, refuse(http.StatusForbidden, control.NotAuthorised,
			"this request may come from another site's page: a browser must send it from the same origin, and a session needs the header %s", scriptHeader))
		return
	}
	if route.Access == Public {
		g.admit(w, r, route, Caller{Source: caller.Source, Via: caller.Via})
		return
	}
	err := errNoLogin
	if found {
		caller, err = g.authorise(w, r, route, caller)
	}
	if err == nil {
		g.admit(w, r, route, caller)
		return
	}
	if isLoginError(err) && caller.Via != control.ViaPage && !fromScript(r) { // a browser would put up its own prompt
		w.Header().Set("WWW-Authenticate", `Basic realm="Warren", charset="UTF-8"`)
	}
	Answer(w, nil, err)
}

// stallLimitedWriter gives up on a client that stops reading, however long the handler has taken.
type stallLimitedWriter struct{ http.ResponseWriter }

func (w stallLimitedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w stallLimitedWriter) extend() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeStall))
}

func (w stallLimitedWriter) WriteHeader(status int) {
	w.extend()
	w.ResponseWriter.WriteHeader(status)
}

func (w stallLimitedWriter) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		w.extend()
		var n int
		n, err = w.ResponseWriter.Write(data[written:min(written+pieceBytes, len(data))])
		written += n
	}
	return written, err
}

// connectionLimiter closes the connections that are too many, so that one source cannot keep out the others.
type connectionLimiter struct {
	mu       sync.Mutex
	total    int
	bySource map[netip.Addr]int
}

func (c *connectionLimiter) count(conn net.Conn, state http.ConnState) {
	if state != http.StateNew && state != http.StateClosed {
		return
	}
	source := addressOf(conn.RemoteAddr().String())
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateClosed {
		c.total--
		if c.bySource[source]--; c.bySource[source] == 0 {
			delete(c.bySource, source)
		}
		return
	}
	c.total++
	if c.bySource[source]++; c.total > maxConnections || c.bySource[source] > maxConnectionsPerSource {
		_ = conn.Close()
	}
}

func addressOf(hostPort string) netip.Addr {
	address, _ := netip.ParseAddrPort(hostPort)
	return address.Addr().Unmap()
}
