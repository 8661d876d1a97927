//go:build npm

package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const amqplibTests = 75

// TestAmqplib has a build tag because it downloads the package.
func TestAmqplib(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/amqplib")))
	install := exec.Command("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	install.Dir = dir
	output(t, install)

	c := startAlone(t, asRabbitMQ)
	suite := c.Nodes[0].Command("node", "--test", "--test-reporter=tap", "--test-timeout=60000",
		"test/channel_api.test.js", "test/callback_api.test.js", "test/connect.test.js")
	suite.Dir = filepath.Join(dir, "node_modules", "amqplib")
	suite.Env = append(suite.Env, "URL=amqp://localhost")
	if report := output(t, suite); !strings.Contains(report, fmt.Sprintf("\n# pass %d\n", amqplibTests)) {
		t.Errorf("all %d tests must pass:\n%s", amqplibTests, report)
	}
}
