package bootimport

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/definitions"
	"github.com/warrenmq/warren/replicate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	check(t, os.MkdirAll(filepath.Join(dir, "d", "empty"), 0o700))
	for name, text := range map[string]string{
		"d/1.json": `{"queues": [{"name": "q", "vhost": "v"}]}`, "d/2.json": `{"vhosts": [{"name": "v"}]}`, "d/2.json~": "{",
		"stream.json": `{"queues": [{"name": "q", "vhost": "v", "type": "stream"}]}`, "cut.json": "{",
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for _, c := range []struct {
		settings string
		blank    bool
		want     string
	}{
		{`load_definitions = "d"`, true, "<nil>"},
		{`definitions.local.path = "d/1.json"`, false, "<nil>"},
		{`definitions.local.path = "d/1.json"`, true, "warren.toml:3: definitions.local.path: queue 'q' in vhost 'v': there is no vhost 'v'"},
		{`load_definitions = "stream.json"`, false, "set skip_unsupported = true"},
		{"[definitions]\nskip_unsupported = true\n[definitions.local]\npath = \"stream.json\"", false, "<nil>"},
		{`load_definitions = "cut.json"`, false, "cut.json: line 1, column 2"},
		{`load_definitions = "none.json"`, false, "no such file"},
		{`load_definitions = "d/empty"`, false, "has 0 files"},
		{"load_definitions = \"d\"\ndefinitions.local.path = \"d\"", false, "keep one"},
	} {
		file := filepath.Join(dir, "warren.toml")
		check(t, os.WriteFile(file, []byte("node = \"n1\"\ndata_dir = \"/var/lib/warren\"\n"+c.settings), 0o600))
		cfg, err := config.Load(file)
		if err == nil {
			_, err = Load(t.Context(), cfg, c.blank)
		}
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s, blank %v: got %v, want %s", c.settings, c.blank, err, c.want)
		}
	}
}

func TestOnlyAChangedFileIsImportedAgain(t *testing.T) {
	volume, writer, err := replicate.OpenScratch(t.TempDir())
	check(t, err)
	t.Cleanup(func() { _ = volume.Close() })
	service, err := broker.New(volume, broker.Config{ScratchDir: t.TempDir(), Bare: true}).Activate(t.Context(), writer)
	check(t, err)
	t.Cleanup(func() { service.Close("the test is over") })
	b := service.Admin()

	for _, start := range []struct {
		story, node, vhost string
		always, imports    bool
	}{
		{"the first start", "n1", "a", false, true},
		{"another founder", "n2", "a", false, false},
		{"a restart", "n1", "a", false, false},
		{"a new file", "n1", "b", false, true},
		{"a node that still has the old one", "n2", "a", false, false},
		{"a newcomer with the old one", "n3", "a", false, false},
		{"that node with the new one", "n2", "b", false, false},
		{"going back", "n1", "a", false, true},
		{"skip_if_unchanged = false", "n1", "a", true, true},
		{"a file that all are given", "n1", "c", false, true},
		{"a later one", "n1", "d", false, true},
		{"a node that starts only now with the former", "n2", "c", false, false},
		{"a newcomer with one that no node has", "n4", "b", false, false},
		{"going back on a node that has started since", "n2", "a", false, true},
	} {
		file := definitions.File{Content: fmt.Appendf(nil, `{"vhosts": [{"name": %q}]}`, start.vhost)}
		outcome, err := (&Request{start.node, []definitions.File{file}, config.Definitions{EvenIfUnchanged: start.always}}).Apply(t.Context(), b)
		check(t, err)
		// An operator undoes each import, so that the next one shows.
		if imported := b.DeleteVhost(t.Context(), start.vhost) == nil; imported != start.imports || outcome.Unchanged == imported {
			t.Errorf("%s: imported is %v, and the outcome %+v", start.story, imported, outcome)
		}
	}
}
