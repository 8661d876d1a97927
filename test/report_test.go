package test

import (
	"crypto/rand"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

// plantSecrets gets each into the active's log, as a client does that gives it as its user name.
func plantSecrets(t *testing.T, c *lab.Cluster, active *lab.Node, more ...string) (secrets []string) {
	cookie, err := os.ReadFile(active.CookieFile)
	must(t, err)
	inURL := rand.Text()
	secrets = append([]string{strings.TrimSpace(string(cookie)), lab.Password}, more...)
	for _, name := range append(slices.Clone(secrets), "amqp://app:"+inURL+"@example.invalid") {
		_, err := amqp.DialConfig(urlOf(lab.VIP4.Addr()), amqp.Config{
			SASL: []amqp.Authentication{&amqp.PlainAuth{Username: name, Password: "wrong"}},
			Dial: func(network, address string) (net.Conn, error) {
				return c.Client.DialContext(bounded(t), network, address)
			},
		})
		if err == nil {
			t.Fatal("the login was accepted")
		}
		c.WaitFor("the log to show it", func() bool { return strings.Contains(active.Log(), name) })
	}
	return append(secrets, inURL, "PRIVATE KEY")
}

// wantReport runs agentctl report, and returns the archive's files by their names below its folder.
func wantReport(t *testing.T, node *lab.Node, secrets []string, names ...string) map[string]string {
	t.Helper()
	archive, unpacked := filepath.Join(t.TempDir(), "report.tar.gz"), t.TempDir()
	ctl(t, node, "report", archive)
	wantCtlRefusal(t, node, "add --yes", "report", archive)
	tar(t, "-xzf", archive, "-C", unpacked, "--strip-components=1")

	files, tree := map[string]string{}, os.DirFS(unpacked)
	must(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(tree, name)
		files[name] = string(text)
		for _, secret := range secrets {
			if strings.Contains(files[name], secret) {
				t.Errorf("%s has the secret %q:\n%s", name, secret, text)
			}
		}
		return err
	}))
	for _, name := range names {
		if _, there := files[name]; !there {
			t.Errorf("%s is not among %q", name, slices.Sorted(maps.Keys(files)))
		}
	}
	return files
}
