package broker_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

// longHaul is a TCP proxy that stands for the network between two sites.
type longHaul struct {
	address string
	// outward and homeward hold up what goes to and comes from the far broker, while they are locked.
	outward, homeward sync.RWMutex
	// delay is each way's.
	delay atomic.Int64
	// tamper, if it is set, may change what comes from the far broker.
	tamper atomic.Pointer[func([]byte)]

	mu    sync.Mutex
	to    string
	calls context.Context
	drop  context.CancelFunc
}

func startLongHaul(t testing.TB, to string) *longHaul {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	h := &longHaul{address: listener.Addr().String(), drop: func() {}}
	h.aim(to)
	var working sync.WaitGroup
	working.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			working.Go(func() { h.carry(near) })
		}
	})
	t.Cleanup(func() { _ = listener.Close(); h.aim(""); working.Wait() })
	return h
}

// aim breaks every connection, with all that is on its way. The empty address refuses new ones.
func (h *longHaul) aim(to string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop()
	h.to = to
	h.calls, h.drop = context.WithCancel(context.Background())
}

func (h *longHaul) uri() string { return "amqp://guest:guest@" + h.address }

func (h *longHaul) carry(near net.Conn) {
	defer near.Close()
	h.mu.Lock()
	to, calls := h.to, h.calls
	h.mu.Unlock()
	if to == "" {
		return
	}
	far, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(calls)
	var ways sync.WaitGroup
	ways.Go(func() { defer hangUp(); h.pass(ctx, &ways, near, far, &h.outward) })
	ways.Go(func() { defer hangUp(); h.pass(ctx, &ways, far, near, &h.homeward) })
	<-ctx.Done()
	_, _ = near.Close(), far.Close()
	ways.Wait()
}

func (h *longHaul) pass(ctx context.Context, ways *sync.WaitGroup, from, to net.Conn, gate *sync.RWMutex) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1<<14)
	ways.Go(func() {
		defer close(packets)
		buffer := make([]byte, 64<<10)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			select {
			case packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(h.delay.Load()))}:
			case <-ctx.Done():
			}
		}
	})
	for p := range packets {
		time.Sleep(time.Until(p.due))
		gate.RLock()
		gate.RUnlock() //nolint:staticcheck // it only waits for the gate
		if tamper := h.tamper.Load(); tamper != nil && gate == &h.homeward {
			(*tamper)(p.data)
		}
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}

// holdUp locks a way until the function that it returns is called, or the test ends.
func holdUp(t testing.TB, way *sync.RWMutex) (release func()) {
	way.Lock()
	release = sync.OnceFunc(way.Unlock)
	t.Cleanup(release)
	return release
}

// startNamed returns a cluster of one node.
func startNamed(t testing.TB, name string) site {
	s := startSite(t, broker.Config{})
	check(s.SetGlobalParameter(t.Context(), admin.GlobalParameter{Name: admin.ClusterNameParameter, Value: fmt.Appendf(nil, "%q", name)}))
	return s
}

// linkOf takes the keys of a value. Its link tries again quickly.
func linkOf(component, name, format string, args ...any) admin.Parameter {
	return admin.Parameter{Vhost: "/", Component: component, Name: name, Value: fmt.Appendf(nil, `{"reconnect-delay": 0.01, `+format+"}", args...)}
}

const fromInToOut = `"src-uri": %q, "src-queue": "in", "dest-uri": %q, "dest-queue": "out"`

func (n *node) setShovel(format string, args ...any) {
	check(n.service.Admin().SetParameter(n.t.Context(), linkOf(admin.ShovelComponent, "s", format, args...)))
}

func (n *node) setUpstream(name, format string, args ...any) {
	check(n.service.Admin().SetParameter(n.t.Context(), linkOf(admin.UpstreamComponent, name, format, args...)))
}

// federate gives every upstream to the exchanges and queues whose names begin with "fed".
func (n *node) federate() {
	check(n.service.Admin().SetPolicy(n.t.Context(), admin.Policy{Vhost: "/", Name: "fed", Pattern: "^fed", Definition: admin.Table{"federation-upstream-set": "all"}}))
}

func (n *node) links() admin.LinkStatus { return must(n.service.Links().Status(n.t.Context(), "")) }

// awaitLinks tells what they were doing, if it gives up.
func (n *node) awaitLinks(what string, holds func(admin.LinkStatus) bool) (status admin.LinkStatus) {
	n.t.Helper()
	defer func() {
		if n.t.Failed() {
			n.t.Logf("%+v", status)
		}
	}()
	eventually(n.t, what, func() bool { status = n.links(); return holds(status) })
	return status
}

// awaitShovel is for a node that has just one.
func (n *node) awaitShovel(state admin.LinkState, reason string) admin.Shovel {
	n.t.Helper()
	return n.awaitLinks(fmt.Sprint("the shovel is ", state, " ", reason), func(s admin.LinkStatus) bool {
		return len(s.Shovels) == 1 && s.Shovels[0].State == state && strings.Contains(s.Shovels[0].Reason, reason)
	}).Shovels[0]
}

func (n *node) awaitFederation(links int, state admin.LinkState) []admin.FederationLink {
	n.t.Helper()
	return n.awaitLinks(fmt.Sprint(links, " federation links are ", state), func(s admin.LinkStatus) bool {
		for _, l := range s.Federation {
			if l.Status != state {
				return false
			}
		}
		return len(s.Federation) == links
	}).Federation
}

// holds counts the unacknowledged messages too, and is negative for a queue that does not exist.
func (n *node) holds(queue string) int {
	q, err := n.service.Mirroring().Queue(n.t.Context(), "/", queue)
	if err != nil {
		return -1
	}
	return q.Messages
}

func (n *node) awaitHolding(queue string, messages int) {
	n.t.Helper()
	n.awaitLinks(fmt.Sprintf("%q holds %d", queue, messages), func(admin.LinkStatus) bool { return n.holds(queue) == messages })
}

// consumerTags are sorted.
func (s site) consumerTags() (tags []string) {
	for _, c := range must(s.Consumers(s.t.Context(), "/")) {
		tags = append(tags, c.ConsumerTag)
	}
	slices.Sort(tags)
	return tags
}

// wantNumbersAtLeastOnce takes all that a queue has. The first copy of each number must come in order.
func (n *node) wantNumbersAtLeastOnce(queue string, count int) {
	n.t.Helper()
	total, next, c := n.holds(queue), 0, n.client()
	deliveries := must(c.Consume(queue, "", true, false, false, false, nil))
	for range total {
		if got := number(receive(n.t, deliveries)); got >= next {
			equal(n.t, "the next new message", got, next)
			next++
		}
	}
	equal(n.t, "different messages", next, count)
	check(c.Close())
}
