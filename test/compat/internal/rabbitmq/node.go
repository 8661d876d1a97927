package rabbitmq

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/compat/internal/child"
	"github.com/warrenmq/warren/test/internal/lab"
)

// DebianServer is the real script. The one on Debian's PATH switches to the system's user and data.
const DebianServer = "/usr/lib/rabbitmq/bin/rabbitmq-server"

// Script returns the rabbitmq-server script that a variable names, or else the usual one. It skips the test if there is none.
func Script(t testing.TB, variable, usual string) string {
	t.Helper()
	script := cmp.Or(os.Getenv(variable), usual)
	if _, err := os.Stat(script); err != nil {
		t.Skipf("this needs the package rabbitmq-server, with its script's path in %s: %v", variable, err)
	}
	return script
}

type node struct {
	*child.Process
	dir string
}

// environment puts the script's folder first in PATH, since a build that brings its own Erlang keeps it there.
func environment(script, home string) []string {
	return []string{"PATH=" + filepath.Dir(script) + string(filepath.ListSeparator) + os.Getenv("PATH"), "HOME=" + home, "LANG=C.UTF-8"}
}

func launch(t testing.TB, host *lab.Host, script, config, plugins string, variables ...string) node {
	t.Helper()
	dir := t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	file(".erlang.cookie", "the-lab-is-closed-to-all-others")
	cmd := host.Command(script)
	cmd.Dir = dir
	cmd.Env = slices.Concat(environment(script, dir), variables, []string{
		"RABBITMQ_CONF_ENV_FILE=" + file("rabbitmq-env.conf", ""),
		"RABBITMQ_CONFIG_FILE=" + file("rabbitmq.conf", config),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + file("advanced.config", "[].\n"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + file("enabled_plugins", "["+plugins+"].\n"),
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(dir, "data"),
		"RABBITMQ_LOG_BASE=" + filepath.Join(dir, "log"),
	})
	return node{child.Start(t, cmd), dir}
}

// await returns the node's version once it serves.
func (n node) await(t testing.TB, network *lab.Network) string {
	t.Helper()
	network.WaitFor("RabbitMQ to start", func() bool { return strings.Contains(n.Output(), "completed with") })
	banner := regexp.MustCompile(`RabbitMQ (\d+\.\d+\.\d+)`).FindStringSubmatch(n.Output())
	if banner == nil {
		t.Fatal("RabbitMQ did not print its version")
	}
	return banner[1]
}
