package broker_test

import (
	"bytes"
	"encoding/base64"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/offline"
	"github.com/warrenmq/warren/replicate"
)

func (n *node) exportVolume(e offline.Export) (admin.Exported, error) {
	return e.Directory(n.t.Context(), n.path("home"))
}

func contents(dir string) map[string]string {
	files := map[string]string{}
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*"))) {
		files[path] = string(must(os.ReadFile(path)))
	}
	return files
}

func TestAVolumeAndItsBackupExportWhatIsQueued(t *testing.T) {
	t.Parallel()
	n := startCramped(t)
	c := n.client()
	c.declare("a", "b")
	c.declareWith("ranked", amqp.Table{"x-max-priority": 9})
	c.say("a", "acked", "held", "fresh")
	c.send("", "b", labelled(0, 9<<16))
	c.send("", "ranked", amqp.Publishing{Body: []byte("low")})
	c.send("", "ranked", amqp.Publishing{Body: []byte("high"), Priority: 3})
	check(c.get("a").Ack(false))
	c.get("a")
	n.trimAll()
	c.say("b", "after")
	c.declare("empty") // its block records the commit of those before
	file, _ := n.backUp()
	n.crash()

	want, before := map[string]string{"a": "held* fresh", "b": "589824 after", "ranked": "high low"}, contents(n.path("home"))
	fromFile := func(e offline.Export) (admin.Exported, error) { return e.Backup(t.Context(), bytes.NewReader(file)) }
	for _, export := range []func(offline.Export) (admin.Exported, error){n.exportVolume, fromFile} {
		got, result := exported(t, export)
		wantQueues(t, got, want)
		equal(t, "messages", result.Messages, 6)
		equal(t, "queues", result.Queues, 3)
		got, _ = exported(t, func(e offline.Export) (admin.Exported, error) { e.Vhost, e.Queue = "/", "a"; return export(e) })
		wantQueues(t, got, map[string]string{"a": want["a"]})
		_, err := export(offline.Export{Vhost: "other"})
		wantError(t, err, "no durable queue that matches")
	}
	equal(t, "the volume is unchanged", reflect.DeepEqual(before, contents(n.path("home"))), true)

	file = file[:len(file)/2]
	_, result := exported(t, fromFile)
	equal(t, "messages exported or named", result.Messages+result.MissingMessages, 6)
	equal(t, "some are missing", result.MissingMessages > 0, true)
	equal(t, "the warning", strings.Contains(result.Warnings[0], "cut short"), true)
}

func TestAnExportMarksTheUncommittedAndNamesTheUnreadable(t *testing.T) {
	p := startPair(t)
	c := p.active.client()
	c.declare("q")
	c.say("q", "first", "spoilt", "confirmed")
	p.cut()
	end := p.active.volume.Status().End
	check(c.Publish("", "q", false, false, amqp.Publishing{Body: []byte("waiting")}))
	eventually(t, "it is stored", func() bool { _, err := p.active.volume.Stamp(end + 1); return err == nil })
	p.active.crash()
	p.active.spoil([]byte("spoilt"))

	got, result := exported(t, p.active.exportVolume)
	wantQueues(t, got, map[string]string{"q": "first confirmed waiting?"})
	equal(t, "uncommitted", result.Uncommitted, 1)
	equal(t, "the loss", result.Losses[0].String(), `lost message 2 of queue "q" in vhost "/"`)
	equal(t, "warnings", len(result.Warnings), 1)
}

func TestATailExportsAllThatWasPublishedInIt(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	old, forced := p.active, p.passive
	old.client().declare("shared")
	old.client().say("shared", "before")
	p.cut()
	p.stopFollowing()
	old.restart(2)
	c, tx := old.client(), old.transactor()
	c.declare("new")
	c.say("new", "consumed")
	check(c.get("new").Ack(false))
	c.send("", "shared", labelled(0, 9<<16))
	check(tx.Publish("", "shared", false, false, amqp.Publishing{Body: []byte("transacted")}))
	check(tx.TxCommit())
	c.declare("empty")
	old.crash()

	old.open()
	forced.crash()
	forced.volume = must(replicate.Open(replicate.Config{Dir: forced.path("home"), Cluster: "test", Self: forced.self, Records: agreeable{}}))
	forced.broker = broker.New(forced.volume, broker.Config{ScratchDir: forced.path("scratch")})
	forced.writer = must(forced.volume.Lead(t.Context(), replicate.Record{Serial: 3, Epoch: 3}.Forced(forced.self)))
	forced.activate()
	forced.client().declare("same id as new")
	link(old, forced)
	awaitDone(t, "it has set its tail aside", old.volume.Done())
	old.crash()
	old.open()
	link(old, forced)
	eventually(t, "the volume has the other history", func() bool { return old.volume.Status().Committed >= forced.writer.Reached().Block })
	tail := old.volume.Status().SetAside[0]
	old.crash()

	got, _ := exported(t, func(e offline.Export) (admin.Exported, error) { return e.Directory(t.Context(), tail) })
	wantQueues(t, got, map[string]string{"new": "consumed*", "shared": "589824 transacted"})
	withoutVolume := filepath.Join(t.TempDir(), "tail")
	check(os.CopyFS(withoutVolume, os.DirFS(tail)))
	got, result := exported(t, func(e offline.Export) (admin.Exported, error) { return e.Directory(t.Context(), withoutVolume) })
	wantQueues(t, got, map[string]string{"new": "consumed*", "warren.recovered.1": "589824 transacted"})
	equal(t, "warnings", len(result.Warnings), 1)
}

func TestAnExportedLineHasEveryProperty(t *testing.T) {
	n := start(t)
	c, binary := n.client(), []byte{0xff, 0}
	c.declare("q")
	check(c.QueueBind("q", "#", "amq.topic", false, nil))
	c.send("amq.topic", "a.b", amqp.Publishing{
		ContentType: "ct", ContentEncoding: "ce", DeliveryMode: 2, Priority: 3, CorrelationId: "ci", ReplyTo: "rt", Expiration: "3600000",
		MessageId: "mi", Timestamp: time.Unix(7, 0), Type: "t", UserId: "guest", AppId: "ai", Body: binary,
		Headers: amqp.Table{"big": int64(math.MaxInt64), "list": []any{true, nil, math.Inf(1), binary}, "in": amqp.Table{"price": amqp.Decimal{Scale: 2, Value: 1999}}},
	})
	file, _ := n.backUp()
	var out strings.Builder
	must(offline.Export{To: &out}.Backup(t.Context(), bytes.NewReader(file)))
	encoded := base64.StdEncoding.EncodeToString(binary)
	equal(t, "the line", out.String(), `{"vhost":"/","queue":"q","exchange":"amq.topic","routing_key":"a.b","redelivered":false,"properties":{`+
		`"content_type":"ct","content_encoding":"ce","headers":{"big":9223372036854775807,"in":{"price":1999e-2},`+
		`"list":[true,null,"+Inf","Not UTF-8, base64 is: `+encoded+`"]},"delivery_mode":2,"priority":3,"correlation_id":"ci","reply_to":"rt",`+
		`"expiration":"3600000","message_id":"mi","timestamp":7,"type":"t","user_id":"guest","app_id":"ai"},`+
		`"payload_bytes":2,"payload":"`+encoded+`","payload_encoding":"base64"}`+"\n")
}
