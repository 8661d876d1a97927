package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/cmd/internal/render"
)

// script is a daemon that answers each route with the next of its answers, and repeats the last.
type script struct {
	t    *testing.T
	file string

	mu      sync.Mutex
	answers map[string][]any
	changes []string
}

const (
	getStatus = "GET " + control.StatusRoute
	getMode   = "GET " + control.ModeRoute
	putMode   = "PUT " + control.ModeRoute
	postMove  = "POST " + control.MoveRoute
	getOrders = "GET /api/queues/%2F/orders"
	actOrders = "POST /api/queues/%2F/orders/actions"
)

func scripted(t *testing.T, answers map[string][]any) *script {
	t.Helper()
	s := &script{t: t, file: writeConfig(t, ""), answers: answers}
	if answers[getStatus] == nil {
		answers[getStatus] = []any{healthy()}
	}
	listener, err := net.Listen("unix", socketOf(s.file))
	check(t, err)
	server := &http.Server{Handler: s}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return s
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	route := r.Method + " " + r.URL.EscapedPath()
	if r.Method != http.MethodGet {
		body, _ := io.ReadAll(r.Body)
		s.changes = append(s.changes, strings.TrimSpace(string(body)))
	}
	answers := s.answers[route]
	if len(answers) == 0 {
		answers = []any{control.Refusal{Kind: "not_found", Reason: "no route " + route}}
	} else if len(answers) > 1 {
		s.answers[route] = answers[1:]
	}
	if _, refused := answers[0].(control.Refusal); refused {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = render.JSON(w, answers[0])
}

func (s *script) run(args string) outcome {
	return agentctl(s.t.Context(), s.file, strings.Fields(args)...)
}

func (s *script) want(args string, want outcome) {
	s.t.Helper()
	if got := s.run(args); got != want {
		s.t.Errorf("%s:\n got %+v\nwant %+v", args, got, want)
	}
}

// wantChanges checks the bodies of the requests since the last call that were not a GET.
func (s *script) wantChanges(want ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.changes, want) {
		s.t.Errorf("the daemon got %q, want %q", s.changes, want)
	}
	s.changes = nil
}

func activeActive(moving int) admin.ModeState {
	return admin.ModeState{Mode: admin.ActiveActive, Mirrored: 3, Masters: map[string]int{"n2": 1, "n1": 2}, Moving: moving}
}

const settled = "mode: active-active   mirrored queues: 3   moving: 0   unsynchronised: 0   down: 0\nmasters: n1 2   n2 1\n"

func setting(mode admin.Mode, dryRun bool) string {
	return fmt.Sprintf(`{"mode":%q,"dry_run":%t}`, mode, dryRun)
}

func TestModeAsksBeforeLeavingFewerCopies(t *testing.T) {
	before := admin.ModeState{Mode: admin.ActivePassive}
	takeover := control.Refusal{Kind: "service_unavailable", Reason: "no active"}
	s := scripted(t, map[string][]any{
		getMode: {before, before, before, before, activeActive(2), takeover, activeActive(0)},
		putMode: {[]admin.FewerCopies{{Vhost: "/", Queue: "a\x1bb", Policy: "two", Now: 3, Then: 2}}},
	})
	const table = "VHOST  QUEUE   POLICY  COPIES NOW  THEN\n/      a\\x1bb  two     3           2\n"
	dry := setting(admin.ActiveActive, true)
	s.want("mode", outcome{stdout: "mode: active-passive\n"})
	s.want("mode active-active --dry-run", outcome{stdout: table})
	s.run("mode active-active").wantFailure(t, table, "leaves 1 queue with fewer copies", "--yes")
	s.wantChanges(dry, dry)
	s.want("mode active-active --yes", outcome{stdout: "2 queues to move ...\n" + settled, stderr: table})
	s.wantChanges(dry, setting(admin.ActiveActive, false))
	if got := s.run("mode active-active --json"); got.code != 0 || !strings.Contains(got.stdout, `"then": 2`) || !strings.Contains(got.stdout, `"mirrored": 3`) {
		t.Errorf("asking again: got %+v", got)
	}
}

