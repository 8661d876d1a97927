package metrics

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/replicate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is the active of three nodes and a witness. n2 is catching up, and n3 is in the in-sync set but dead.
type rig struct {
	*testing.T
	node     Node
	cluster  Cluster
	readings admin.Readings
	events   *Events
	server   *Server
}

func newRig(t *testing.T) *rig {
	report := func(node string, role control.Role) gossip.Report {
		return gossip.Report{Member: replicate.Member{Node: node}, Role: role, MinCopies: 3}
	}
	r := &rig{T: t, events: NewEvents(), cluster: Cluster{
		Status: control.Status{Node: "n1", Active: "n1", Mode: "active-passive", InSyncKnown: true, MinCopies: 2, Nodes: []control.NodeStatus{
			{Name: "n1", InSync: true, LagBlocks: new(uint64(0))},
			{Name: "n2", LagBlocks: new(uint64(7)), Resync: &control.Resync{DoneBytes: 30, TotalBytes: 100}},
			{Name: "n3", InSync: true},
			{Name: "w", Witness: true},
		}},
		View: gossip.View{Self: report("n1", control.RoleActive), Peers: []gossip.Peer{
			{Name: "n2", Contact: gossip.Heard, Report: report("n2", control.RolePassive)},
			{Name: "n3", Contact: gossip.Silent},
			{Name: "w", Contact: gossip.Silent},
		}},
		Takeovers: []control.Takeover{{At: time.Unix(50, 0), Seconds: 0.5}, {At: time.Unix(60, 0), Failure: "no port"}},
	}}
	r.cluster.View.Self.Mode, r.cluster.View.Self.Certificate = &admin.ModeState{}, &control.Certificate{Expires: time.Unix(99, 0)}
	r.node = Node{
		Name: "n1", Version: "1.0",
		ClusterID: func() string { return "abc" },
		Limits:    func() (uint64, uint64) { return 1, 2 },
		DiskFree:  func() (uint64, error) { return 3, nil },
		Cluster:   func() Cluster { return r.cluster },
		Broker: func(withQueues bool) admin.Readings {
			readings := r.readings
			if !withQueues {
				readings.Queues = nil
			}
			return readings
		},
	}
	return r
}

func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t)) })
}

func (r *rig) addQueue(name string, ready int64) {
	q := admin.QueueReading{Vhost: "/", Name: name, Messages: ready, Ready: ready}
	r.readings.Queues = append(r.readings.Queues, q)
	r.readings.AllQueues.Add(q)
}

func (r *rig) scrape(route string) []string {
	r.Helper()
	if r.server == nil {
		r.server = NewServer(r.node, r.events, slog.New(slog.DiscardHandler))
	}
	synctest.Wait()
	reply := httptest.NewRecorder()
	r.server.http.Handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, route, nil))
	if reply.Code != http.StatusOK {
		r.Fatalf("%s answers %d: %s", route, reply.Code, reply.Body)
	}
	return strings.SplitAfter(reply.Body.String(), "\n")
}

// want takes whole lines, or with a leading "no " the start of one that must be missing.
func (r *rig) want(page []string, lines ...string) {
	r.Helper()
	for _, line := range lines {
		if start, absent := strings.CutPrefix(line, "no "); absent {
			if i := slices.IndexFunc(page, func(l string) bool { return strings.HasPrefix(l, start) }); i >= 0 {
				r.Errorf("the page has %s", page[i])
			}
		} else if !slices.Contains(page, line+"\n") {
			r.Errorf("the page lacks %s", line)
		}
	}
}

func TestADeadMemberOfTheSetIsNoCopy(t *testing.T) {
	inRig(t, func(r *rig) {
		r.want(r.scrape("/metrics"), "warren_copies 3", "warren_copies_in_sync 1", "warren_min_copies 2",
			`warren_copy_in_sync{copy="n3"} 0`, `no warren_copy_in_sync{copy="w"}`, `no warren_copy_lag_blocks{copy="n3"}`,
			`warren_copy_lag_blocks{copy="n2"} 7`, `warren_copy_resync_remaining_bytes{copy="n2"} 70`, "warren_last_takeover_timestamp_seconds 50")
		r.cluster.View.Self.DiskTrouble = "it hangs"
		r.want(r.scrape("/metrics"), "warren_copies_in_sync 0", "warren_disk_working 0")
	})
}

func TestASettingThatDoesNotApplyIsNotMissed(t *testing.T) {
	inRig(t, func(r *rig) {
		r.want(r.scrape("/metrics"), "warren_min_copies_setting 2") // as on a shared disk, where the status ignores it
		r.cluster.Status.MinCopiesSetting = 3
		r.want(r.scrape("/metrics"), "warren_min_copies_setting 3")
	})
}

