//go:build soak

package soak

import (
	"flag"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/bench"
)

var loadTime = flag.Duration("load", 10*time.Minute, "how long each mode is under full load")

func TestFullLoadCausesNoTakeover(t *testing.T) {
	for _, mode := range []admin.Mode{admin.ActivePassive, admin.ActiveActive} {
		t.Run(string(mode), func(t *testing.T) {
			c := found(t, shapes[0], mode)
			c.rest()
			before := c.upsets()
			c.busyEveryCore()
			load := bench.Defaults()
			load.URLs, load.Dial = []string{urlOf(vip)}, c.Client.DialContext
			load.Queue, load.Queues, load.Duration = "mirrored.load", 4, *loadTime
			report, err := bench.Run(t.Context(), load)
			c.must(err)
			t.Logf("%.0f messages a second, and the slowest confirm took %.0f ms", report.Confirms.PerSecond, report.Confirms.Latency.Max)
			if after := c.upsets(); after != before || before.takeovers == 0 {
				t.Errorf("the logs told of %+v before the load, and of %+v after it", before, after)
			}
		})
	}
}

type upsets struct{ takeovers, dropouts int }

func (c *campaign) upsets() upsets {
	logs := c.WholeLogs()
	return upsets{strings.Count(logs, "taking over"), strings.Count(logs, "from the in-sync set")}
}

func (c *campaign) busyEveryCore() {
	for range runtime.NumCPU() {
		spinner := exec.CommandContext(c.t.Context(), "sh", "-c", "while :; do :; done")
		c.must(spinner.Start())
		c.t.Cleanup(func() { _ = spinner.Wait() })
	}
}
