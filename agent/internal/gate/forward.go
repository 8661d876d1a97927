package gate

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
)

const (
	// callerHeader is read only on the peer port, where none but nodes can connect.
	callerHeader = "Warren-Caller"
	// loginPrefix starts the path of a request that came with a login. A node that
	// would overlook the header finds no such route, and so cannot take it for a peer's own.
	loginPrefix = "/with-login"
)

// envelope is a caller on the way to the active. It has no rights, which the active works out itself.
type envelope struct {
	User, Source string
	Via          control.Via
	Credential   credential
	// Patience is how much longer the node that passes it on will wait, or 0 for no limit.
	Patience time.Duration
}

// forward has the node at the other end of conn answer the request, and closes conn.
func forward(w http.ResponseWriter, r *http.Request, caller Caller, conn net.Conn) {
	defer conn.Close()
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			out := p.Out
			if !caller.trusted {
				out.URL.Path = loginPrefix + out.URL.Path
			}
			out.URL.Scheme, out.URL.Host, out.URL.RawPath = "http", "warrend", out.URL.Path
			out.URL.Path, _ = url.PathUnescape(out.URL.RawPath)
			out.URL.RawQuery = p.In.URL.RawQuery
			for _, name := range []string{"Authorization", "Cookie", "Connection", "Upgrade"} {
				out.Header.Del(name)
			}
			var patience time.Duration
			if deadline, has := r.Context().Deadline(); has {
				patience = time.Until(deadline)
			}
			sealed, _ := json.Marshal(envelope{caller.User, caller.Source, caller.Via, caller.credential, patience}) // which cannot fail
			out.Header.Set(callerHeader, base64.StdEncoding.EncodeToString(sealed))
		},
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
			DisableKeepAlives: true,
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) { Answer(w, nil, Explain(r, err)) },
	}
	proxy.ServeHTTP(w, r)
}

// ForPeers serves other nodes: their own requests, and those that they pass on, which they have audited.
func (g *Gate) ForPeers(t Table) http.Handler {
	enter := func(trusted bool) http.Handler {
		return dispatch(t, trusted, func(w http.ResponseWriter, r *http.Request, route *Route) {
			if !trusted && !route.onActive {
				Answer(w, nil, admin.ErrNotFound.Errorf("%s is not for passing on", route.Pattern))
				return
			}
			var from envelope
			if sealed, err := base64.StdEncoding.DecodeString(r.Header.Get(callerHeader)); err == nil {
				_ = json.Unmarshal(sealed, &from) // without one, no login is proved
			}
			if from.Patience != 0 {
				ctx, cancel := context.WithTimeout(r.Context(), from.Patience)
				defer cancel()
				r = r.WithContext(ctx)
			}
			withBody(w, r, route, func(r *http.Request, _ []byte) {
				r, cancel := route.bound(r)
				defer cancel()
				g.serveAsActive(w, r, route, Caller{User: from.User, Source: from.Source, Via: from.Via, credential: from.Credential, trusted: trusted})
			})
		})
	}
	own, passedOn := enter(true), http.StripPrefix(loginPrefix, enter(false))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, loginPrefix) {
			passedOn.ServeHTTP(w, r)
		} else {
			own.ServeHTTP(w, r)
		}
	})
}
