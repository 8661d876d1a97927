package main

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/migrate"
)

func TestTLSToRabbitMQ(t *testing.T) {
	rabbit := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/overview" {
			fmt.Fprint(w, `{"rabbitmq_version": "4.2.0"}`)
		} else {
			fmt.Fprint(w, `[]`)
		}
	})
	plain, secure := httptest.NewServer(rabbit), httptest.NewUnstartedServer(rabbit)
	defer plain.Close()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	t.Setenv(sourcePasswordVariable, "secret")

	for name, c := range map[string]struct {
		sourceOptions
		complaint string
	}{
		"trusted":           {sourceOptions{From: secure.URL, FromCacert: authority}, ""},
		"no authority":      {sourceOptions{From: secure.URL}, "name its authority"},
		"another name":      {sourceOptions{From: strings.Replace(secure.URL, "127.0.0.1", "localhost", 1), FromCacert: authority}, "alternative names"},
		"TLS only for AMQP": {sourceOptions{From: plain.URL, FromAMQP: "amqps://127.0.0.1", FromCacert: authority}, ""},
		"no such file":      {sourceOptions{From: plain.URL, FromAMQP: "amqps://127.0.0.1", FromCacert: authority + "x"}, "no such file"},
		"no TLS at all":     {sourceOptions{From: plain.URL, FromCacert: authority}, "--from-cacert needs"},
	} {
		_, err := c.open(t.Context(), session{timeout: time.Minute}, migrate.Config{})
		if (err == nil) != (c.complaint == "") || !strings.Contains(fmt.Sprint(err), c.complaint) {
			t.Errorf("%s: got %v, want %q", name, err, c.complaint)
		}
	}
}
