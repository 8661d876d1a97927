package agent

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/throttle"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/test/promise"
)

// openTo says who besides an administrator may use which routes. The first match counts,
// and any other route must be an administrator's alone.
var openTo = []struct{ users, routes string }{
	{"anybody", `GET /health/(live|clients|active)|POST /api/warren/session`},
	{"nobody", `(GET|POST) /api/warren/(reset|shared-disk/(format|fence-peer))`},
	{"monitoring", `GET /api/warren/(status|history|stop-check|mode)`},
	{"policymaker", `\w+ /api/policies/{vhost}/{name}|POST /api/warren/policies/{vhost}/{name}/preview|\w+ /api/(global-)?parameters(/.*)?`},
	{"policymaker", `DELETE /api/(shovels|federation-links)/.*`},
	{"management policymaker monitoring", `GET /api/(shovels|federation-links)(/.*)?`},
	{"monitoring", `GET /api/nodes(/{name})?`},
	{"management policymaker monitoring", `GET /api/(overview|extensions|(feature-flags|deprecated-features).*|health/checks/.*|healthchecks/.*)`},
	{"", `GET /api/operator-policies/{vhost}/{name}|POST /api/queues/{vhost}/{name}/actions`},
	{"management policymaker monitoring", `GET /api/(whoami|warren/epoch|vhosts|vhosts/{name}/(connections|channels))|DELETE /api/warren/session`},
	{"management policymaker monitoring", `GET /api/(consumers|policies|operator-policies|vhost-limits|user-limits|cluster-name|aliveness-test)(/.*)?`},
	{"management policymaker monitoring", `\w+ /api/(queues|exchanges|bindings|connections|channels)(/.*)?`},
}

// taggedUsers is an active with a user named after each tag. All have permissions in the virtual host "x" alone.
type taggedUsers struct{ gate.Node }

func (taggedUsers) Account(user string) (admin.Account, bool) {
	return admin.Account{
		User:        admin.User{Name: user, Tags: []string{user}, Password: admin.HashPassword("right")},
		Permissions: map[string]admin.Permission{"x": {}},
	}, true
}

func (u taggedUsers) Inquire(_ context.Context, user string) (admin.Account, bool, error) {
	account, _ := u.Account(user)
	return account, true, nil
}

func (taggedUsers) DialActive(context.Context) (net.Conn, error) { return nil, nil }
func (taggedUsers) Refused(control.AuditEntry)                   {}
func (taggedUsers) Announce(context.Context, control.AuditEntry) func(control.Outcome) {
	return func(control.Outcome) {}
}

func TestEveryRouteNeedsALoginWithTheRightTag(t *testing.T) {
	a := new(agent)
	a.openGate()
	table := a.routes(true)
	var reached *gate.Route
	for _, route := range table.Routes() {
		route.Serve = func(http.ResponseWriter, *http.Request) { reached = route }
	}
	network := gate.New(taggedUsers{}, throttle.New()).ForNetwork(table).Handler
	wildcard := regexp.MustCompile(`{.*?}`)

	for _, route := range table.Routes() {
		allowed := []string{"administrator"}
		for _, rule := range openTo {
			if regexp.MustCompile("^(" + rule.routes + ")$").MatchString(route.Pattern) {
				allowed = append(allowed, strings.Fields(rule.users)...)
				break
			}
		}
		if route.Access == gate.Peers || slices.Contains(allowed, "nobody") {
			allowed = nil
		}
		try := func(user, password, name string, want bool) {
			t.Helper()
			method, path, _ := strings.Cut(wildcard.ReplaceAllString(route.Pattern, name), " ")
			request, answer := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
			if user != "" {
				request.SetBasicAuth(user, password)
			}
			request.Header.Set("Warren-Caller", "e30=")
			reached = nil
			network.ServeHTTP(answer, request)
			if want = want || slices.Contains(allowed, "anybody"); (reached == route) != want || !want && reached != nil {
				t.Errorf("%s %s as %q with password %q: got %d %s, want it let through: %v", method, path, user, password, answer.Code, answer.Body, want)
			}
		}
		try("", "", "x", false)
		try("intruder", "wrong", "x", false)
		for _, user := range []string{"impersonator", "management", "policymaker", "monitoring", "administrator"} {
			try(user, "right", "x", slices.Contains(allowed, user))
			if strings.Contains(route.Pattern, "{vhost}") && user != "administrator" {
				try(user, "right", "other", false)
			}
		}
	}
}

func TestRoutesAreAsPromised(t *testing.T) {
	a := new(agent)
	a.openGate()
	var patterns []string
	for _, route := range a.routes(true).Routes() {
		patterns = append(patterns, route.Pattern) // a peer's too, which a rolling upgrade needs
	}
	promise.Keep(t, "routes.txt", patterns)
}
