package broker_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/replicate"
)

var (
	throughFollower = flag.String("through-follower", "", `run the tests of one node through a cluster, with their queues "mirrored" or on "home"`)
	clusterLog      = flag.Bool("cluster-log", false, "print the logs of clusters")
)

// cluster is real brokers and volumes. The test does the agents' work: it says who is down, and who is active.
type cluster struct {
	t       testing.TB
	members []*member
	// step, if set, is called before each step of a move.
	step func(on *member, name string)

	mu          sync.Mutex
	record      replicate.Record
	active      string
	maintenance bool
	// rewired is closed when a node starts, stops, or is cut off or let back in.
	rewired chan struct{}
}

// member is a node of a cluster. The cluster's mu guards the fields from life on.
type member struct {
	*node
	cluster       *cluster
	stopFollowing func()

	// life ends when it crashes, and contact when that happens or it is cut off.
	life, contact    context.Context
	end, loseContact context.CancelFunc
	running          *broker.Broker
	home             *replicate.Volume
	standby, spools  bool
}

func startCluster(t testing.TB, size int, traits traits) *cluster {
	c := &cluster{t: t, rewired: make(chan struct{}), record: replicate.Record{MinCopies: (size + 1) / 2}}
	traits.copies = size
	for i := range size {
		name := fmt.Sprint("n", i+1)
		m := &member{cluster: c, stopFollowing: func() {}}
		traits.member = m
		m.node = &node{t: t, dir: t.TempDir(), self: replicate.Member{Node: name, Disk: name}, traits: traits}
		m.contact, m.loseContact = context.WithCancel(context.Background())
		m.loseContact()
		c.members, c.record.InSync = append(c.members, m), append(c.record.InSync, m.self)
	}
	t.Cleanup(func() {
		for _, m := range c.members {
			m.crash()
		}
	})
	for _, m := range c.members {
		m.boot()
	}
	c.record.Primary = c.members[0].self
	c.members[0].takeOver()
	return c
}

// startActiveActive returns once every node serves.
func startActiveActive(t testing.TB, size int, traits traits) *cluster {
	c := startCluster(t, size, traits)
	c.setMode(admin.ActiveActive)
	return c
}

func startThroughFollower(t testing.TB) *node {
	c := startActiveActive(t, 3, traits{})
	if *throughFollower == "mirrored" {
		check(c.admin().SetOperatorPolicy(t.Context(), admin.Policy{Vhost: "/", Name: "away", Definition: admin.Table{"ha-mode": "nodes", "ha-params": []string{"n3"}}}))
	}
	front := *c.members[0].member
	return &node{t: t, dir: front.dir, volume: front.volume, broker: front.broker, writer: front.writer, service: front.service, address: c.members[1].address}
}

func (m *member) configure(n *node, volume *replicate.Config, cfg *broker.Config) {
	c := m.cluster
	volume.Records, volume.Timing = c, replicate.Timing{Heartbeat: 20 * time.Millisecond, Silence: cmp.Or(n.silence, 5*time.Second), Stall: patience}
	if *clusterLog {
		cfg.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})).With("node", n.self.Node)
		volume.Log = cfg.Log
	}
	cfg.Node, cfg.Dial, cfg.Mirrors, cfg.SpoolDir = n.self.Node, m.dialPeer, *volume, n.path("spool")
	cfg.Mirrors.Dir = n.path("queues")
	*cfg = cfg.WithMoveStep(func(name string) {
		if c.step != nil {
			c.step(m, name)
		}
	})
}

func (c *cluster) Swap(_ context.Context, old, next replicate.Record) (replicate.Record, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.member(old.Primary.Node).contact.Err(); err != nil {
		return replicate.Record{}, err
	}
	if c.record.Serial == old.Serial {
		c.record = next
		go c.change(func() {})
	}
	return c.record, nil
}

// change tells every node of its outcome.
func (c *cluster) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.rewired)
	c.rewired = make(chan struct{})
	for _, m := range c.members {
		if m.running == nil {
			continue
		}
		view := broker.View{Active: c.active, Epoch: c.record.Epoch, Serial: c.record.Serial, Maintenance: c.maintenance}
		cutOff := m.contact.Err() != nil
		if cutOff {
			view = broker.View{Isolated: m.spools}
		}
		for _, other := range c.members {
			view.Nodes = append(view.Nodes, broker.NodeView{Name: other.self.Node, Down: other != m && (cutOff || other.contact.Err() != nil), Standby: other.standby})
		}
		m.running.SetView(view)
	}
}

