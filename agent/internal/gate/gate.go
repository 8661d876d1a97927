package gate

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/session"
	"github.com/warrenmq/warren/agent/internal/throttle"
	"github.com/warrenmq/warren/broker/admin"
)

const (
	// requestTimeout is for the headers, and again for a body, which gets a second more for each slowestBytesPerSecond.
	requestTimeout        = 10 * time.Second
	slowestBytesPerSecond = 256 << 10
	// maxInquiriesPerSecond bounds the questions to other nodes that strangers can cause.
	maxInquiriesPerSecond = 100
)

// Node is what a gate needs of the agent.
type Node interface {
	// Account reads the node's own copy, which may be stale. It is not held if there is none.
	Account(user string) (account admin.Account, held bool)
	// Inquire gets the best account that is to be had, and says whether that is sure to be current.
	Inquire(ctx context.Context, user string) (account admin.Account, current bool, err error)
	// DialActive waits out a failover. It returns no connection if this node is the active.
	DialActive(ctx context.Context) (net.Conn, error)
	// Epoch is the one that this node leads, or 0.
	Epoch() uint64

	SessionKeys() [][]byte
	LoggedOut(session.Token) bool
	LogOut(context.Context, session.Token)

	// Announce records what is about to be done, and returns how to add its outcome.
	Announce(context.Context, control.AuditEntry) (conclude func(control.Outcome))
	// Refused records a login or a change that was not let through.
	Refused(control.AuditEntry)
}

// Gate serves tables on a node's control socket, its peer port and its HTTP ports.
type Gate struct {
	node        Node
	guesses     *throttle.Throttle
	inquiries   *rate.Limiter
	crossOrigin http.CrossOriginProtection
}

// New returns a gate that counts wrong passwords in guesses.
func New(node Node, guesses *throttle.Throttle) *Gate {
	return &Gate{node: node, guesses: guesses, inquiries: rate.NewLimiter(maxInquiriesPerSecond, maxInquiriesPerSecond)}
}

// Name returns a wildcard of the route, or "" if it has none of that name.
func Name(r *http.Request, wildcard string) string {
	name, _ := url.PathUnescape(r.PathValue(wildcard)) // which EscapedPath made
	return name
}

// dispatch finds a request's route. The mux takes a segment that decodes to "/" for a trailing
// slash, and drops an empty one. So it is given the path still encoded, and never the latter.
func dispatch(t Table, forPeers bool, enter func(http.ResponseWriter, *http.Request, *Route)) http.HandlerFunc {
	mux := http.NewServeMux()
	for _, route := range t.routes {
		if forPeers || route.Access != Peers {
			mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) { enter(w, r, route) })
		}
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if t.page != nil && reads(r) && !strings.HasPrefix(r.URL.Path, "/api/") {
			t.page.ServeHTTP(w, r)
		} else {
			Answer(w, nil, admin.ErrNotFound.Errorf("there is no route %.20s %.200s", r.Method, r.URL.Path))
		}
	})
	return func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = r.URL.EscapedPath(), ""
		if strings.Contains(r.URL.Path, "//") {
			Answer(w, nil, admin.ErrInvalid.Errorf(`a name in the path is empty; write the virtual host "/" as %%2F`))
			return
		}
		if _, err := url.ParseQuery(r.URL.RawQuery); err != nil { // URL.Query would drop the pair, which may be a guard
			Answer(w, nil, admin.ErrInvalid.Errorf("the query cannot be read (%v); join its parts with &, and percent-encode their values", err))
			return
		}
		if reads(r) && strings.HasPrefix(r.URL.Path, "/api/") && r.URL.Path != "/api/" { // clients ask for "users/"
			r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
		}
		mux.ServeHTTP(w, r)
	}
}

// admit serves an operator who may use the route.
func (g *Gate) admit(w http.ResponseWriter, r *http.Request, route *Route, caller Caller) {
	withBody(w, caller.on(r), route, func(r *http.Request, body []byte) {
		if route.audit.action == "" {
			g.pass(w, r, route, caller)
			return
		}
		conclude := g.node.Announce(r.Context(), describe(r, route, caller, body))
		watched := &statusWatcher{ResponseWriter: w}
		g.pass(watched, r, route, caller)
		conclude(watched.outcome())
	})
}

// pass has the right node serve a request. It never sends one twice.
func (g *Gate) pass(w http.ResponseWriter, r *http.Request, route *Route, caller Caller) {
	if !route.onActive {
		route.Serve(w, r)
		return
	}
	r, cancel := route.bound(r)
	defer cancel()
	switch conn, err := g.node.DialActive(r.Context()); {
	case err != nil:
		Answer(w, nil, err)
	case conn != nil:
		forward(w, r, caller, conn)
	default:
		g.serveAsActive(w, r, route, caller)
	}
}

// serveAsActive judges the caller again, since the copy that let them in may have been stale.
func (g *Gate) serveAsActive(w http.ResponseWriter, r *http.Request, route *Route, caller Caller) {
	if !caller.trusted {
		account, held := g.node.Account(caller.credential.User)
		err := errLoginFailed
		if caller = caller.as(account); !held {
			err = errors.New("the node that was active no longer is; try again")
		} else if g.proves(caller.credential, account) {
			err = caller.mayUse(route, r)
		}
		if err != nil {
			Answer(w, nil, err)
			return
		}
	}
	if err := g.checkEpoch(r); err != nil {
		Answer(w, nil, err)
		return
	}
	route.Serve(w, caller.on(r))
}

func (route *Route) bound(r *http.Request) (*http.Request, context.CancelFunc) {
	if !route.onActive || route.body == Streamed {
		return r, func() {}
	}
	ctx, cancel := context.WithTimeout(r.Context(), route.Timeout)
	return r.WithContext(ctx), cancel
}

// withBody reads all of a body that has a limit before it serves, so that a slow client holds nothing up.
func withBody(w http.ResponseWriter, r *http.Request, route *Route, serve func(*http.Request, []byte)) {
	connection := http.NewResponseController(w)
	r = r.WithContext(r.Context())
	if route.body == Streamed {
		_, _ = connection.EnableFullDuplex(), connection.SetReadDeadline(time.Time{}) // which HTTP/1 always supports
		r.Body = io.NopCloser(r.Body)                                                 // or forwarding would close it
		serve(r, nil)
		linger(connection, r.Body)
		return
	}
	_ = connection.SetReadDeadline(time.Now().Add(requestTimeout + time.Duration(route.body/slowestBytesPerSecond)*time.Second))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(route.body)))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		Answer(w, nil, refuse(http.StatusRequestEntityTooLarge, string(admin.ErrInvalid), "the body is too large: this route takes up to %d bytes", route.body))
	} else if err != nil {
		Answer(w, nil, admin.ErrInvalid.Errorf("cannot read the body: %v", err))
	} else {
		_ = connection.SetReadDeadline(time.Time{}) // or it would end the request's context
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		serve(r, body)
	}
}

// linger lets a client that is still sending read its answer. To hang up would give it only a broken pipe.
func linger(connection *http.ResponseController, body io.Reader) {
	if connection.Flush() == nil && connection.SetReadDeadline(time.Now().Add(requestTimeout)) == nil {
		_, _ = io.Copy(io.Discard, body)
	}
}
