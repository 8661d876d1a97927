package main

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/warrenmq/warren/agent/control"
)

func TestURLReachesANodeWithALogin(t *testing.T) {
	node := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "s3cret" || r.URL.Path != control.StatusRoute {
			w.WriteHeader(http.StatusUnauthorized)
			_ = json.NewEncoder(w).Encode(control.Refusal{Kind: control.NotAuthorised, Reason: "Login failed"})
			return
		}
		_ = json.NewEncoder(w).Encode(healthy())
	}))
	node.Config.ErrorLog = log.New(io.Discard, "", 0)
	node.StartTLS()
	defer node.Close()
	authority, password := filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "password")
	check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: node.Certificate().Raw}), 0o600))
	check(t, os.WriteFile(password, []byte("s3cret\r\n"), 0o600))
	t.Setenv("WARREN_URL", node.URL+"/api/")
	t.Setenv("WARREN_USERNAME", "ann")

	want := func(code int, part string, args ...string) {
		t.Helper()
		got := agentctl(t.Context(), "", args...)
		if all := got.stdout + got.stderr; got.code != code || !strings.Contains(all, part) || strings.Contains(all, "s3cret") {
			t.Errorf("%q: got %+v, want %d and %q", args, got, code, part)
		}
	}
	want(exitUsage, "set WARREN_PASSWORD", "status")
	want(exitFailure, "--cacert", "status", "--password-file", password)
	want(0, "active: n1", "status", "--password-file", password, "--cacert", authority)
	want(exitUsage, "must be like", "status", "--url", "http://ann:s3cret@:x")
	want(exitUsage, "in the clear", "status", "--url", "n1", "--cacert", authority)
	want(exitUsage, "without --url", "reset")
	t.Setenv(passwordVariable, "wrong")
	want(exitRefused, "Login failed", "status", "--watch", "--cacert", authority)
	want(exitUsage, "--amqp-url amqps://", "bench")
}

func TestABrokersURLNeedsNoPassword(t *testing.T) {
	t.Setenv(passwordVariable, "a/b")
	got, err := session{}.brokerURLs(t.Context(), []string{"amqp://ann@n1/%2F", "amqp://bob:own@n2", "amqp://n3"})
	if want := []string{"amqp://ann:a%2Fb@n1/%2F", "amqp://bob:own@n2", "amqp://n3"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestEveryExampleParses(t *testing.T) {
	for command, lines := range examples {
		for _, line := range lines {
			parser := kong.Must(new(commandLine), kong.WithHyphenPrefixedParameters(true))
			if _, err := parser.Parse(strings.Fields(command + " " + strings.ReplaceAll(line, "'", ""))); err != nil {
				t.Errorf("%s %s: %v", command, line, err)
			}
		}
	}
}

func TestATypoGetsASuggestion(t *testing.T) {
	for line, meant := range map[string]string{"list_queus": "list_queues", "status --wach": "--watch", "list_queues mesages": "messages"} {
		if got := agentctl(t.Context(), writeConfig(t, ""), strings.Fields(line)...); got.code != exitUsage || !strings.Contains(got.stderr, `did you mean "`+meant+`"`) {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}
