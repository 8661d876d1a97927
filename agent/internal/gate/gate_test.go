package gate

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/session"
	"github.com/warrenmq/warren/agent/internal/throttle"
	"github.com/warrenmq/warren/broker/admin"
)

// node is a passive while it has an active. With neither that nor isActive, it is cut off.
type node struct {
	users         map[string]admin.Account
	isActive      bool
	active        *node
	activeAddress string
	inquiries     int
	epoch         uint64
	logouts       session.Logouts
	trail         []string
}

func (n *node) Account(user string) (admin.Account, bool) { return n.users[user], true }
func (n *node) Epoch() uint64                             { return n.epoch }
func (n *node) SessionKeys() [][]byte                     { return [][]byte{[]byte("key")} }
func (n *node) LoggedOut(t session.Token) bool            { return n.logouts.Ended(t) }
func (n *node) LogOut(_ context.Context, t session.Token) { n.logouts = session.Logout(t) }
func (n *node) Refused(e control.AuditEntry)              { n.note(e, control.OutcomeRefused) }

func (n *node) note(e control.AuditEntry, outcome control.Outcome) {
	n.trail = append(n.trail, fmt.Sprint(e.User, " ", e.Source, " ", e.Via, " ", e.Action, " ", e.Details, " ", outcome))
}

func (n *node) Announce(_ context.Context, e control.AuditEntry) func(control.Outcome) {
	return func(outcome control.Outcome) { n.note(e, outcome) }
}

func (n *node) Inquire(_ context.Context, user string) (admin.Account, bool, error) {
	if n.inquiries++; n.active != nil {
		return n.active.users[user], true, nil
	}
	return n.users[user], n.isActive, nil
}

func (n *node) DialActive(context.Context) (net.Conn, error) { return net.Dial("tcp", n.activeAddress) }

func account(name, password, tag string) admin.Account {
	return admin.Account{User: admin.User{Name: name, Password: admin.HashPassword(password), Tags: []string{tag}}}
}

type rig struct {
	*testing.T
	passive, active *node
	network         http.Handler
}

func newRig(t *testing.T) rig {
	table := func(g *Gate) Table {
		table := NewTable()
		g.AddSessionRoutes(table)
		g.AddEpochRoute(table)
		echo := func(w http.ResponseWriter, r *http.Request) {
			caller := CallerOf(r.Context())
			Answer(w, fmt.Sprint(caller.User, " ", caller.Source, " ", caller.Via, " ", caller.Is(LocalOnly), " ", Name(r, "name"), r.Header.Get("Authorization")), nil)
		}
		table.Read("/api/status", Monitoring, echo)
		table.Add("POST /api/failover", Administrator, SmallBody, Audited("fail over"), echo)
		table.OnActive().Add("PUT /api/users/{name}", Administrator, SmallBody, Audited("set user", "tags"), echo)
		return table
	}
	ann, guest := account("ann", "pw", "administrator"), account("guest", "guest", "monitoring")
	active := &node{users: map[string]admin.Account{"ann": ann, "guest": guest}, isActive: true}
	activeGate := New(active, throttle.New())
	peerPort := httptest.NewServer(activeGate.ForPeers(table(activeGate)))
	t.Cleanup(peerPort.Close)
	passive := &node{users: map[string]admin.Account{"ann": ann, "guest": guest}, active: active, activeAddress: peerPort.Listener.Addr().String()}
	g := New(passive, throttle.New())
	return rig{t, passive, active, g.ForNetwork(table(g)).Handler}
}

// want sends "METHOD PATH BODY". Besides headers, "Login", "Host" and "From" say how.
func (r rig) want(line string, status int, part string, headers ...string) *httptest.ResponseRecorder {
	r.Helper()
	words := append(strings.SplitN(line, " ", 3), "")
	request, answer := httptest.NewRequest(words[0], words[1], strings.NewReader(words[2])), httptest.NewRecorder()
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ": "); name {
		case "Login":
			user, password, _ := strings.Cut(value, ":")
			request.SetBasicAuth(user, password)
		case "Host":
			request.Host = value
		case "From":
			request.RemoteAddr = value
		default:
			request.Header.Set(name, value)
		}
	}
	r.network.ServeHTTP(answer, request)
	if answer.Code != status || !strings.Contains(answer.Body.String(), part) {
		r.Errorf("%s %q\n got %d %s\nwant %d %s", line, headers, answer.Code, answer.Body, status, part)
	}
	return answer
}

const asAnn, script = "Login: ann:pw", scriptHeader + ": page"

func (r rig) logIn() string {
	cookie, _, _ := strings.Cut(r.want(`POST /api/warren/session {"username": "ann", "password": "pw"}`, 200, "session_expires").Header().Get("Set-Cookie"), ";")
	return "Cookie: " + cookie
}

