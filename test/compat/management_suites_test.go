//go:build suites

package compat

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	recoveryTests   = 19
	rabbitHoleSpecs = 147
	// These name outside hosts.
	rabbitHoleOutside = `federation|shovel|/api/parameters|Global parameters PUT`
	// These need a queue's past lengths, a user's password hash, a deprecated feature, and RabbitMQ's internal_cluster_id.
	rabbitHoleDifferences = `GET /queues(/\{vhost\})? with arguments|with a password hash and hashing function|lists deprecated feature flags|returns all global parameters`
)

// TestAmqp091GoRecovery has a build tag because it spends most of its time in fixed waits.
func TestAmqp091GoRecovery(t *testing.T) {
	alone := startAlone(t, asRabbitMQ)
	binary, names := buildAmqp091Suite(t, "recovery_test.go")
	runAmqp091Suite(t, alone.Nodes[0].Host, binary, names, recoveryTests)
}

func TestRabbitHolesOwnSuite(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "rabbithole.test")
	build := exec.Command("go", "test", "-c", "-vet=off", "-o", binary, "github.com/michaelklishin/rabbit-hole/v3")
	build.Dir = "testdata/rabbithole"
	output(t, build)

	node := startAlone(t, asRabbitMQ).Nodes[0]
	for _, line := range []string{
		"add_user policymaker policymaker", "set_user_tags policymaker policymaker", "set_permissions policymaker .* .* .*",
		"add_vhost rabbit/hole", "set_permissions -p rabbit/hole guest .* .* .*", "set_cluster_name rabbitmq@localhost",
	} {
		_, err := node.Ctl(strings.Fields(line)...)
		must(t, err)
	}
	suite := node.Command(binary, "-ginkgo.no-color", "-ginkgo.seed=1", "-ginkgo.skip", rabbitHoleOutside+"|"+rabbitHoleDifferences)
	suite.Env = append(suite.Env, "GOMEGA_DEFAULT_EVENTUALLY_TIMEOUT=5s")
	if report := output(t, suite); !strings.Contains(report, fmt.Sprintf(" %d Passed |", rabbitHoleSpecs)) {
		t.Errorf("all %d specs must pass:\n%s", rabbitHoleSpecs, report)
	}
}
