package alarm

import (
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

func TestMemoryAlarmIsAboutWhatIsLive(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // as in a process that has stopped allocating
	const room = 64 << 20
	w := NewWatcher(&config.Config{MemoryWatermark: config.Limit{Absolute: memoryInUse() + room}})
	isRaised := func() bool {
		w.CheckMemory()
		lowOn, _ := w.Raised()
		return slices.Contains(lowOn, memory)
	}
	await := func(raised bool) {
		for deadline := time.Now().Add(time.Minute); isRaised() != raised; time.Sleep(Interval) {
			if time.Now().After(deadline) {
				t.Fatalf("raised is still %t", !raised)
			}
		}
	}

	runtime.KeepAlive(make([]byte, 2*room))
	if isRaised() {
		t.Error("garbage raised the alarm")
	}
	live := make([]byte, 2*room)
	await(true)
	runtime.KeepAlive(live)
	await(false)
}

func TestOnlyNodesInSyncBlockPublishers(t *testing.T) {
	n1, n2, n3 := replicate.Member{Node: "n1"}, replicate.Member{Node: "n2"}, replicate.Member{Node: "n3"}
	view := gossip.View{
		Self: gossip.Report{Member: n1, Record: replicate.Record{InSync: replicate.Set{n1, n2}}},
		Peers: []gossip.Peer{
			{Contact: gossip.Silent, Report: gossip.Report{Member: n2, LowOn: []string{disk, memory}}},
			{Contact: gossip.Heard, Report: gossip.Report{Member: n3, LowOn: []string{disk}}},
		},
	}
	want := func(reason string) {
		t.Helper()
		if got := Reason(view); got != reason {
			t.Errorf("got %q, want %q", got, reason)
		}
	}
	want("")
	view.Self.LowOn = []string{memory}
	want("low on memory")
	view.Peers[0].Contact = gossip.Heard
	want("low on disk & memory")
}
