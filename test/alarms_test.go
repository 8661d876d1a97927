package test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/test/internal/lab"
)

// blockedPublisher has sent one message, and has been told to wait.
type blockedPublisher struct {
	pending *amqp.DeferredConfirmation
}

func publishUntilBlocked(t *testing.T, c *lab.Cluster, queue, reason string) blockedPublisher {
	t.Helper()
	conn, channel := visitor{from: c.Client, login: administrator}.enter(t)
	notices := conn.NotifyBlocked(make(chan amqp.Blocking, 8))
	pending, err := channel.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{})
	must(t, err)
	if notice := nextFrom(t, notices, "the publisher to be blocked"); !notice.Active || notice.Reason != reason {
		t.Errorf("the publisher was told %+v", notice)
	}
	return blockedPublisher{pending}
}

func (p blockedPublisher) resumes(t *testing.T) {
	t.Helper()
	if acked, err := p.pending.WaitContext(bounded(t)); !acked {
		t.Errorf("the message was not confirmed after the alarm: %v", err)
	}
}

func TestFullPassiveBlocksPublishers(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, c lab.Config) { c.Set("disk_free_limit.absolute", "1GB") }))
	active, _ := waitSettled(c)
	full, other := c.Others(active)[0], c.Others(active)[1]
	_, channel := visitor{from: c.Client, login: administrator}.enter(t)
	declare(t, channel, "work")
	publish(t, channel, "work", "early")

	var space unix.Statfs_t
	must(t, unix.Statfs(full.DataDir, &space))
	filler, err := os.Create(filepath.Join(full.DataDir, "..", "filler"))
	must(t, err)
	must(t, unix.Fallocate(int(filler.Fd()), 0, 0, int64(space.Bavail)*space.Frsize-800e6))
	must(t, filler.Close())
	c.WaitFor("the alarm to show", func() bool {
		return slices.Equal(rowOf(other, full).Alarms, []string{"disk"}) && warns(other, "disk alarm: "+full.Name)
	})

	// The very first publish to a new active must wait too.
	ctl(t, active, "failover", "--to", other.Name)
	publisher := publishUntilBlocked(t, c, "work", "low on disk")
	_, channel = visitor{from: c.Client, login: administrator}.enter(t)
	if message, _, err := channel.Get("work", true); err != nil || string(message.Body) != "early" {
		t.Errorf("a consumer got %q, %v during the alarm", message.Body, err)
	}
	must(t, os.Remove(filler.Name()))
	publisher.resumes(t)

	ctl(t, active, "set_disk_free_limit", "1TB")
	publisher = publishUntilBlocked(t, c, "work", "low on disk")
	ctl(t, full, "set_disk_free_limit", "50MB")
	publisher.resumes(t)
}

func TestMemoryWatermarkIsSetFromAnyNode(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithPlainDisks())
	active, passive := waitSettled(c)
	ctl(t, passive, "set_vm_memory_high_watermark", "0")
	if alarms := rowOf(active, active).Alarms; !slices.Equal(alarms, []string{"memory"}) {
		t.Errorf("the active's alarms are %q", alarms)
	}
	publisher := publishUntilBlocked(t, c, "nowhere", "low on memory")
	ctl(t, passive, "set_vm_memory_high_watermark", "absolute", "2GB")
	publisher.resumes(t)
	waitSettled(c)
}
