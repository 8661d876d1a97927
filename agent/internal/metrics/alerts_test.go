package metrics

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const rulesFile = "../../../packaging/prometheus-alerts.yml"

func promtool(t *testing.T, input io.Reader, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("this test needs promtool, from prometheus")
	}
	command := exec.CommandContext(t.Context(), "promtool", args...)
	command.Stdin = input
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

// input has a value a minute for each series. One that names no instance is n1's.
type input map[string]string

// alertCase is judged at one minute. The quiet input is a near miss.
type alertCase struct {
	minute       int
	fires, quiet input
}

// lasting is an alert on one gauge, whose near miss clears just before it would have fired.
func lasting(series string, good, bad, minutes int) alertCase {
	return alertCase{minutes + 1, input{series: fmt.Sprintf("%d %dx%d", good, bad, minutes)}, input{series: fmt.Sprintf("%d %dx%d %[1]d", good, bad, minutes-1)}}
}

func commits(fast, slow int) input {
	return input{
		`warren_commit_duration_seconds_bucket{le="0.25"}`: fmt.Sprintf("0+%dx20", fast),
		`warren_commit_duration_seconds_bucket{le="1"}`:    fmt.Sprintf("0+%dx20", fast+slow),
		`warren_commit_duration_seconds_bucket{le="+Inf"}`: fmt.Sprintf("0+%dx20", fast+slow),
	}
}

func freeSpace(values string) input {
	return input{"rabbitmq_disk_space_available_bytes": values, "rabbitmq_disk_space_available_limit_bytes": "100x60", "warren_build_info": "1x60"}
}

var alertCases = map[string]alertCase{
	"WarrenNoActive": {2, input{"warren_has_active": "0x2"}, input{"warren_has_active": "0x2", `warren_has_active{instance="n2"}`: "1x2"}},
	"WarrenNoEtcd":   {3, input{"warren_has_etcd": "0x3"}, input{"warren_has_etcd": "0x3", `warren_has_etcd{instance="n2"}`: "1x3"}},
	"WarrenBelowMinCopies": {
		2, input{"warren_short_of_copies": "0 0 1", "warren_copies_in_sync": "2 1 2", "warren_min_copies": "2x2"},
		input{"warren_copies_in_sync": "1x2", "warren_min_copies": "2x2", `warren_copies_in_sync{instance="n2"}`: "2x2", `warren_min_copies{instance="n2"}`: "2x2"},
	},
	"WarrenMinCopiesLowered": {
		11, input{"warren_min_copies": "1x11", "warren_min_copies_setting": "2x11"}, input{"warren_min_copies": "2x11", "warren_min_copies_setting": "2x11"},
	},
	"WarrenFrequentTakeovers":   {15, input{"warren_takeovers_total": "0+1x15"}, input{"warren_takeovers_total": "50x11 51 52 53 0"}},
	"WarrenSlowCommits":         {20, commits(90, 10), commits(1000, 1)},
	"WarrenMessagesLost":        {1, input{"warren_last_loss_timestamp_seconds": "30x1"}, input{"warren_last_loss_timestamp_seconds": "-86400x1"}},
	"WarrenCertificateExpiring": {1, input{"warren_certificate_expiry_timestamp_seconds": "1200000x1"}, input{"warren_certificate_expiry_timestamp_seconds": "1300000x1"}},
	"WarrenDiskFillingUp":       {60, freeSpace("2000-10x60"), freeSpace("2000-1x60")},
	"WarrenNodeDown":            {20, input{"up": "1 0x20", "warren_build_info": "1 stale"}, input{"up": "1 0x20"}}, // which is another program's job

	"WarrenCopyMissing":                  lasting(`warren_copy_in_sync{copy="n2"}`, 1, 0, 10),
	"WarrenLeftInMaintenance":            lasting("warren_maintenance", 0, 1, 120),
	"WarrenMessagesUnreadable":           lasting("warren_unreadable_messages", 0, 3, 5),
	"WarrenMessagesSpooled":              lasting("warren_spooled_messages", 0, 3, 1),
	"WarrenMirroredQueuesDown":           lasting("warren_mirrored_queues_down", 0, 3, 1),
	"WarrenMirroredQueuesBelowMinCopies": lasting("warren_mirrored_queues_short_of_copies", 0, 3, 1),
	"WarrenMirroredQueuesUnsynchronised": lasting("warren_mirrored_queues_unsynchronised", 0, 3, 30),
	"WarrenNodeStuck":                    lasting(`warren_scrape_complete{part="broker"}`, 1, 0, 2),
	"WarrenNoQuorum":                     lasting("warren_has_quorum", 1, 0, 1),
	"WarrenPeerUnheard":                  lasting(`warren_peer_heard{peer="n2"}`, 1, 0, 5),
	"WarrenDiskNotWorking":               lasting("warren_disk_working", 1, 0, 1),
	"WarrenDiskAlarm":                    lasting(`warren_alarm{resource="disk"}`, 0, 1, 1),
	"WarrenMemoryAlarm":                  lasting(`warren_alarm{resource="memory"}`, 0, 1, 1),
	"WarrenTakeoverAwaitsFencing":        lasting("warren_unfenced_nodes", 0, 1, 1),
	"WarrenFenceDeviceFailing":           lasting("warren_fence_devices_failing", 0, 2, 5),
	"WarrenLinkDown":                     lasting(`warren_links{state="error"}`, 0, 1, 5),
	"WarrenResourceStuck":                lasting("warren_resource_stuck", 0, 1, 1),
}

type object = map[string]any

// ruleTest is one test in promtool's format.
func ruleTest(alert string, minute int, in input, firing int) object {
	var all []object
	for series, values := range in {
		name, labels, _ := strings.Cut(strings.TrimSuffix(series, "}"), "{")
		if !strings.Contains(labels, "instance") {
			labels = `instance="n1",` + labels
		}
		all = append(all, object{"series": fmt.Sprintf(`%s{job="mq",%s}`, name, labels), "values": values})
	}
	return object{"interval": "1m", "input_series": all, "promql_expr_test": []object{{
		"expr":        fmt.Sprintf(`count(ALERTS{alertname=%q,alertstate="firing",job="mq"}) or vector(0)`, alert),
		"eval_time":   fmt.Sprintf("%dm", minute),
		"exp_samples": []object{{"labels": "{}", "value": firing}},
	}}}
}

func TestEachAlertFiresAndHoldsBack(t *testing.T) {
	promtool(t, nil, "check", "rules", "--lint-fatal", rulesFile)
	rules, err := os.ReadFile(rulesFile)
	must(t, err)
	var tests []object
	for _, match := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(string(rules), -1) {
		c, found := alertCases[match[1]]
		if !found {
			t.Fatalf("%s has no case", match[1])
		}
		tests = append(tests, ruleTest(match[1], c.minute, c.fires, 1), ruleTest(match[1], c.minute, c.quiet, 0))
	}
	if len(tests) != 2*len(alertCases) {
		t.Errorf("there are %d rules for %d cases", len(tests)/2, len(alertCases))
	}
	path, err := filepath.Abs(rulesFile)
	must(t, err)
	text, err := json.Marshal(object{"rule_files": []string{path}, "tests": tests})
	must(t, err)
	file := filepath.Join(t.TempDir(), "tests.yml")
	must(t, os.WriteFile(file, text, 0o600))
	promtool(t, nil, "test", "rules", file)
}
