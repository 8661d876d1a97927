package stopped

import (
	"testing"

	"github.com/warrenmq/warren/agent/internal/config"
)

func TestAPackagedNodeIsStartedByItsUnit(t *testing.T) {
	for file, want := range map[string]string{
		"":                 "warrend",
		config.DefaultFile: "systemctl start warrend",
		"/srv/n1.toml":     "warrend --config /srv/n1.toml",
	} {
		if got := howToStart(&config.Config{File: file}).Command; got != want {
			t.Errorf("with the file %q: got %q, want %q", file, got, want)
		}
	}
}
