package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

// rabbitMQOverview is what RabbitMQ's dashboard of that name reads, from 3.13 on, after "rabbitmq_".
const rabbitMQOverview = `build_info erlang_uptime_seconds message_size_bytes_bucket
	queue_messages_ready queue_messages_unacked queues connections channels consumers global_publishers global_consumers
	resident_memory_limit_bytes process_resident_memory_bytes disk_space_available_bytes disk_space_available_limit_bytes
	process_max_fds process_open_fds process_max_tcp_sockets process_open_tcp_sockets
	global_messages_received_total global_messages_received_confirm_total global_messages_confirmed_total global_messages_routed_total
	global_messages_unroutable_dropped_total global_messages_unroutable_returned_total global_messages_delivered_total
	global_messages_delivered_consume_auto_ack_total global_messages_delivered_consume_manual_ack_total
	global_messages_delivered_get_auto_ack_total global_messages_delivered_get_manual_ack_total
	global_messages_redelivered_total global_messages_acknowledged_total global_messages_get_empty_total
	queues_declared_total queues_created_total queues_deleted_total
	channels_opened_total channels_closed_total connections_opened_total connections_closed_total`

// joined is a series as that dashboard adds it up.
func joined(name string) string {
	return fmt.Sprintf(`sum(rabbitmq_%s{job="warren"} * on (instance) group_left (rabbitmq_cluster) rabbitmq_identity_info{rabbitmq_endpoint="aggregated"})`, name)
}

// prometheus runs on the clients' host, with the rules that Warren ships.
type prometheus struct {
	activeCluster
	client http.Client
}

