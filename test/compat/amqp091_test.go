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
	alone := startAlone(t, asRabbitMQ)
	binary, names := buildAmqp091Suite(t, "integration_test.go", "connection_test.go")
	t.Run("alone", func(t *testing.T) { runAmqp091Suite(t, alone.Nodes[0].Host, binary, names, amqp091Tests) })
	t.Run("active-active", func(t *testing.T) { runAmqp091Suite(t, startSpread(t, asRabbitMQ).Client, binary, names, amqp091Tests) })
}

// buildAmqp091Suite returns the names of the tests in some of its files too.
func buildAmqp091Suite(t *testing.T, files ...string) (binary string, names []string) {
	binary = filepath.Join(t.TempDir(), "amqp091.test")
	output(t, exec.Command("go", "test", "-c", "-vet=off", "-tags", "integration", "-o", binary, amqp091Module))
	dir := strings.TrimSpace(output(t, exec.Command("go", "list", "-m", "-f", "{{.Dir}}", amqp091Module)))

	declaration := regexp.MustCompile(`(?m)^func (Test\w+)\(t \*testing\.T\)`)
	for _, file := range files {
		source, err := os.ReadFile(filepath.Join(dir, file))
		must(t, err)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}
	return binary, names
}

func runAmqp091Suite(t *testing.T, on *lab.Host, binary string, names []string, want int) {
	suite := on.Command(binary, "-test.v", "-test.timeout", "5m",
		"-test.run", "^("+strings.Join(names, "|")+")$", "-test.skip", amqp091LeftOut)
	suite.Env = append(suite.Env, "AMQP_URL=amqp://guest:guest@127.0.0.1:5672/")
	report := output(t, suite)
	if passed := strings.Count(report, "\n--- PASS: "); passed != want || strings.Contains(report, "--- SKIP: ") {
		t.Errorf("%d tests passed, and all %d must, with none skipped:\n%s", passed, want, report)
	}
}
