package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/test/internal/lab"
)

// browser asks any node over TLS, with the session of its last login.
type browser struct {
	t       *testing.T
	cluster *lab.Cluster
	client  http.Client
	cookies []*http.Cookie
}

// ask takes "METHOD PATH BODY", and returns the status and the answer.
func (b *browser) ask(node *lab.Node, line string) string {
	words := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequest(words[0], "https://"+netip.AddrPortFrom(node.IPv4, 15671).String()+words[1], strings.NewReader(words[2]))
	must(b.t, err)
	request.Header.Set("X-Requested-With", "test")
	for _, cookie := range b.cookies {
		request.AddCookie(cookie)
	}
	response, err := b.client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	if words[0] == http.MethodPost && len(response.Cookies()) > 0 {
		b.cookies = response.Cookies()
	}
	answer, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(answer))
}

// want repeats a GET until it is answered so.
func (b *browser) want(node *lab.Node, line string, status int, part string) {
	b.t.Helper()
	wanted := func(got string) bool {
		return strings.HasPrefix(got, fmt.Sprint(status)) && strings.Contains(got, part)
	}
	if strings.HasPrefix(line, http.MethodGet) {
		b.cluster.WaitFor(fmt.Sprintf("%s to answer %s with %d %s", node.Name, line, status, part), func() bool { return wanted(b.ask(node, line)) })
	} else if got := b.ask(node, line); !wanted(got) {
		b.t.Errorf("%s on %s\n got %s\nwant %d %s", line, node.Name, got, status, part)
	}
}

func TestASessionAndTheAuditTrailOutlastTheActive(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	c := lab.New(t, ca.onEveryNode(map[string]any{"listeners.https": []int{15671}}))
	active, passive := waitSettled(c)
	third := c.Others(active, passive)[0]
	page := &browser{t: t, cluster: c, client: http.Client{Timeout: patience, Transport: &http.Transport{DialContext: c.Client.DialContext, TLSClientConfig: ca.client(), DisableKeepAlives: true}}}
	logIn := func(user, password string) string {
		return fmt.Sprintf(`POST %s {"username": %q, "password": %q}`, control.SessionRoute, user, password)
	}

	page.want(passive, logIn("hush-typed-here", "x"), 401, "Login failed")
	page.want(passive, logIn(lab.User, lab.Password), 200, "administrator")
	page.want(passive, "PUT "+control.MaintenanceRoute+` {"onn": true}`, 400, "onn")
	page.want(passive, "PUT "+control.MaintenanceRoute+` {"on": true, "node": "n2"}`, 409, "whole cluster")
	page.want(passive, "POST "+control.FailoverRoute+` {"too": "n3"}`, 400, "too")
	page.want(passive, "GET /api/cluster-name", 200, `"warren-`)
	ended := *page
	ended.want(third, "DELETE "+control.SessionRoute, 204, "")
	ended.want(passive, "GET /api/whoami", 401, "")
	page.want(passive, logIn(lab.User, lab.Password), 200, "")
	page.want(passive, "GET /api/overview", 200, `"rabbitmq_version":"3.`)
	page.want(passive, "GET /api/nodes/rabbit@"+third.Name, 200, `"mem_used":`)
	page.want(passive, "GET /api/health/checks/alarms", 200, `"ok"`)
	page.want(passive, "GET /api/health/checks/port-listener/5672", 503, `"missing":5672`)
	page.want(active, "GET /api/health/checks/protocol-listener/amqp", 200, `"ok"`)
	page.want(active, "GET /api/health/checks/certificate-expiration/2/years", 503, "expiring")
	wantTurnedAway(t, map[string]visitor{"a wrong password": {from: c.Client, login: lab.User + ":hush"}})
	ctl(t, passive, "add_vhost", "new\nline")
	page.want(active, `PUT /api/users/ann {"password": "hush", "tags": "monitoring"}`, 201, "")

	// An entry is promised to a majority only within a time limit, which a busy machine may miss.
	for _, node := range c.Others(active) {
		c.WaitFor(node.Name+" to store the entries and the logout", func() bool {
			stored, _ := os.ReadFile(node.DataDir + "/audit.log")
			logouts, _ := os.ReadFile(node.DataDir + "/logouts.json")
			return strings.Contains(string(stored), "set user") && strings.Contains(string(stored), "amqp") && strings.Contains(string(logouts), lab.User)
		})
	}
	active.PowerOff()
	next := c.WaitActive(active)
	last := c.Others(active, next)[0]
	page.want(last, "GET /api/users/ann", 200, "monitoring")
	page.want(last, "GET /api/health/checks/node-is-quorum-critical", 503, "failed")

	text := ctl(t, last, "audit", "--json")
	var trail control.Audit
	must(t, json.Unmarshal([]byte(text), &trail))
	var got []string
	for _, e := range trail.Entries {
		got = append(got, fmt.Sprint(e.User, " ", e.Source, " ", e.Via, " ", e.Action, " ", e.Details))
	}
	from := c.Client.IPv4.String()
	for _, want := range []string{
		"(unknown) " + from + " page log in map[]", "app " + from + " amqp log in map[]",
		"  agentctl set vhost map[name:new\nline]", "app " + from + " page set user map[name:ann tags:monitoring]",
	} {
		if !slices.ContainsFunc(got, func(entry string) bool { return strings.HasSuffix(entry, want) }) {
			t.Errorf("%q is not in %q", want, got)
		}
	}
	if strings.Contains(text+passive.Log()+active.Log(), "hush") || !strings.Contains(ctl(t, last, "audit"), `name=new\nline`) {
		t.Errorf("a secret is kept, or a name is not text: %s", text)
	}

	next.Kill()
	last.Kill()
	last.Start()
	page.want(last, "GET "+control.StatusRoute, 200, `"quorum":false`)
	page.want(last, "GET /api/health/checks/virtual-hosts", 503, "no node is active")
	page.want(last, "POST "+control.CleanupRoute, 503, "without --url")
	ended.want(last, "GET /api/whoami", 401, "")
}
