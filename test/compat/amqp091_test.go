package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

const (
	amqp091Module = "github.com/rabbitmq/amqp091-go"
	amqp091Tests  = 75
	// One opens 80,000 channels, and the other runs rabbitmqctl.
	amqp091LeftOut = "TestChannelCounterShouldNotPanicIssue136|TestConnection_Close_WhenMemoryAlarmIsActive"
)

func TestAmqp091Go(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "amqp091.test")
	alone := startAlone(t, asRabbitMQ)
	output(t, exec.Command("go", "test", "-c", "-vet=off", "-tags", "integration", "-o", binary, amqp091Module))
	dir := strings.TrimSpace(output(t, exec.Command("go", "list", "-m", "-f", "{{.Dir}}", amqp091Module)))

	var names []string
	declaration := regexp.MustCompile(`(?m)^func (Test\w+)\(t \*testing\.T\)`)
	for _, file := range []string{"integration_test.go", "connection_test.go"} {
		source, err := os.ReadFile(filepath.Join(dir, file))
		must(t, err)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}

	run := func(t *testing.T, on *lab.Host) {
		suite := on.Command(binary, "-test.v", "-test.timeout", "5m",
			"-test.run", "^("+strings.Join(names, "|")+")$", "-test.skip", amqp091LeftOut)
		suite.Env = append(suite.Env, "AMQP_URL=amqp://guest:guest@127.0.0.1:5672/")
		report := output(t, suite)
		if passed := strings.Count(report, "\n--- PASS: "); passed != amqp091Tests || strings.Contains(report, "--- SKIP: ") {
			t.Errorf("%d tests passed, and all %d must, with none skipped:\n%s", passed, amqp091Tests, report)
		}
	}
	t.Run("alone", func(t *testing.T) { run(t, alone.Nodes[0].Host) })
	t.Run("active-active", func(t *testing.T) { run(t, startSpread(t, asRabbitMQ).Client) })
}
