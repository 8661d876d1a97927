package broker_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/offline"
)

// exportedFrom does not say what is uncommitted, which depends on when the node stopped.
func exportedFrom(t testing.TB, dir string) (map[string]string, admin.Exported) {
	queues, result := exported(t, func(e offline.Export) (admin.Exported, error) { return e.Directory(t.Context(), dir) })
	for name, payloads := range queues {
		queues[name] = strings.NewReplacer("?", "", "*", "").Replace(payloads)
	}
	return queues, result
}

func TestADataDirectoryExportsEveryVolume(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	n1, n2, n3 := c.members[0], c.members[1], c.members[2]
	c.place("elsewhere", nil, "n3")
	c.place("here", deadLetteringTo("elsewhere", amqp.Table{}), "n2")
	publisher := n2.client()
	publisher.declare("plain")
	publisher.say("plain", "on home")
	publisher.say("here", "dead", "alive")
	n3.crash()
	check(publisher.get("here").Reject(false))
	eventually(t, "the letter is in transit", func() bool {
		queues, _ := exportedFrom(t, n2.path("queues"))
		return queues["here"] == "alive"
	})
	n2.spools = true
	n2.cutOff()
	n2.client().say("plain", "in a minority")
	n2.crash()
	n1.crash()

	want := map[string]string{"plain": "on home", "here": "alive", "warren.dead-letters": "dead", "warren.spooled": "in a minority"}
	queues, result := exportedFrom(t, n2.dir)
	wantQueues(t, queues, want)
	equal(t, "the warnings", len(result.Warnings), 1)
	equal(t, "the other queue is named", strings.Contains(result.Warnings[0], `"elsewhere" in vhost "/" is on {n3}`), true)
	var line bytes.Buffer
	must(offline.Export{To: &line, Queue: "warren.spooled"}.Directory(t.Context(), n2.dir))
	equal(t, "it is marked", strings.Contains(line.String(), `"routing_key":"plain"`) && strings.Contains(line.String(), `"in_transit":true`), true)

	// As a tail, the copy gives all that was ever published to it.
	volume := must(filepath.Glob(n2.path("queues/????????????????")))[0]
	whole, tail := volume+".aside/unlisted-in-epoch-9", volume+".aside/epoch-2"
	check(os.CopyFS(tail, os.DirFS(volume)))
	check(os.Rename(volume, whole))
	check(os.Mkdir(n2.path("set-aside"), 0o700))
	check(os.Rename(n2.path("spool"), n2.path("set-aside/spool-1")))
	queues, _ = exportedFrom(t, whole)
	wantQueues(t, queues, map[string]string{"here": "alive", "warren.dead-letters": "dead"})
	queues, _ = exportedFrom(t, tail)
	wantQueues(t, queues, map[string]string{"here": "dead alive", "warren.dead-letters": "dead"})
	queues, result = exportedFrom(t, n2.dir)
	want["here"], want["warren.dead-letters"] = "dead alive alive", "dead dead"
	wantQueues(t, queues, want)
	equal(t, "set aside", result.SetAside, 6)
}

func TestAQueueThatWasMovingIsExportedOnce(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	n1, copied := c.members[0], make(chan string, 1)
	n1.client().declare("ha")
	n1.client().say("ha", "one", "two")
	c.step = func(_ *member, name string) {
		if name == "switch" {
			dir := t.TempDir()
			check(os.CopyFS(filepath.Join(dir, "home"), os.DirFS(n1.path("home"))))
			check(os.CopyFS(filepath.Join(dir, "queues"), os.DirFS(n1.path("queues"))))
			copied <- dir
		}
	}
	c.mirror(everywhere)
	dir := receive(t, copied)
	for _, source := range []string{dir, filepath.Join(dir, "queues")} {
		queues, _ := exportedFrom(t, source)
		wantQueues(t, queues, map[string]string{"ha": "one two"})
	}
}
