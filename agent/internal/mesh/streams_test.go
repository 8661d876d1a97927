package mesh

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/pki"
)

const patience = 30 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type testNode struct {
	*Mesh
	accepted chan net.Conn
	// mute stops its heartbeats, and nothing else.
	mute atomic.Bool
}

// startPair returns two nodes that hear each other, of which the second attends if it is to.
func startPair(t testing.TB, attends bool, charters ...string) [2]*testNode {
	return startPairWithSilence(t, patience, attends, charters...) // so that no stall of the machine breaks a stream
}

func startPairWithSilence(t testing.TB, silence time.Duration, attends bool, charters ...string) (pair [2]*testNode) {
	roster := &gossip.Roster{Seats: []gossip.Seat{{Name: "a", Address: "127.0.0.1"}, {Name: "b", Address: "127.0.0.2"}}}
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	port := free.Addr().(*net.TCPAddr).AddrPort().Port()
	_ = free.Close()
	authority := must(pki.NewAuthority([]byte("a cookie that is long enough")))
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for i, seat := range roster.Seats {
		n := &testNode{accepted: make(chan net.Conn)}
		pair[i], n.Mesh = n, New(Config{
			Self: seat.Name, Port: port, Credentials: must(authority.Issue(seat.Name, seat.Address)),
			Heartbeat: 100 * time.Millisecond, Silence: silence, Changed: func() {},
		}, gossip.Report{Roster: roster, Broker: gossip.Broker{Attends: attends && i == 1}})
		n.Follow(roster)
		if err := n.Listen(netip.AddrPortFrom(netip.MustParseAddr(seat.Address), port)); err != nil {
			t.Fatal(err)
		}
		running.Go(func() { n.Run(t.Context(), http.NotFoundHandler()) })
		running.Go(func() {
			n.LinkStreams(t.Context(), charters[i%len(charters)], seat.Name, func(_ string, stream net.Conn) { n.accepted <- stream })
		})
		running.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
				if !n.mute.Load() {
					n.Beat()
				}
			}
		})
	}
	for limit := time.Now().Add(patience); pair[0].Peers()[0].Contact != gossip.Heard || pair[1].Peers()[0].Contact != gossip.Heard; time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("the nodes do not hear each other")
		}
	}
	return pair
}

func connect(t testing.TB, from, to *testNode) (near, far net.Conn) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	near, far = must(from.DialStream(ctx, to.cfg.Self)), <-to.accepted
	limit := time.Now().Add(patience)
	if err := errors.Join(near.SetDeadline(limit), far.SetDeadline(limit)); err != nil {
		t.Fatal(err)
	}
	return near, far
}

func timedOut(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

func TestStreamsThatAreNotReadHoldUpNoOther(t *testing.T) {
	pair := startPair(t, true, "same")
	body := bytes.Repeat([]byte("block"), 50_000)
	for range 2 * acceptBacklog {
		near, _ := connect(t, pair[1], pair[0])
		must(near.Write(body[:1000]))
	}
	stuck, unread := connect(t, pair[0], pair[1])
	outcome := make(chan error)
	go func() { _, err := stuck.Write(make([]byte, 2*maxWindowBytes)); outcome <- err }()

	near, far := connect(t, pair[0], pair[1])
	must(near.Write(body))
	_ = near.Close()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, body) {
		t.Errorf("read %d of the %d bytes that were written before the close, and then %v", len(got), len(body), err)
	}

	_ = unread.Close()
	if err := <-outcome; err == nil || timedOut(err) {
		t.Errorf("a write to a stream that the peer has closed ended with %v", err)
	}
}

func TestCloseEndsAStreamsOwnReadAndWrite(t *testing.T) {
	pair := startPair(t, true, "same")
	near, far := connect(t, pair[0], pair[1])
	_ = near.SetDeadline(time.Time{})
	outcomes := make(chan error, 2)
	go func() { _, err := near.Read(make([]byte, 1)); outcomes <- err }()
	go func() { _, err := near.Write(make([]byte, 2*maxWindowBytes)); outcomes <- err }()
	must(far.Read(make([]byte, 1)))
	_ = near.Close()
	for range 2 {
		select {
		case err := <-outcomes:
			if err == nil {
				t.Error("a call has succeeded")
			}
		case <-time.After(patience):
			t.Fatal("a call still waits")
		}
	}
}

func TestStreamsBreakWithSilenceAndADialWaitsForItsEnd(t *testing.T) {
	pair := startPairWithSilence(t, time.Second, true, "same")
	near, _ := connect(t, pair[0], pair[1])
	pair[1].mute.Store(true)
	if _, err := near.Read(make([]byte, 1)); err == nil || timedOut(err) {
		t.Fatalf("a read from a silent node ended with %v", err)
	}
	pair[1].mute.Store(false)
	near, far := connect(t, pair[0], pair[1])
	must(near.Write([]byte{1}))
	must(far.Read(make([]byte, 1)))
}

func TestWhoGetsNoStreams(t *testing.T) {
	for name, pair := range map[string][2]*testNode{"neither attends": startPair(t, false, "same"), "another charter": startPair(t, true, "old", "new")} {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		if _, err := pair[0].DialStream(ctx, "b"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: the dial ended with %v", name, err)
		}
		cancel()
	}
}

// gated passes each write's length on, and waits until that is taken.
type gated struct {
	net.Conn
	writes chan int
}

func (g gated) Write(p []byte) (int, error) { g.writes <- len(p); return len(p), nil }
func (g gated) Close() error                { return nil }

func TestWritesThatComeDuringOneShareTheNext(t *testing.T) {
	conn := gated{writes: make(chan int)}
	b := newBatcher(conn)
	defer b.stop()
	const count = 1000
	for range count {
		must(b.Write([]byte{1}))
	}
	if first := <-conn.writes; first < count && first+<-conn.writes != count {
		t.Error("it took more than two writes")
	}
}

func BenchmarkOneStream(b *testing.B) {
	pair := startPair(b, true, "same")
	near, far := connect(b, pair[0], pair[1])
	go func() { _, _ = io.Copy(io.Discard, far) }()
	block := make([]byte, 256<<10)
	b.SetBytes(int64(len(block)))
	for b.Loop() {
		must(near.Write(block))
	}
}