func startPrometheus(c activeCluster) *prometheus {
	var targets []string
	for _, node := range c.Nodes {
		targets = append(targets, netip.AddrPortFrom(node.IPv4, 15692).String())
	}
	rules, err := filepath.Abs("../packaging/prometheus-alerts.yml")
	must(c.t, err)
	config := filepath.Join(c.t.TempDir(), "prometheus.yml")
	must(c.t, os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 500ms, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - {job_name: warren, static_configs: [{targets: [%[2]s]}]}
  - {job_name: queues, metrics_path: /metrics/per-object, static_configs: [{targets: [%[2]s]}],
     metric_relabel_configs: [{source_labels: [queue], regex: .+, action: keep}]}
`, rules, `"`+strings.Join(targets, `", "`)+`"`), 0o600))
	server := c.Client.Command("prometheus", "--config.file", config, "--storage.tsdb.path", c.t.TempDir(),
		"--web.listen-address", "127.0.0.1:9090", "--log.level", "warn", "--scrape.discovery-reload-interval", "100ms")
	server.Stderr = c.t.Output()
	must(c.t, server.Start())
	c.t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	p := &prometheus{c, http.Client{Timeout: patience, Transport: &http.Transport{DialContext: c.Client.DialContext, DisableKeepAlives: true}}}
	c.WaitFor("Prometheus to start", func() bool { return p.get("query?query=up", nil) == nil })
	return p
}

func (p *prometheus) get(route string, data any) error {
	response, err := p.client.Get("http://127.0.0.1:9090/api/v1/" + route)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply := struct {
		Error string
		Data  any
	}{Data: data}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Error == "" {
		return err
	}
	return errors.New(reply.Error)
}

// finds reports whether a query has any result. It must be valid.
func (p *prometheus) finds(query string) bool {
	p.t.Helper()
	var data struct{ Result []any }
	if err := p.get("query?query="+url.QueryEscape(query), &data); err != nil {
		p.t.Fatalf("%s: %v", query, err)
	}
	return len(data.Result) > 0
}

// await waits until all the queries have a result at one moment.
func (p *prometheus) await(queries ...string) {
	p.t.Helper()
	if len(queries) > 1 { // each alone first, so that a failure names it
		queries = append(queries, "("+strings.Join(queries, ") and on () (")+")")
	}
	for _, query := range queries {
		p.WaitFor(query, func() bool { return p.finds(query) })
	}
}

// dashboardQueries are by the titles of their panels.
func dashboardQueries(t testing.TB) map[string][]string {
	text, err := os.ReadFile("../packaging/grafana-dashboard.json")
	must(t, err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	must(t, json.Unmarshal(text, &dashboard))
	queries, variables := map[string][]string{}, strings.NewReplacer("$job", "warren", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries[panel.Title] = append(queries[panel.Title], variables.Replace(target.Expr))
		}
	}
	return queries
}

func (p *prometheus) ruleQueries() (queries []string) {
	var data struct {
		Groups []struct{ Rules []struct{ Query string } }
	}
	must(p.t, p.get("rules", &data))
	for _, group := range data.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, rule.Query)
		}
	}
	if len(queries) == 0 {
		p.t.Error("Prometheus has no rules")
	}
	return queries
}

var selector = regexp.MustCompile(`\b(warren|rabbitmq|process)_\w+(\{[^}]*\})?`)

// awaitSeries waits for each selector of a query to match.
func (p *prometheus) awaitSeries(query string) {
	p.t.Helper()
	for _, series := range selector.FindAllString(query, -1) {
		if series != "rabbitmq_node" { // which is a label
			p.await(series)
		}
	}
}

func TestPrometheusFollowsTheCluster(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("prometheus"); err != nil {
		t.Skip("this test needs prometheus")
	}
	c := activeCluster{lab.New(t, newAuthority(t).onEveryNode(nil)), t}
	p, panels := startPrometheus(c), dashboardQueries(t)
	verdict := func(level int) string { return fmt.Sprintf("(%s) == %d", panels["Verdict"][0], level) }
	const safe, needsAttention, notConfirming = 0, 1, 2
	const backlog, oddName = 100, "ha \"odd\" \xff"
	sums := fmt.Sprintf("%s == %d and %s == 2", joined("queue_messages_ready"), backlog, joined("queues"))
	on := func(series string, node *lab.Node) string {
		return fmt.Sprintf(`(%s and on (instance) rabbitmq_identity_info{rabbitmq_node=%q})`, series, node.Name)
	}

	waitSettled(c.Cluster)
	bulk{t, c.Cluster, oddName, 16}.fill(backlog, anyRoom)
	orders := c.trafficAt("ha.orders", lab.VIP4.Addr())
	p.await(verdict(safe), `sum(warren_role{role="active"}) == 1`, joined("global_messages_confirmed_total")+" > 300")

	t.Log("a failover")
	c.WaitFor("a failover", func() bool { // which is refused while a starved etcd does not answer
		_, err := c.WaitHealthy().Ctl("failover")
		return err == nil
	})
	orders.flows()
	orders.settle()
	p.await(verdict(safe), sums, `sum(warren_takeovers_total{outcome="succeeded"}) >= 2`,
		`rabbitmq_global_messages_confirmed_total > 0 and on (instance) warren_role{role="passive"} == 1`,
		joined("message_size_bytes_count")+" == "+joined("global_messages_received_total"),
		`sum(warren_commit_duration_seconds_count{volume="home"}) > 0`,
		fmt.Sprintf(`sum(rabbitmq_queue_messages_ready{vhost="/", queue=%q}) == %d`, "ha \"odd\" ␛ff", backlog))

	t.Log("active-active")
	c.goActiveActive()
	active := c.WaitHealthy()
	lonely, other := c.Others(active)[0], c.Others(active)[1]
	c.place("ha.orders", lonely)
	p.await(verdict(safe), sums, `max(warren_mirrored_queues) == 2`, `sum(warren_commit_duration_seconds_count{volume="mirrored"}) > 0`)
	for _, queries := range panels {
		for _, query := range queries {
			p.awaitSeries(query)
			p.await(query)
		}
	}
	for _, query := range p.ruleQueries() {
		p.awaitSeries(query)
		p.finds(query)
	}
	for name := range strings.FieldsSeq(rabbitMQOverview) {
		p.await(joined(name))
	}

	t.Log("a partition, and then a hung disk")
	c.cutOff(lonely)
	p.await(verdict(needsAttention), sums, on("warren_has_quorum", lonely)+" == 0", on("rabbitmq_queues", lonely)+" == 0", "max(warren_copies_in_sync) == 2")
	defer other.HangDisk()()
	p.await(verdict(notConfirming), `sum(up{job="warren"}) == 3`, on("warren_disk_working", other)+" == 0", "max(warren_copies_in_sync) == 1",
		`ALERTS{alertname=~"WarrenBelowMinCopies|WarrenNoActive"}`)
}
