package agent

import (
	"context"
	"strings"
)

// keepReporting is the heartbeat. It also logs each reason and warning that lasts.
func (a *agent) keepReporting(ctx context.Context) {
	defer background(a.logWarnings)()
	var reasons debouncer
	every(ctx, a.cfg.Timeouts.Heartbeat, func() {
		a.reportVolume()
		a.mesh.Beat()

		if others := a.mesh.Outvoted(); others != nil {
			a.fail(a.cookieProblem(others))
		}
		own := a.current().report
		for _, reason := range reasons.observe(a.cfg.Timeouts.Heartbeat/2, own.Reason) {
			a.Log.Info(reason, "role", own.Role, "epoch", own.Record.Epoch)
		}
	})
}

func (a *agent) cookieProblem(others []string) error {
	return a.cfg.Problem("cookie_file", "the cookie in %s differs from that of %s, which may have been rotated; copy the file from %s", a.cfg.CookiePath(), strings.Join(others, " and "), others[0])
}
