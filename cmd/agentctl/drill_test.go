package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/control"
)

// rig is a broker behind a relay, whose connections a failover can cut.
type rig struct {
	file      string
	routes    *http.ServeMux
	bystander *amqp.Channel

	mu      sync.Mutex
	relayed []net.Conn
	// sent is the start of what clients have sent, which names the drill's queue.
	sent []byte
}

func newRig(t *testing.T, settings string, onFailover func(*rig)) *rig {
	t.Helper()
	return newRigWith(t, healthy(), settings, onFailover)
}

func newRigWith(t *testing.T, status control.Status, settings string, onFailover func(*rig)) *rig {
	t.Helper()
	broker := startBroker(t)
	connection, err := amqp.Dial("amqp://guest:guest@" + broker + "/")
	check(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	r := new(rig)
	r.bystander, err = connection.Channel()
	check(t, err)

	relay, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = relay.Close() })
	go func() {
		for client, err := relay.Accept(); err == nil; client, err = relay.Accept() {
			go r.relay(client, broker)
		}
	}()
	r.file = writeConfig(t, fmt.Sprintf("%s\nlisteners.tcp = %q", settings, relay.Addr()))
	r.routes = serveControl(t, r.file, status, func() { onFailover(r) })
	return r
}

func (r *rig) relay(client net.Conn, broker string) {
	defer client.Close()
	server, err := net.Dial("tcp", broker)
	if err != nil {
		return
	}
	r.mu.Lock()
	r.relayed = append(r.relayed, client)
	r.mu.Unlock()
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, io.TeeReader(client, r))
	}()
	_, _ = io.Copy(client, server)
}

func (r *rig) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.sent) < 1<<16 {
		r.sent = append(r.sent, data...)
	}
	return len(data), nil
}

func (r *rig) queue() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return string(regexp.MustCompile(`warren\.drill\.\w{8}`).Find(r.sent))
}

func (r *rig) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, client := range r.relayed {
		_ = client.Close()
	}
}

func (r *rig) wantQueueDeleted(t *testing.T) {
	t.Helper()
	_, err := r.bystander.QueueDeclarePassive(r.queue(), true, false, false, false, nil)
	if r.queue() == "" || !strings.Contains(fmt.Sprint(err), "NOT_FOUND") {
		t.Errorf("queue %q: got %v, want it gone", r.queue(), err)
	}
}

func TestDrillPasses(t *testing.T) {
	r := newRig(t, "", (*rig).cut)
	got := agentctl(t.Context(), r.file, "drill", "--json")
	var result drillResult
	check(t, json.Unmarshal([]byte(got.stdout), &result))
	if got.code != 0 || !result.Passed || result.To != "n2" || result.OutageMS <= 0 || result.Received < 2*drillMessages {
		t.Errorf("got %+v", got)
	}
	r.wantQueueDeleted(t)
}

func TestDrillFailsOnLoss(t *testing.T) {
	r := newRig(t, "", func(r *rig) {
		stolen, err := r.bystander.Consume(r.queue(), "thief", true, false, false, false, nil)
		if err != nil {
			t.Error(err)
			return
		}
		// So many that they cannot all be unconfirmed, and sent again.
		for range 300 {
			<-stolen
		}
		_ = r.bystander.Cancel("thief", false)
		r.cut()
	})
	got := agentctl(t.Context(), r.file, "drill")
	got.wantFailure(t, "the drill failed: confirmed messages lost")
	if !regexp.MustCompile(`\nlost +[1-9]`).MatchString(got.stdout) || strings.Contains(got.stdout, "passed") {
		t.Errorf("got %s", got.stdout)
	}
	r.wantQueueDeleted(t)
}

func TestDrillOnAnotherBrokerFails(t *testing.T) {
	r := newRig(t, "", func(*rig) {})
	agentctl(t.Context(), r.file, "drill").wantFailure(t, "did not touch the stream")
}

func TestDrillNeedsNoReconnectWhenEveryNodeServes(t *testing.T) {
	status := healthy()
	status.Mode = "active-active"
	here := newRigWith(t, status, "", func(*rig) {})
	here.routes.HandleFunc("/api/queues/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	if got := agentctl(t.Context(), here.file, "drill"); got.code != 0 || !strings.Contains(got.stdout, "passed") {
		t.Errorf("got %+v", got)
	}

	elsewhere := newRigWith(t, status, "", func(*rig) { t.Error("failed over") })
	elsewhere.routes.HandleFunc("/api/queues/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": "not_found"}`, http.StatusNotFound)
	})
	agentctl(t.Context(), elsewhere.file, "drill").wantFailure(t, "queue is not here")
	elsewhere.wantQueueDeleted(t)
}

func TestInterruptedDrillCleansUp(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r := newRig(t, "", func(*rig) { interrupt() })
	agentctl(ctx, r.file, "drill").wantFailure(t, "canceled")
	r.wantQueueDeleted(t)
}

func TestDrillWithAWrongPassword(t *testing.T) {
	r := newRig(t, "default_pass = 'hunter2'", func(*rig) { t.Error("failed over") })
	got := agentctl(t.Context(), r.file, "drill")
	got.wantFailure(t, `refused user "guest"`, "--amqp-url")
	if strings.Contains(got.stderr, "hunter2") {
		t.Errorf("got %s", got.stderr)
	}
}