func TestModeSaysWhatHoldsItUp(t *testing.T) {
	status := healthy()
	status.Maintenance, status.Nodes[1].Alarms = true, []string{"disk"}
	leaving := admin.ModeState{Mode: admin.ActivePassive, Mirrored: 1, Moving: 1, Down: 1, Ailing: []string{"q has no master"}}
	s := scripted(t, map[string][]any{getStatus: {status}, getMode: {activeActive(0), leaving}, putMode: {[]admin.FewerCopies{}}})
	s.want("mode active-passive --no-wait", outcome{stdout: `Once every queue is back on the active node, the clients of the other nodes are disconnected.
mode: active-passive   mirrored queues: 1   moving: 1   unsynchronised: 0   down: 1
held up: maintenance is on, until agentctl maintenance off
held up: n2 is low on disk
held up: q has no master
`})
	s.run("mode active-passive -t 2").wantFailure(t, "Held up: maintenance is on", "held up for 2s", "goes on by itself")
	s.run("mode active-active").wantFailure(t, "meanwhile been set to active-passive")

	ctx, cancel := context.WithCancel(t.Context())
	err := session{timeout: time.Minute}.follow(ctx, "agentctl mode", func() (stage, error) { cancel(); return stage{}, nil })
	if !strings.Contains(fmt.Sprint(err), "interrupted, but the work goes on") {
		t.Errorf("got %v", err)
	}
}

// orders is a queue on n1 whose mirrors are n2 and n3.
func orders(change func(*admin.Queue)) admin.Queue {
	q := admin.Queue{Name: "orders", Vhost: "/", Node: "n1", State: "running", Mirrored: true, Mirrors: []string{"n2", "n3"}, SynchronisedMirrors: []string{"n3"}}
	if change != nil {
		change(&q)
	}
	return q
}

func copying(q *admin.Queue) {
	q.Syncs = map[string]admin.Sync{"n2": {DoneBytes: 1 << 20, TotalBytes: 4 << 20, BytesPerSecond: 2 << 20}}
}

const copyingLine = "n2 has 1.0 MiB of 4.0 MiB (25%) at 2.0 MiB/s\n"

func TestMoveQueue(t *testing.T) {
	s := scripted(t, map[string][]any{postMove: {nil}, getOrders: {
		orders(nil),
		orders(func(q *admin.Queue) { copying(q); q.MovingTo = "n2" }),
		orders(func(q *admin.Queue) { q.State, q.MovingTo = "down", "n2" }),
		orders(func(q *admin.Queue) { q.Node = "n2" }),
	}})
	s.want("move_queue orders rabbit@n2", outcome{stdout: "Moving queue 'orders' in vhost '/' from n1 to n2 ...\n" + copyingLine + "n2 is the master.\n"})
	s.wantChanges(`{"vhost":"/","queue":"orders","node":"n2","force":false}`)
	s.run("move_queue orders n3 --force --yes").wantFailure(t, "has a master, n2", "without --force")
	s.wantChanges()
	s.run("move_queue orders n3").wantFailure(t, "called off, and n2 is the master")
	s.want("move_queue orders n3 --no-wait --json", outcome{stdout: "{\n  \"vhost\": \"/\",\n  \"queue\": \"orders\",\n  \"from\": \"n2\",\n  \"to\": \"n3\"\n}\n"})
}

func TestForcingAQueueAsksFirst(t *testing.T) {
	s := scripted(t, map[string][]any{postMove: {nil}, getOrders: {orders(func(q *admin.Queue) { q.State = "down" })}})
	s.run("move_queue orders n2 --force").wantFailure(t, "Only n1 and n3 had every confirmed message", "may lose confirmed messages", "--yes")
	s.run("move_queue orders n4 --force").wantFailure(t, "start empty")
	s.run("move_queue orders n3 --force").wantFailure(t, "n3 is in sync", "the disk of n3 alone")
	s.wantChanges()
	if got := s.run("move_queue orders n2 --force --yes --no-wait"); got.code != 0 {
		t.Errorf("got %+v", got)
	}
	s.wantChanges(`{"vhost":"/","queue":"orders","node":"n2","force":true}`)
}

func TestSyncQueue(t *testing.T) {
	synchronised := func(nodes ...string) admin.Queue {
		return orders(func(q *admin.Queue) { q.SynchronisedMirrors = nodes })
	}
	waiting := orders(func(q *admin.Queue) { q.WaitingMirrors = []string{"n2"} })
	s := scripted(t, map[string][]any{actOrders: {nil}, getOrders: {
		waiting, orders(copying), synchronised("n3", "n2"),
		waiting, orders(copying), waiting,
		synchronised("n2"),
	}})
	s.want("sync_queue orders", outcome{stdout: "Synchronising queue 'orders' in vhost '/' ...\n" + copyingLine})
	s.wantChanges(`{"action":"sync"}`)
	s.run("sync_queue orders").wantFailure(t, "was cancelled")
	s.run("sync_queue orders").wantFailure(t, "n3 cannot be reached")
	s.run("sync_queue absent").wantFailure(t, "absent")
	s.wantChanges(`{"action":"sync"}`, `{"action":"sync"}`)
	s.want("cancel_sync_queue orders --json", outcome{stdout: "{\n  \"result\": \"ok\"\n}\n"})
	s.wantChanges(`{"action":"cancel_sync"}`)
}

