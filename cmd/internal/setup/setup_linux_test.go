package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func member(t *testing.T, name string) Node {
	dir := t.TempDir()
	return Node{
		ConfigFile: filepath.Join(dir, "w.toml"), DataDir: filepath.Join(dir, "d"), Name: name, User: "app",
		Nodes: []string{"n1=10.77.0.1", " n2 = 10.77.0.2", "n3=10.77.0.3", ""}, VIPs: []string{"10.77.0.100/24"},
	}
}

func TestNodesShareTheFirstOnesCookieAndLogin(t *testing.T) {
	first := must(config.Load(must(Write(member(t, "n1"))).ConfigFile))
	cookie := string(must(first.ReadCookies())[0])

	n2 := member(t, "n2")
	n2.CookieFrom = save(t, filepath.Join(t.TempDir(), "copy"), "\ufeff"+cookie+"\r\n")
	second := must(config.Load(must(Write(n2)).ConfigFile))
	if string(must(second.ReadCookies())[0]) != cookie || second.DefaultPass != first.DefaultPass || second.Nodes["n2"] != "10.77.0.2" {
		t.Errorf("n1 has %+v, and n2 %+v", first, second)
	}
	if other := must(config.Load(must(Write(member(t, "n1"))).ConfigFile)); other.DefaultPass == first.DefaultPass {
		t.Error("two clusters have one password")
	}
	for _, file := range []string{second.File, second.CookieFile} {
		if mode := must(os.Stat(file)).Mode(); mode != 0o600 {
			t.Errorf("%s has the mode %s", file, mode)
		}
	}
}

func TestSettingsGoUnderThePackagesComments(t *testing.T) {
	const password = `it's a "b" \ #`
	n, comments := member(t, "n1"), string(must(os.ReadFile("../../../packaging/warren.toml")))
	save(t, n.ConfigFile, comments)
	n.PasswordFrom = save(t, filepath.Join(t.TempDir(), "password"), password+"\r\n")
	text := string(must(os.ReadFile(must(Write(n)).ConfigFile)))
	written := must(config.Load(n.ConfigFile))
	if !strings.HasPrefix(text, comments) || written.DefaultPass != password {
		t.Fatalf("got:\n%s", text)
	}

	// No setting in the comments clashes with those below it.
	for line := range strings.Lines(comments) {
		if strings.Contains(line, " = ") {
			text = strings.Replace(text, line, strings.TrimPrefix(line, "# "), 1)
		}
	}
	if _, err := config.Load(save(t, n.ConfigFile, text)); err != nil {
		t.Error(err)
	}
}

func TestARefusalWritesNothing(t *testing.T) {
	for want, spoil := range map[string]func(*Node){
		"has settings already":   func(n *Node) { save(t, n.ConfigFile, "node = 'old'") },
		"needs the cookie of n1": func(n *Node) { n.Name = "n2" },
		"is not in --nodes":      func(n *Node) { n.Name = "n9" },
		"NAME=ADDRESS":           func(n *Node) { n.Nodes = []string{"10.77.0.1"} },
		"twice":                  func(n *Node) { n.Nodes = append(n.Nodes, "n2=10.77.0.4") },
		"flags: nodes.n4":        func(n *Node) { n.Nodes = append(n.Nodes, "n4=10.77.0.400") },
		"flags: vip.addresses":   func(n *Node) { n.VIPs = []string{"10.77.0.2/24"} },
		"flags: default_pass":    func(n *Node) { n.PasswordFrom = os.DevNull },
		"is not empty":           func(n *Node) { n.DataDir = filepath.Dir(save(t, filepath.Join(t.TempDir(), "identity.json"), "")) },
		"holds another cookie": func(n *Node) {
			save(t, filepath.Join(filepath.Dir(n.ConfigFile), "cookie"), strings.Repeat("a", 20))
			n.CookieFrom = save(t, filepath.Join(t.TempDir(), "copy"), strings.Repeat("b", 20))
		},
	} {
		n := member(t, "n1")
		spoil(&n)
		contents := func() (all string) {
			for _, path := range must(filepath.Glob(filepath.Join(filepath.Dir(n.ConfigFile), "*"))) {
				text, _ := os.ReadFile(path)
				all += path + string(text)
			}
			return all
		}
		before := contents()
		if _, err := Write(n); err == nil || !strings.Contains(err.Error(), want) || contents() != before {
			t.Errorf("got %v and the files %q, want %q", err, contents(), want)
		}
	}
}
