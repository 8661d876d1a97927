package test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// segmentWith returns a file of a node's volume that holds a text, and where.
func segmentWith(t testing.TB, node *lab.Node, text string) (path string, offset int64) {
	paths, err := filepath.Glob(filepath.Join(node.DataDir, "home", "*.segment"))
	must(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(t, err)
		if offset := bytes.Index(content, []byte(text)); offset >= 0 {
			return path, int64(offset)
		}
	}
	t.Fatalf("no segment of %s holds %q", node.Name, text)
	return "", 0
}

func flipBit(path string, offset int64) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_SYNC, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	var b [1]byte
	if _, err = file.ReadAt(b[:], offset); err == nil {
		_, err = file.WriteAt([]byte{b[0] ^ 1}, offset)
	}
	return err
}

// Each harm strikes the active while all the power is off, so that it comes back as a member.
func TestHarmToOneDiskLosesNothing(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	backlog := startTraffic(t, c, ledger.Options{HoldConsumer: true})
	for _, harm := range []struct {
		name string
		do   func(n *lab.Node, segment string, offset int64) error
	}{
		{"a flipped bit", func(_ *lab.Node, segment string, offset int64) error { return flipBit(segment, offset) }},
		{"a truncated segment", func(_ *lab.Node, segment string, offset int64) error { return os.Truncate(segment, offset) }},
		{"a deleted segment", func(_ *lab.Node, segment string, _ int64) error { return os.Remove(segment) }},
		{"a deleted checkpoint", func(n *lab.Node, _ string, _ int64) error {
			return os.RemoveAll(filepath.Join(n.DataDir, "checkpoint"))
		}},
	} {
		victim := c.WaitHealthy()
		publishAll(t, c, "landmarks", harm.name)
		backlog.flows()
		lab.PowerOffAll(c.Nodes...)
		victim.PowerOn()
		segment, offset := segmentWith(t, victim, harm.name)
		must(t, harm.do(victim, segment, offset))
		startAll(c.Nodes...)
		c.WaitHealthy()
		if found := verify(t, victim); !found.Sound || found.Damage == nil || len(found.Damage.Losses) > 0 {
			t.Fatalf("after %s: %+v", harm.name, found)
		}
		segmentWith(t, victim, harm.name)
		if c.WaitHealthy() != victim {
			ctl(t, victim, "failover", "--to", victim.Name)
		}
		demandAll(t, publishAll(t, c, "landmarks"), "landmarks", harm.name)
	}
	backlog.settle()
}

func TestTheScrubMendsWhatItCanAndVerifyNamesTheRest(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, config lab.Config) { config.Set("scrub_interval", "1s") }))
	passive := c.Others(c.WaitHealthy())[0]
	publishAll(t, c, "q", "mendable", "doomed", "unharmed")
	segment, offset := segmentWith(t, passive, "mendable")
	must(t, flipBit(segment, offset))
	c.WaitFor("the scrub to mend the bit", func() bool {
		content, err := os.ReadFile(segment)
		return err == nil && bytes.Contains(content, []byte("mendable"))
	})

	publishAll(t, c, "q", "later")
	lab.KillAll(c.Nodes...)
	for _, node := range c.Nodes {
		must(t, flipBit(segmentWith(t, node, "doomed")))
	}
	startAll(c.Nodes...)
	c.WaitHealthy()
	output, err := passive.Ctl("verify")
	if err == nil || !strings.Contains(output, `lost message 2 of queue "q" in vhost "/"`) {
		t.Fatalf("agentctl verify said %s, and ended with %v", output, err)
	}
	t.Log(output)
	waitWarning(c, passive, "damage has destroyed 1 message")
	demandAll(t, publishAll(t, c, "q"), "q", "mendable", "unharmed", "later")
}
