package test

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

// A data directory that a release has written is never changed or removed. When
// a format changes, add another:
//
//	go test ./test -run StoredDataDirectory -write-data-directory NAME
//
// What stock puts in may grow too, as long as the older directories still pass.
var dataDirectoryName = flag.String("write-data-directory", "", "the name under which to keep a new data directory")

const (
	dataDirectories = "testdata/data-directories"
	deepCount       = 1200
)

var largeBody = bytes.Repeat([]byte("large "), 50_000)

// loneNode keeps no ballast and no reserve, which would only be zeros in the archive.
func loneNode(t *testing.T) (*lab.Cluster, *lab.Node) {
	c := lab.New(t, lab.WithNodes(1), lab.WithPlainDisks(), lab.WithoutStarting(),
		lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("disk_free_limit", 0) }))
	return c, c.Nodes[0]
}

func TestEveryStoredDataDirectoryOpens(t *testing.T) {
	t.Parallel()
	if *dataDirectoryName != "" {
		writeDataDirectory(t, filepath.Join(dataDirectories, *dataDirectoryName+".tar.gz"))
	}
	archives, err := filepath.Glob(filepath.Join(dataDirectories, "*.tar.gz"))
	if must(t, err); len(archives) == 0 {
		t.Fatal("there is none")
	}
	for _, archive := range archives {
		for name, without := range map[string]string{"whole": "nothing", "without its checkpoint": "checkpoint"} {
			t.Run(filepath.Base(archive)+" "+name, func(t *testing.T) {
				c, node := loneNode(t)
				tar(t, "-xzf", archive, "-C", node.DataDir, "--exclude", without)
				node.Start()
				c.WaitHealthy()
				demandStock(t, c, node)
				if found := verify(t, node); !found.Sound {
					t.Errorf("agentctl verify found %+v", found)
				}
			})
		}
	}
}

func tar(t *testing.T, args ...string) {
	if output, err := exec.Command("tar", args...).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v: %s", err, output)
	}
}

func writeDataDirectory(t *testing.T, archive string) {
	if _, err := os.Stat(archive); err == nil {
		t.Fatalf("%s exists, and must not change", archive)
	}
	c, node := loneNode(t)
	node.Start()
	c.WaitHealthy()
	stock(t, c, node)
	node.Kill()
	tar(t, "-czSf", archive, "-C", node.DataDir, "--owner=0", "--group=0", "--numeric-owner", "--sort=name",
		"--exclude=*.log", "--exclude=*.pem", "--exclude=*.tmp", "--exclude=control.sock", "--exclude=scratch", ".")
}

// stock leaves every kind of entry and state, partly behind a trim and partly after it.
func stock(t *testing.T, c *lab.Cluster, node *lab.Node) {
	for _, command := range [][]string{
		{"add_vhost", "shop"},
		{"add_user", "clerk", "paper"},
		{"set_permissions", "-p", "shop", "clerk", "^a", "^b", "^c"},
		{"set_topic_permissions", "-p", "shop", "clerk", "amq.topic", "^d", "^e"},
		{"set_policy", "letters", "^rejecting$", `{"dead-letter-exchange": "outer"}`},
		{"set_policy", "ha", "^ha$", `{"ha-mode": "all"}`},
		{"mode", "active-active"},
	} {
		_, err := node.Ctl(command...)
		must(t, err)
	}
	ch := bulk{t, c, "deep", 0}.open(bounded(t))
	for queue, arguments := range map[string]amqp.Table{
		"ranked": {"x-max-priority": 9}, "counted": {"x-queue-type": "quorum"}, "rejecting": nil, "left": nil, "right": nil, "ha": nil,
	} {
		_, err := ch.QueueDeclare(queue, true, false, false, false, arguments)
		must(t, err)
	}
	must(t, ch.ExchangeDeclare("outer", "topic", true, false, false, false, nil))
	must(t, ch.ExchangeDeclare("inner", "fanout", true, false, false, false, nil))
	must(t, ch.ExchangeBind("inner", "#", "outer", false, nil))
	must(t, ch.QueueBind("left", "", "inner", false, nil))
	must(t, ch.QueueBind("right", "", "inner", false, nil))
	send := func(key string, message amqp.Publishing) {
		confirmation, err := ch.PublishWithDeferredConfirm("", key, false, false, message)
		if must(t, err); !confirmation.Wait() {
			t.Fatal("no confirm came")
		}
	}
	c.WaitFor("the queue to have its volume", func() bool { return activeCluster{c, t}.queue(node, "ha").Mirrored })
	send("ha", amqp.Publishing{Body: []byte("mirrored")})
	bulk{t, c, "deep", 16}.fill(deepCount, anyRoom)
	for _, round := range []string{"before", "after"} {
		send("ranked", amqp.Publishing{Body: []byte("low " + round), Priority: 1})
		send("ranked", amqp.Publishing{Body: []byte("high " + round), Priority: 8, Headers: amqp.Table{"round": round}})
		send("counted", amqp.Publishing{Body: []byte(round)})
		send("rejecting", amqp.Publishing{Body: largeBody})
		must(t, get(t, ch, "counted").Nack(false, true))
		must(t, get(t, ch, "rejecting").Reject(false))
		if round == "before" {
			written := verify(t, node).Copies[0].LastBlock
			c.WaitFor("a trim", func() bool {
				bulk{t, c, "churn", 64 << 10}.churn(256)
				return verify(t, node).Copies[0].FirstBlock > written
			})
		}
	}
	send("churn", amqp.Publishing{})
}

func get(t *testing.T, ch *amqp.Channel, queue string) amqp.Delivery {
	t.Helper()
	d, found, err := ch.Get(queue, false)
	if must(t, err); !found {
		t.Fatalf("%s is empty", queue)
	}
	return d
}

func demandStock(t *testing.T, c *lab.Cluster, node *lab.Node) {
	for command, want := range map[string]string{
		"authenticate_user clerk paper":  "",
		"list_permissions -p shop":       "clerk\t^a\t^b\t^c",
		"list_topic_permissions -p shop": "clerk\tamq.topic\t^d\t^e",
		"list_policies":                  "letters",
		"list_bindings":                  "outer\texchange\tinner\texchange\t#",
	} {
		if output, err := node.Ctl(strings.Fields(command)...); err != nil || !strings.Contains(output, want) {
			t.Errorf("%s said %q, and ended with %v", command, output, err)
		}
	}
	ch := bulk{t, c, "deep", 0}.open(bounded(t))
	var got []string
	for _, queue := range []string{"ranked", "ranked", "ranked", "ranked", "counted", "counted", "left", "left", "right", "right"} {
		d := get(t, ch, queue)
		if bytes.Equal(d.Body, largeBody) {
			d.Body = []byte("large")
		}
		note := cmp.Or(d.Headers["round"], d.Headers["x-delivery-count"], d.Headers["x-first-death-queue"], any("-"))
		got = append(got, fmt.Sprintf("%s %t %v", d.Body, d.Redelivered, note))
	}
	want := strings.Join([]string{
		"high before false before", "high after false after", "low before false -", "low after false -", "before true 2", "after false -",
	}, "\n") + strings.Repeat("\nlarge false rejecting", 4)
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("got the messages\n%s\nwant\n%s", got, want)
	}
	demandAll(t, ch, "ha", "mirrored")
	bulk{t, c, "deep", 16}.drain(deepCount, new(atomic.Int64))
}