// connect waits until two nodes are in contact, and returns a socket pair that lasts while they are.
func (c *cluster) connect(ctx context.Context, a, b *member, use func(near, far net.Conn)) error {
	for ctx.Err() == nil {
		c.mu.Lock()
		rewired, contacts := c.rewired, []context.Context{a.contact, b.contact}
		if contacts[0].Err() == nil && contacts[1].Err() == nil {
			near, far := socketPair(contacts)
			use(near, far)
			c.mu.Unlock()
			return nil
		}
		c.mu.Unlock()
		select {
		case <-rewired:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func socketPair(lives []context.Context) (near, far net.Conn) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near, far = must(net.Dial("tcp", listener.Addr().String())), must(listener.Accept())
	for _, life := range lives {
		context.AfterFunc(life, func() { _, _ = near.Close(), far.Close() })
	}
	return mortalSocket{near, lives}, mortalSocket{far, lives}
}

// mortalSocket falls silent as soon as a life ends. A node's sockets close one by one, and it could otherwise report the first on the last.
type mortalSocket struct {
	net.Conn
	lives []context.Context
}

func (s mortalSocket) Write(data []byte) (int, error) {
	if slices.ContainsFunc(s.lives, func(life context.Context) bool { return life.Err() != nil }) {
		return 0, net.ErrClosed
	}
	return s.Conn.Write(data)
}

func (m *member) dialPeer(ctx context.Context, name string) (conn net.Conn, err error) {
	to := m.cluster.member(name)
	err = m.cluster.connect(ctx, m, to, func(near, far net.Conn) {
		conn = near
		go to.running.ServePeer(m.self.Node, far)
	})
	return conn, err
}

func (c *cluster) member(name string) *member {
	return c.members[slices.IndexFunc(c.members, func(m *member) bool { return m.self.Node == name })]
}

// boot opens a node, which follows and keeps its home volume linked.
func (m *member) boot() {
	c := m.cluster
	m.open()
	c.change(func() {
		m.life, m.end = context.WithCancel(context.Background())
		m.contact, m.loseContact = context.WithCancel(m.life)
		m.running, m.home = m.broker, m.volume
	})
	life := m.life
	for _, other := range c.members[slices.Index(c.members, m)+1:] {
		m.serving.Go(func() {
			for life.Err() == nil {
				var links sync.WaitGroup
				_ = c.connect(life, m, other, func(near, far net.Conn) {
					own, theirs := m.home, other.home
					links.Go(func() { _ = own.Link(life, other.self, near) })
					links.Go(func() { _ = theirs.Link(life, m.self, far) })
				})
				links.Wait()
			}
		})
	}
	m.follow()
}

func (m *member) follow() {
	b := m.broker
	m.stopFollowing = background(m.t, func(ctx context.Context) { _ = b.Follow(ctx) })
}

// attend starts a follower's service, and starts it again if its replay begins afresh.
func (m *member) attend() {
	for {
		m.serve(must(m.broker.Attend()))
		if m.service.Sync(m.t.Context()) == nil {
			return
		}
		m.service.Close("starting again")
	}
}

func (m *member) serve(service *broker.Service) {
	if service == m.service {
		return
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	m.service, m.address = service, listener.Addr().String()
	m.serving.Go(func() { check(service.Serve(listener)) })
}

func (m *member) takeOver() {
	c := m.cluster
	m.stopFollowing()
	var record replicate.Record
	c.change(func() {
		c.record, c.active = c.record.TakenOver(m.self, true), m.self.Node
		record = c.record
	})
	m.writer = must(m.volume.Lead(m.t.Context(), record))
	m.serve(must(m.broker.Activate(m.t.Context(), m.writer)))
}

// cutOff breaks all of a node's streams, and has the others take it for down.
func (m *member) cutOff() { m.cluster.change(func() { m.loseContact() }) }

func (m *member) isolate() {
	m.cluster.change(func() { m.spools = true })
	m.cutOff()
}

func (m *member) awaitEmptySpool() {
	eventually(m.t, "the spool is gone", func() bool { return !broker.HasSpool(m.path("spool")) })
}

func (m *member) rejoin() {
	m.cluster.change(func() { m.contact, m.loseContact = context.WithCancel(m.life) })
}

// crash cuts the node off first, so that nothing that it does on its way out is heard.
func (m *member) crash() {
	if m.volume == nil {
		return
	}
	m.cluster.change(func() { m.end(); m.running = nil })
	m.stopFollowing()
	m.node.crash()
}

// fail crashes a node, and if it was the active, has the senior of the others take over.
func (c *cluster) fail(m *member) {
	if m.crash(); c.leader() != m {
		return
	}
	c.mu.Lock()
	set := c.record.InSync
	c.mu.Unlock()
	heir := set[slices.IndexFunc(set, func(other replicate.Member) bool { return c.member(other.Node).volume != nil })]
	c.member(heir.Node).takeOver()
}

// revive starts a node that has crashed, and returns once it serves and is in home's set.
func (m *member) revive() {
	m.boot()
	m.attend()
	eventually(m.t, m.self.Node+" is in sync", func() bool {
		m.cluster.mu.Lock()
		defer m.cluster.mu.Unlock()
		return m.cluster.record.InSync.Has(m.self)
	})
}

func (c *cluster) leader() *member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.member(c.active)
}

func (c *cluster) clients() (clients []client) {
	for _, m := range c.members {
		clients = append(clients, m.client())
	}
	return clients
}

func (c *cluster) admin() admin.Broker        { return c.leader().service.Admin() }
func (c *cluster) mirroring() admin.Mirroring { return c.leader().service.Mirroring() }

func (c *cluster) setMode(mode admin.Mode) {
	must(c.mirroring().SetMode(c.t.Context(), mode, false))
	for _, m := range c.members {
		if m.volume != nil && m.service == nil {
			m.attend()
		}
	}
}