func TestANodeInAMinorityClaimsNoQueuesAndKeepsItsName(t *testing.T) {
	inRig(t, func(r *rig) {
		const identity = `rabbitmq_identity_info{rabbitmq_cluster="%s",rabbitmq_cluster_permanent_id="abc",rabbitmq_endpoint="aggregated",rabbitmq_node="n1"} 1`
		r.addQueue("q", 5)
		r.want(r.scrape("/metrics"), "rabbitmq_queue_messages_ready 5", fmt.Sprintf(identity, "abc"))
		r.cluster.View.Self.ClusterName = "shop"
		r.want(r.scrape("/metrics"), fmt.Sprintf(identity, "shop"))
		r.cluster.View.Self.Role, r.cluster.Status.Active, r.cluster.Status.InSyncKnown = control.RolePassive, "", false
		r.want(r.scrape("/metrics"), "rabbitmq_queue_messages_ready 0", fmt.Sprintf(identity, "shop"),
			"warren_has_active 0", "no warren_copies_in_sync", "no warren_copy_in_sync", "no warren_mirrored_queues_down")
	})
}

func TestEventsAndSizesAreCounted(t *testing.T) {
	inRig(t, func(r *rig) {
		r.events.Takeover(errors.New("no port"))
		r.events.Fence(CalledOff)
		r.events.Commits(Mirrored)(2 * time.Millisecond)
		for _, bytes := range []uint64{100, 101, 1 << 30} {
			r.readings.Sizes.Note(bytes)
		}
		r.want(r.scrape("/metrics"), `warren_takeovers_total{outcome="failed"} 1`, `warren_takeovers_total{outcome="succeeded"} 0`,
			`warren_fences_total{outcome="called_off"} 1`, `warren_commit_duration_seconds_sum{volume="mirrored"} 0.002`,
			`rabbitmq_message_size_bytes_bucket{le="100"} 1`, `rabbitmq_message_size_bytes_bucket{le="1e+08"} 2`, "rabbitmq_message_size_bytes_count 3")
	})
}

func TestAPartThatHangsIsWaitedForOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		var asked atomic.Int64
		release := make(chan struct{})
		r.node.Cluster = func() Cluster { asked.Add(1); <-release; return r.cluster }
		r.node.DiskFree = func() (uint64, error) { return 0, errors.New("it has gone") }
		timed := func(want time.Duration) {
			began := time.Now()
			r.want(r.scrape("/metrics"), `warren_scrape_complete{part="cluster"} 0`, `warren_scrape_complete{part="disk"} 0`, `warren_scrape_complete{part="broker"} 1`,
				"rabbitmq_connections 0", "no warren_epoch", "no rabbitmq_disk_space_available_bytes")
			if took := time.Since(began); took != want || asked.Load() != 1 {
				r.Errorf("a scrape took %s, and the part was asked %d times", took, asked.Load())
			}
		}
		timed(patience)
		time.Sleep(maxReuse)
		timed(0)
		close(release)
		r.want(r.scrape("/metrics"), `warren_scrape_complete{part="cluster"} 1`)
	})
}

func TestAFloodOfScrapesGetsATenthOfTheTime(t *testing.T) {
	inRig(t, func(r *rig) {
		var busy time.Duration
		r.node.Cluster = func() Cluster { time.Sleep(100 * time.Millisecond); busy += 100 * time.Millisecond; return r.cluster }
		for began := time.Now(); time.Since(began) < 10*time.Second; time.Sleep(10 * time.Millisecond) {
			r.scrape("/metrics")
		}
		if busy != time.Second {
			r.Errorf("the node was busy for %s of 10 s", busy)
		}
	})
}

func TestOnlyTheDeepestQueuesAreNamedAndTheSumHolds(t *testing.T) {
	inRig(t, func(r *rig) {
		for i := range int64(maxQueues + 3) {
			r.addQueue(fmt.Sprint("q", i), i)
		}
		r.want(r.scrape("/metrics/per-object"), "warren_scrape_omitted_queues 3", `rabbitmq_queue_messages_ready{queue="",vhost=""} 3`,
			`rabbitmq_queue_messages_ready{queue="q3",vhost="/"} 3`, `no rabbitmq_queue_messages_ready{queue="q2",`)
	})
}

func TestAnyNameIsALabelOfItsOwnAndPromtoolAgrees(t *testing.T) {
	var page []string
	inRig(t, func(r *rig) {
		names := [][2]string{
			{`a"} 1\`, `a\"} 1\\`}, {"größe", "größe"}, {"\n\x1b[0m", "␛0a␛1b[0m"},
			{"\xff", "␛ff"}, {"\xfe", "␛fe"}, {"␛ff", "␛e2␛90␛9bff"}, {"\ufffd", "␛ef␛bf␛bd"},
		}
		var lines []string
		for i, name := range names {
			r.addQueue(name[0], int64(i))
			lines = append(lines, fmt.Sprintf(`rabbitmq_queue_messages_ready{queue="%s",vhost="/"} %d`, name[1], i))
		}
		r.readings.MaxConnections = 1
		page = r.scrape("/metrics/per-object")
		r.want(page, append(lines, `no rabbitmq_queue_messages_ready{queue=""`)...)
	})
	promtool(t, strings.NewReader(strings.Join(page, "")), "check", "metrics")
}