func TestAQueueThatIsDownIsNotSynchronised(t *testing.T) {
	s := scripted(t, map[string][]any{actOrders: {nil}, getOrders: {admin.Queue{Node: "n3", State: "down", Reason: "n3 is down"}}})
	s.run("sync_queue orders -t 1").wantFailure(t, "held up for 1s: n3 is down")
}

func TestRebalance(t *testing.T) {
	s := scripted(t, map[string][]any{
		getMode:                          {admin.ModeState{Mode: admin.ActivePassive}, activeActive(0), activeActive(0), activeActive(1), activeActive(0)},
		"POST " + control.RebalanceRoute: {[]admin.Move{{Vhost: "shop", Queue: "orders", From: "n1", To: "n2"}}},
	})
	const table = "VHOST  QUEUE   FROM  TO\nshop   orders  n1    n2\n"
	s.run("rebalance").wantFailure(t, "while the cluster is active-passive")
	s.want("rebalance --dry-run -p shop", outcome{stdout: table})
	s.want("rebalance", outcome{stdout: "1 queue to move ...\n" + table + "\nmasters: n1 2   n2 1\n"})
	s.wantChanges(`{"vhost":"shop","dry_run":true}`, `{"vhost":"","dry_run":false}`)
}

func TestListQueuesShowsWhereEachIs(t *testing.T) {
	down := admin.Queue{Name: "stuck", Node: "n3", State: "down", Mirrors: []string{}, SynchronisedMirrors: []string{}}
	elsewhere := admin.Queue{Name: "work", Node: "n2", State: "running", Messages: 7}
	s := scripted(t, map[string][]any{"GET /api/queues/%2F": {[]admin.Queue{orders(nil), down, elsewhere}}})
	for args, want := range map[string]string{
		"": "orders\t0\nstuck\t0\nwork\t7\n",
		"--local master mirrors synchronised_mirrors":  "n1\t[n2, n3]\t[n3]\n",
		"--offline waiting_mirrors":                    "[]\n",
		"--local pid slave_pids":                       "<rabbit@n1.0.0.0>\t[<rabbit@n2.0.0.0>, <rabbit@n3.0.0.0>]\n",
		"--local synchronised_mirror_pids":             "[<rabbit@n3.0.0.0>]\n",
		"--online leader members online":               "n1\t[n1, n2, n3]\t[n1, n2]\nn2\t[n2]\t[n2]\n",
		"--offline name state master pid node mirrors": "stuck\tdown\t\t\tn3\t[]\n",
		"--local --json synchronised_mirrors":          "[\n  {\n    \"synchronised_mirrors\": [\n      \"n3\"\n    ]\n  }\n]\n",
	} {
		s.want("list_queues -s "+args, outcome{stdout: want})
	}
}

func TestClusterStatus(t *testing.T) {
	status := healthy()
	status.Mode, status.Mirroring = string(admin.ActiveActive), new(activeActive(0))
	status.Nodes[0].AcceptsClients, status.Nodes[1].Alarms = true, []string{"disk"}
	status.Partitions = []control.Partition{{Node: "n1", Unheard: []string{"n3"}}}
	s := scripted(t, map[string][]any{getStatus: {status, status, healthy()}})
	s.want("cluster_status", outcome{stdout: strings.Join([]string{
		"Cluster status of node n1 ...\nBasics", "Mode: active-active\nActive: n1\nQuorum: yes\nMaintenance: no",
		"Disk Nodes", "n1\nn2\nn3", "Running Nodes", "n1\nn2", "Serving Nodes", "n1", "Queue Masters", "n1 2   n2 1   n3 0",
		"Alarms", "Node n2 is low on disk", "Network Partitions", "Node n1 cannot communicate with n3\n",
	}, "\n\n")})
	for _, step := range [][2]string{
		{"status", "min_copies: 2\n" + settled + "\nNODE"},
		{"cluster_status", "Alarms\n\n(none)\n\nNetwork Partitions\n\n(none)\n"},
		{"cluster_status --json", "\"alarms\": [],\n  \"partitions\": {}\n"},
	} {
		if got := s.run(step[0]); !strings.Contains(got.stdout, step[1]) {
			t.Errorf("%s: got %+v, want %q", step[0], got, step[1])
		}
	}
}
