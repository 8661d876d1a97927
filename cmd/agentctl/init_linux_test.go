package main

import (
	"path/filepath"
	"testing"

	"github.com/warrenmq/warren/agent/config"
)

func TestInitNamesTheFirstAdministrator(t *testing.T) {
	t.Setenv("WARREN_USERNAME", "")
	for want, flags := range map[string][]string{"app": nil, "ops": {"--username", "ops"}} {
		file := filepath.Join(t.TempDir(), "w.toml")
		got := agentctl(t.Context(), file, append([]string{"init", "--node", "n1", "--data-dir", t.TempDir()}, flags...)...)
		if got.code != 0 {
			t.Fatalf("%q: got %+v", flags, got)
		}
		written, err := config.Load(file)
		check(t, err)
		if written.DefaultUser != want {
			t.Errorf("%q made the user %q, want %q", flags, written.DefaultUser, want)
		}
	}
}
