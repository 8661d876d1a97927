package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warrenmq/warren/agent/control"
)

// floatingURL leads to n1 until the first order, which is answered by lose. From then on it leads to n2.
func floatingURL(t *testing.T, lose func(*http.Request)) string {
	var moved atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.URL.Path == control.StatusRoute:
			status := healthy()
			status.VIPs = []netip.Prefix{netip.MustParsePrefix("10.77.0.100/24")}
			if moved.Load() {
				status.Node, status.Active, status.Epoch = "n2", "n2", 4
				status.Nodes[0].Role, status.Nodes[1].Role = control.RolePassive, control.RoleActive
			}
			_ = json.NewEncoder(w).Encode(status)
		case moved.Swap(true):
			_ = json.NewEncoder(w).Encode(control.Ordered{Active: "n2"})
		default:
			lose(r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAHandoverOutlastsItsFloatingAddress(t *testing.T) {
	t.Setenv(passwordVariable, "secret")
	for how, lose := range map[string]func(*http.Request){
		"silence": func(r *http.Request) { <-r.Context().Done() },
		"reset":   func(*http.Request) { panic(http.ErrAbortHandler) },
	} {
		for args, want := range map[string]outcome{
			"failover":         {stdout: "Failed over from n1 to n2 at epoch 4.\n"},
			"failover --to n3": {code: exitFailure, stderr: "agentctl: n2 has taken over, and not n3; agentctl history says why\n"},
			"standby":          {stdout: "n1 is on standby. n2 is active.\n"},
		} {
			if got := agentctl(t.Context(), "", append(strings.Fields(args), "--url", floatingURL(t, lose))...); got != want {
				t.Errorf("%s, after %s: got %+v, want %+v", args, how, got, want)
			}
		}
	}
}
