package doctor

import (
	"slices"
	"testing"

	"github.com/warrenmq/warren/agent/config"
)

func TestHTTPPortsLeaveOutWhatOnlyThePeerItselfCanReach(t *testing.T) {
	cfg := &config.Config{Node: "n1"}
	cfg.Listeners.HTTP, cfg.Listeners.Metrics = []string{"127.0.0.1:15672"}, []string{":15692"}
	if got, want := HTTPPorts(cfg, "n2", "host2"), []Port{{"n2", "listeners.metrics", "host2:15692"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
