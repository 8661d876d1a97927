package broker_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/warrenmq/warren/broker/internal/store"
)

// churn passes messages through a queue of its own until done holds.
func (n *node) churn(done func() bool) {
	c := n.client()
	c.declare("churn")
	eventually(n.t, "the churn has had its effect", func() bool {
		c.fillLabelled("", "churn", 16, 4<<10)
		must(c.QueuePurge("churn", false))
		return done()
	})
}

// trimAll churns until no block that has been written so far is left.
func (n *node) trimAll() {
	end := n.volume.Status().End
	n.churn(func() bool { return n.volume.Base().First > end })
}

func (n *node) logBytes() int64 { return n.volume.Bytes(n.volume.Base().First) }

func diskBytes(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil { // it may have been trimmed meanwhile
			total += info.Size()
		}
		return nil
	})
	return total
}

// stopWithCheckpoint leaves a checkpoint of all that has been written.
func (n *node) stopWithCheckpoint() {
	n.service.Close("stop")
	n.broker.Checkpoint()
	n.crash()
}

func (n *node) removeCheckpoint() { check(os.RemoveAll(n.path("checkpoint"))) }

// spoil flips a bit of each copy of text in a stopped node's volume.
func (n *node) spoil(text []byte) { n.spoilIn("home/*", text) }

func (n *node) spoilIn(files string, text []byte) {
	spoilt := false
	for _, path := range must(filepath.Glob(n.path(files))) {
		content := must(os.ReadFile(path))
		if flipped := append([]byte{text[0] ^ 1}, text[1:]...); bytes.Contains(content, text) {
			check(os.WriteFile(path, bytes.ReplaceAll(content, text, flipped), 0o600))
			spoilt = true
		}
	}
	equal(n.t, "found what to spoil", spoilt, true)
}

// replayEachPrefix shows the state that a crash after each block would leave.
func (n *node) replayEachPrefix(visit func(count map[string]int)) {
	state := store.New(nil, 0)
	for block := uint64(1); block <= n.writer.Reached().Block; block++ {
		check(state.Apply(must(n.volume.Read(block))))
		count := map[string]int{}
		for _, q := range state.Queues {
			count[q.Name] = q.Index.Lane(0).Len()
		}
		visit(count)
	}
}