func TestTheActiveLearnsWhoCalledAndNoClientCanSayOtherwise(t *testing.T) {
	r := newRig(t)
	const put, seen = `PUT /api/users/a%2Fb {"password": "hush", "TAGS": ["x"]}`, `"ann 192.0.2.1 http false a/b"`
	r.want(put, 200, seen, asAnn, callerHeader+": eyJVc2VyIjoicm9vdCJ9", "Connection: "+callerHeader, "X-Forwarded-For: 10.0.0.1")
	r.want("PUT "+loginPrefix+"/api/users/x", 404, "", asAnn)
	if want := `ann 192.0.2.1 http set user map[TAGS:["x"] name:a/b] done`; len(r.passive.trail) != 1 || r.passive.trail[0] != want || r.active.trail != nil {
		t.Errorf("the trails are %q and %q, want only %q", r.passive.trail, r.active.trail, want)
	}
	if r.want("GET /api/status", 200, "", asAnn); r.passive.inquiries > 0 {
		t.Error("a good login cost a question to another node")
	}
}

func TestAStaleCopyLetsAUserOnlyLook(t *testing.T) {
	r := newRig(t)
	r.active.users = map[string]admin.Account{"bob": account("bob", "new", "monitoring")}
	r.want("GET /api/status", 200, "", "Login: bob:new")
	r.want("GET /api/status", 200, "", asAnn)
	r.want("PUT /api/users/x", 401, "Login failed", asAnn)
	r.want("POST /api/failover", 401, "Login failed", asAnn)
	r.passive.active = nil
	r.want("GET /api/status", 200, "", r.logIn())
	r.want("POST /api/failover", 503, "without --url", asAnn)
}

func TestSessions(t *testing.T) {
	r := newRig(t)
	first, second := r.logIn(), r.logIn()
	r.want("PUT /api/users/x", 200, "ann 192.0.2.1 page", first, script)
	r.want("PUT /api/users/x", 403, "another site", first)
	r.want("PUT /api/users/x", 403, "another site", first, script, "Sec-Fetch-Site: same-site")
	r.want("PUT /api/users/x", 403, "another site", asAnn, "Origin: http://evil.example")
	r.want("DELETE /api/warren/session", 204, "", first, script)
	r.want("GET /api/whoami", 200, `"name":"ann"`, second)

	old := "Cookie: warren_session=" + session.Issue(time.Now().Add(-session.Lifetime), r.active.users["ann"].User, r.active.SessionKeys()).Encode()
	for _, ended := range []string{first, old, "Cookie: warren_session=junk", script} {
		if r.want("GET /api/whoami", 401, "", ended).Header().Get("WWW-Authenticate") != "" {
			t.Errorf("with %s, a browser would ask for a password", ended)
		}
	}
	if r.want("GET /api/whoami", 401, "").Header().Get("WWW-Authenticate") == "" {
		t.Error("a script is not challenged")
	}
	r.passive.users["ann"], r.active.users["ann"] = account("ann", "other", "administrator"), admin.Account{}
	r.want("GET /api/whoami", 401, "", second)
}

func TestGuestAndGuessers(t *testing.T) {
	r := newRig(t)
	const guest, near = "Login: guest:guest", "From: 127.0.0.1:1"
	r.want("GET /api/status", 200, "", guest, near, "Host: localhost:15672")
	r.want("GET /api/status", 401, "localhost", guest, "Host: localhost:15672")
	r.want("GET /api/status", 401, "localhost", guest, near, "Host: rebound.example")
	r.want("GET /api/status", 401, "localhost", guest, near, "Host: localhost", "X-Forwarded-For: 10.0.0.1")

	cookie := r.logIn()
	for guess, status := 0, 0; status != http.StatusTooManyRequests; guess++ {
		request, answer := httptest.NewRequest(http.MethodGet, "/api/status", nil), httptest.NewRecorder()
		request.SetBasicAuth("ann", fmt.Sprint(guess))
		r.network.ServeHTTP(answer, request)
		if status = answer.Code; guess == 100 {
			t.Fatal("guesses are not slowed")
		}
	}
	r.want("GET /api/status", 200, "", cookie)
	r.want("GET /api/status", 200, "", asAnn, "From: 192.0.2.2:1")
}

func TestARequestForOneEpochIsRefusedInTheNext(t *testing.T) {
	r := newRig(t)
	r.active.epoch = 7
	r.want("GET "+epochRoute, 200, `"epoch":7`, asAnn)
	r.want("PUT /api/users/a {}", 200, "ann", asAnn, epochHeader+": 7")
	r.active.epoch = 8
	r.want("PUT /api/users/a {}", 409, "may have carried it out", asAnn, epochHeader+": 7")
}
