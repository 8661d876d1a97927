package broker_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/offline"
)

func (n *node) backUp() (file []byte, summary admin.Backup) {
	var out bytes.Buffer
	summary = must(n.service.Backup(n.t.Context(), &out, admin.BackupOptions{}))
	return out.Bytes(), summary
}

// startAnew does what the agent does once a restore has ended the service.
func (n *node) startAnew() {
	n.t.Helper()
	equal(n.t, "the service has ended for a restart", errors.Is(n.service.Err(), broker.ErrRestart), true)
	n.service.Close("restart")
	n.activate()
}

func (n *node) restore(file []byte) admin.Backup {
	restored := must(n.service.Restore(n.t.Context(), bytes.NewReader(file)))
	n.startAnew()
	return restored
}

// pausing is a writer that calls pause before its first write.
type pausing struct {
	bytes.Buffer
	once  sync.Once
	pause func()
}

func (p *pausing) Write(data []byte) (int, error) {
	p.once.Do(p.pause)
	return p.Buffer.Write(data)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }

// halfway calls something when half of a file has been read.
func halfway(file []byte, then func()) io.Reader {
	between := readerFunc(func([]byte) (int, error) { then(); return 0, io.EOF })
	return io.MultiReader(bytes.NewReader(file[:len(file)/2]), between, bytes.NewReader(file[len(file)/2:]))
}

// exported gives each queue's payloads in order. A long one stands as its size, a
// redelivered one has a star, and an uncommitted one a question mark.
func exported(t testing.TB, run func(offline.Export) (admin.Exported, error)) (map[string]string, admin.Exported) {
	var out bytes.Buffer
	result, queues := must(run(offline.Export{To: &out})), map[string]string{}
	for line := range bytes.Lines(out.Bytes()) {
		var m struct {
			Queue, Payload           string
			Redelivered, Uncommitted bool
		}
		check(json.Unmarshal(line, &m))
		if len(m.Payload) > 100 {
			isLabelled(t, amqp.Delivery{Body: []byte(m.Payload)}, 0, len(m.Payload))
			m.Payload = fmt.Sprint(len(m.Payload))
		}
		m.Payload += map[bool]string{true: "*"}[m.Redelivered] + map[bool]string{true: "?"}[m.Uncommitted]
		queues[m.Queue] = strings.TrimSpace(queues[m.Queue] + " " + m.Payload)
	}
	return queues, result
}

func exportedBackup(t testing.TB, file []byte) map[string]string {
	queues, _ := exported(t, func(e offline.Export) (admin.Exported, error) { return e.Backup(t.Context(), bytes.NewReader(file)) })
	return queues
}

func wantQueues(t testing.TB, got, want map[string]string) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
