package api

import (
	"context"
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/agent/internal/throttle"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/replicate"
)

// node is the active's broker, or with activeAddress set, a passive whose copy is as current.
type node struct {
	gate.Node
	accounts      *broker.Accounts
	activeAddress string
}

func (n node) Account(user string) (admin.Account, bool) { return n.accounts.Find(user), true }
func (n node) Refused(control.AuditEntry)                {}

func (n node) Inquire(_ context.Context, user string) (admin.Account, bool, error) {
	return n.accounts.Find(user), true, nil
}

func (n node) Announce(context.Context, control.AuditEntry) func(control.Outcome) {
	return func(control.Outcome) {}
}

func (n node) DialActive(context.Context) (net.Conn, error) {
	if n.activeAddress == "" {
		return nil, nil
	}
	return net.Dial("tcp", n.activeAddress)
}

// check sends a line such as "PUT /path BODY", and wants a status and a part of the answer.
type check func(line string, code int, part string)

// serve starts a broker, and returns how to ask it through a passive. Each user's password is their name. The first is "root".
func serve(t *testing.T) (*broker.Service, func(user string) check) {
	volume, writer, err := replicate.OpenScratch(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = volume.Close() })
	b := broker.New(volume, broker.Config{ScratchDir: t.TempDir(), DefaultUser: "root", DefaultPass: "root"})
	service, err := b.Activate(t.Context(), writer)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { service.Close("the test is over") })
	table := gate.NewTable()
	AddRoutes(table, func() (Service, error) { return service, nil }, func() {})
	active := httptest.NewServer(gate.New(node{accounts: b.Accounts()}, throttle.New()).ForPeers(table))
	t.Cleanup(active.Close)
	passive := gate.New(node{accounts: b.Accounts(), activeAddress: active.Listener.Addr().String()}, throttle.New()).ForNetwork(table).Handler

	return service, func(user string) check {
		return func(line string, code int, part string) {
			t.Helper()
			words := append(strings.SplitN(line, " ", 3), "")
			request, answer := httptest.NewRequest(words[0], words[1], strings.NewReader(words[2])), httptest.NewRecorder()
			request.SetBasicAuth(user, user)
			passive.ServeHTTP(answer, request)
			if answer.Code != code || !strings.Contains(answer.Body.String(), part) {
				t.Errorf("%s: %.200s\n got %d %s\nwant %d %s", user, line, answer.Code, answer.Body, code, part)
			}
		}
	}
}

func TestRequestsAsRabbitMQTakesThem(t *testing.T) {
	service, as := serve(t)
	want := as("root")
	want(`PUT /api/users/a%2Fb {"password": "one", "tags": "management,monitoring"}`, 201, "")
	want(`PUT /api/users/a%2Fb {"password": "two"}`, 204, "")
	want(`GET /api/users/a%2Fb`, 200, `"tags":["management","monitoring"]`)
	want(`PUT /api/users/a%2Fb {"tags": []}`, 204, "")
	want(`POST /api/warren/users/a%2Fb/authenticate {"password": "two"}`, 204, "")
	want(`POST /api/warren/users/a%2Fb/authenticate {"password": "one"}`, 400, `"error":"refused"`)
	want(`PUT /api/users/a%2Fb?only=new {"password": "x"}`, 409, `"error":"already_exists"`)
	want(`PUT /api/users/new {"password": "x"}`, 201, "")
	want(`PUT /api/users/new {}`, 400, "must hold a password")
	want(`PUT /api/users/new {"tags": 1}`, 400, "not the JSON")

	want(`PUT /api/permissions/%2f/a%2Fb {"configure": "c", "write": "w", "read": "r"}`, 201, "")
	want(`GET /api/users/a%2Fb/permissions`, 200, `[{"user":"a/b","vhost":"/","configure":"c","write":"w","read":"r"}]`)
	want(`GET /api/users/nobody/permissions`, 404, `{"error":"Object Not Found","reason":"Not Found","detail":"no user`)
	want(`PUT /api/vhosts/%252F`, 201, "")
	want(`GET /api/vhosts/%252F`, 200, `"name":"%2F"`)
	want(`GET /api/queues/%252F`, 200, "[]")
	want(`PUT /api/policies/%2F/p {"pattern": "(", "definition": {"max-length": 1}}`, 400, `"error":"bad_request"`)
	want(`PUT /api/policies/%2F/p {"regex": "^tmp", "definition": {"max-length": 1}}`, 400, "must hold a pattern")
	want(`PUT /api/policies/%2F/p {"pattern": "", "definition": {"max-length": 1}}`, 201, "")
	want(`DELETE /api/queues/%2F/q?if-empty=yes`, 400, "must be true or false")
	want(`DELETE /api/queues/%2F/q?if-unused`, 400, "must be true or false")
	want(`DELETE /api/queues/%2F/q?if-empty=true`, 404, "no queue")
	want(`DELETE /api/queues/%2F//contents`, 400, "a name in the path is empty")
	want(`GET /api/users/?name=A/&columns=name,password_hash`, 200, `[{"name":"a/b"}]`)
	want(`GET /api/users/root`, 200, `{"name":"root","tags":["administrator"],"hashing_algorithm":"rabbit_password_hashing_sha256","has_password":true,"limits":{}}`)
	want(`PUT /api/vhosts/big "`+strings.Repeat("x", 64<<10), 413, "up to 65536 bytes")
	want(`GET /api/colours`, 404, "no route")

	want(`PUT /api/warren/mode {"mode": "active-active", "dry_run": true}`, 200, "[]")
	want(`PUT /api/warren/mode {"mode": "active-active", "dry-run": true}`, 400, "unknown field")
	want(`PUT /api/warren/mode {"mode": "both"}`, 400, "there is no mode")
	want(`GET /api/warren/mode`, 200, `"mode":"active-passive"`)
	want(`GET /api/queues/%2F/q`, 404, "no queue 'q'")
	want(`POST /api/queues/%2F/q/actions {"action": "sync"}`, 404, "no queue 'q'")
	want(`POST /api/queues/%2F/q/actions {"action": "cancel_sync"}`, 404, "no queue 'q'")
	want(`POST /api/queues/%2F/q/actions {"action": "stir"}`, 400, "use sync or cancel_sync")
	want(`POST /api/warren/move {"vhost": "/", "queue": "q", "node": "n2"}`, 404, "no queue 'q'")
	want(`POST /api/warren/rebalance`, 200, "[]")
	want(`POST /api/warren/rebalance {"vhost": "absent"}`, 404, "absent")
	want(`POST /api/rebalance/queues`, 204, "")

	service.Close("the epoch is over")
	want(`PUT /api/vhosts/late`, 503, "may still take effect")
}
