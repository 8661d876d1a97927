package replicate

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// label is a payload that can be found in a file.
func label(number uint64) string { return fmt.Sprintf("<block %d>", number) }

// entry starts with a label. Ten fill a segment.
func entry(number uint64) string { return label(number) + strings.Repeat(".", 100<<10) }

// fill commits blocks up to the given one, and lets every node hear of it.
func (c *cluster) fill(w *Writer, through uint64) {
	c.t.Helper()
	for number := w.Reached().Block + 1; number <= through; number++ {
		c.reach(w, w.Append([]byte(entry(number))))
	}
	time.Sleep(time.Second)
}

func (c *cluster) expectEntries(read func(uint64) ([]byte, error), from, through uint64) {
	c.t.Helper()
	for number := from; number <= through; number++ {
		if payload, err := read(number); err != nil || string(payload) != entry(number) {
			c.t.Fatalf("block %d is %.20q: %v", number, payload, err)
		}
	}
}

// find returns the file that has a block, and where in it.
func (c *cluster) find(n *node, number uint64) (path string, offset int64) {
	c.t.Helper()
	paths, err := filepath.Glob(filepath.Join(n.cfg.Dir, "*"))
	must(c.t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(c.t, err)
		if at := bytes.Index(content, []byte(label(number))); at >= 0 {
			return path, int64(at)
		}
	}
	c.t.Fatalf("%s has no block %d", n.cfg.Self.Node, number)
	return "", 0
}

func (c *cluster) rot(n *node, number uint64) {
	c.t.Helper()
	path, offset := c.find(n, number)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(c.t, err)
	_, err = file.WriteAt([]byte("!"), offset)
	must(c.t, errors.Join(err, file.Close()))
}
