package replicate

import (
	"context"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/warrenmq/warren/replicate/internal/disk"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// cluster is volumes on real files, linked by pipes, in a synctest bubble: time
// passes only while all goroutines wait, so a busy machine changes nothing.
type cluster struct {
	t       *testing.T
	a, b, c *node
	links   sync.WaitGroup
	// configure, if set, changes each new node's settings.
	configure func(*Config)

	mu     sync.Mutex
	record Record
}

type node struct {
	*Volume
	cfg Config
	// syncs counts those of files. Each waits for gate, and then returns failure.
	syncs    atomic.Int64
	gate     atomic.Pointer[chan struct{}]
	failure  atomic.Pointer[error]
	received atomic.Int64
	// deaf makes the node's links lose all that they receive.
	deaf atomic.Bool
}

// inCluster runs a test on three linked nodes, with the writer of a.
func inCluster(t *testing.T, test func(*testing.T, *cluster, *Writer)) {
	inConfiguredCluster(t, nil, test)
}

func inConfiguredCluster(t *testing.T, configure func(*Config), test func(*testing.T, *cluster, *Writer)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, configure: configure}
		t.Cleanup(c.links.Wait)
		c.a, c.b, c.c = c.newNode("a", "a1"), c.newNode("b", "b1"), c.newNode("c", "c1")
		c.record = Record{InSync: Set{c.a.cfg.Self, c.b.cfg.Self, c.c.cfg.Self}, MinCopies: 2}
		c.link(c.a, c.b)
		c.link(c.a, c.c)
		c.link(c.b, c.c)
		test(t, c, c.takeOver(c.a))
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *cluster) newNode(name, diskID string) *node {
	n := &node{cfg: Config{Dir: filepath.Join(c.t.TempDir(), "home"), Self: Member{Node: name, Disk: diskID}, Records: c, Copies: 3, SegmentBytes: 1 << 20}}
	if c.configure != nil {
		c.configure(&n.cfg)
	}
	c.open(n)
	c.t.Cleanup(func() { _ = n.Close() })
	return n
}

func (c *cluster) open(n *node) {
	dir, err := disk.Durable(n.cfg.Dir)
	must(c.t, err)
	n.Volume, err = open(watchedDir{dir, n}, n.cfg)
	must(c.t, err)
}

func (c *cluster) link(x, y *node) {
	near, far := net.Pipe()
	xVolume, yVolume := x.Volume, y.Volume
	c.links.Go(func() { _ = xVolume.Link(c.t.Context(), y.cfg.Self, watchedConn{near, x}) })
	c.links.Go(func() { _ = yVolume.Link(c.t.Context(), x.cfg.Self, watchedConn{far, y}) })
	synctest.Wait()
}

// restart empties the node's cache, links it to peers, and waits for it to hear the commit point.
func (c *cluster) restart(n *node, peers ...*node) {
	c.t.Helper()
	_ = n.Close()
	c.open(n)
	for _, peer := range peers {
		c.link(n, peer)
	}
	time.Sleep(time.Second)
}

func (c *cluster) Swap(_ context.Context, old, next Record) (Record, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.record.Serial == old.Serial {
		c.record = next
	}
	return c.record, nil
}

func (c *cluster) current() Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record
}

func (c *cluster) takeOver(n *node) *Writer {
	old := c.current()
	won, _ := c.Swap(c.t.Context(), old, old.TakenOver(n.cfg.Self, false))
	w, err := n.Lead(c.patience(), won)
	must(c.t, err)
	return w
}

// patience ends a wait that would never end, since heartbeats keep the bubble alive.
func (c *cluster) patience() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	c.t.Cleanup(cancel)
	return ctx
}

func (c *cluster) reach(w *Writer, mark Mark) {
	c.t.Helper()
	ctx := c.patience()
	for reached := w.Reached(); !reached.Covers(mark); {
		var err error
		reached, err = w.Wait(ctx, reached)
		must(c.t, err)
	}
}

func (c *cluster) awaitMember(n *node) {
	c.t.Helper()
	for ctx := c.patience(); !c.current().InSync.Has(n.cfg.Self); time.Sleep(10 * time.Millisecond) {
		must(c.t, ctx.Err())
	}
}

// expectLog compares the payloads through a block, end to end.
func (c *cluster) expectLog(n *node, through uint64, want string) {
	c.t.Helper()
	_, err := n.WaitCommit(c.patience(), through-1)
	must(c.t, err)
	var got []byte
	for number := range through {
		payload, err := n.Read(number + 1)
		must(c.t, err)
		got = append(got, payload...)
	}
	if string(got) != want {
		c.t.Errorf("%s has %d bytes %.40q, want %d bytes %.40q", n.cfg.Self.Node, len(got), got, len(want), want)
	}
}

// holdSyncs makes the node's disk hang until release, or the end of the test.
func (n *node) holdSyncs(t *testing.T) (release func()) {
	gate := make(chan struct{})
	n.gate.Store(&gate)
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return release
}

type watchedDir struct {
	disk.Dir
	node *node
}

func (d watchedDir) Open(name string) (disk.File, error) {
	file, err := d.Dir.Open(name)
	return watchedFile{file, d.node}, err
}

type watchedFile struct {
	disk.File
	node *node
}

func (f watchedFile) Sync() error {
	f.node.syncs.Add(1)
	if gate := f.node.gate.Load(); gate != nil {
		<-*gate
	}
	if failure := f.node.failure.Load(); failure != nil {
		return *failure
	}
	return f.File.Sync()
}

type watchedConn struct {
	net.Conn
	node *node
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	for err == nil && c.node.deaf.Load() {
		n, err = c.Conn.Read(p)
	}
	c.node.received.Add(int64(n))
	return n, err
}
