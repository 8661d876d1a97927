package replicate

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"
)

// mirrored is one volume of many, on the same three nodes.
type mirrored struct {
	cluster // for its record
	copies  [3]*Volume
	writer  *Writer
	// ofPrimary has the first node's links.
	ofPrimary []net.Conn
}

// fleet runs in real time, unlike a cluster.
type fleet struct {
	*testing.B
	dir     string
	members Set
	shared  [3]*Shared
	volumes []mirrored
	links   sync.WaitGroup
}

func BenchmarkAThousandVolumes(b *testing.B) {
	for b.Loop() {
		f := &fleet{B: b, dir: b.TempDir(), volumes: make([]mirrored, 1000)}
		for i, name := range []string{"a", "b", "c"} {
			f.members, f.shared[i] = append(f.members, Member{Node: name, Disk: name}), NewShared(Budgets{})
		}
		f.measure()
	}
}

func (f *fleet) measure() {
	copies := float64(len(f.volumes) * len(f.members))
	before := usageNow()
	defer f.links.Wait()
	defer f.each(f.close)
	f.timed("create", f.create)

	f.awaitRest()
	resting := usageNow()
	f.ReportMetric((resting.heapBytes-before.heapBytes)/copies/1024, "heap-KiB/copy")
	f.ReportMetric((resting.stackBytes-before.stackBytes)/copies/1024, "stack-KiB/copy")
	f.ReportMetric((resting.goroutines-before.goroutines)/copies, "goroutines/copy")
	f.ReportMetric((resting.files-before.files)/copies, "files/copy")
	const idle = 2 * time.Second
	cpu := cpuTime()
	time.Sleep(idle)
	f.ReportMetric(100*float64(cpuTime()-cpu)/float64(idle), "idle-cpu-%")

	f.timed("failover", func(i int, m *mirrored) error {
		for _, conn := range m.ofPrimary {
			_ = conn.Close()
		}
		return f.takeOver(m, 1+i%2)
	})
	f.awaitRest()
	f.each(f.close)
	f.timed("reopen", f.open)
}

func (f *fleet) open(i int, m *mirrored) (err error) {
	for node := 0; node < len(m.copies) && err == nil; node++ {
		self := f.members[node]
		m.copies[node], err = Open(Config{
			Dir: filepath.Join(f.dir, fmt.Sprint(self.Node, i)), Self: self, Records: m, Copies: 3, MayRest: true, Shared: f.shared[node],
		})
	}
	return err
}

func (f *fleet) create(i int, m *mirrored) error {
	if err := f.open(i, m); err != nil {
		return err
	}
	for _, pair := range [][2]int{{0, 1}, {0, 2}, {1, 2}} {
		near, far := net.Pipe()
		x, y := m.copies[pair[0]], m.copies[pair[1]]
		f.links.Go(func() { _ = x.Link(f.Context(), f.members[pair[1]], near) })
		f.links.Go(func() { _ = y.Link(f.Context(), f.members[pair[0]], far) })
		if pair[0] == 0 {
			m.ofPrimary = append(m.ofPrimary, near)
		}
	}
	m.record = Record{InSync: f.members, MinCopies: 2}
	if err := f.takeOver(m, 0); err != nil {
		return err
	}
	_, err := m.copies[0].WaitCommit(f.Context(), m.writer.Append(make([]byte, 1000)).Block-1)
	return err
}

func (f *fleet) takeOver(m *mirrored, node int) (err error) {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	old := m.current()
	won, _ := m.Swap(ctx, old, old.TakenOver(f.members[node], false))
	m.writer, err = m.copies[node].Lead(ctx, won)
	return err
}

func (f *fleet) close(_ int, m *mirrored) error {
	for node, v := range m.copies {
		if m.copies[node] = nil; v == nil {
			continue
		}
		if err := v.Close(); err != nil {
			return err
		}
	}
	return nil
}

// each works on all volumes at once.
func (f *fleet) each(do func(int, *mirrored) error) {
	var all sync.WaitGroup
	for i := range f.volumes {
		all.Go(func() {
			if err := do(i, &f.volumes[i]); err != nil {
				f.Error(err)
			}
		})
	}
	all.Wait()
}

func (f *fleet) timed(name string, do func(int, *mirrored) error) {
	began, cpu := time.Now(), cpuTime()
	if f.each(do); f.Failed() {
		f.FailNow()
	}
	f.ReportMetric(time.Since(began).Seconds(), name+"-s")
	f.ReportMetric((cpuTime() - cpu).Seconds(), name+"-cpu-s")
}

func (f *fleet) awaitRest() {
	awake := func(v *Volume) bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		return v.storing || v.clock.ticking
	}
	deadline := time.Now().Add(20 * time.Second)
	for i := range f.volumes {
		for _, v := range f.volumes[i].copies {
			for ; awake(v); time.Sleep(10 * time.Millisecond) {
				if time.Now().After(deadline) {
					f.Fatalf("volume %d does not rest: %+v", i, v.Status())
				}
			}
		}
	}
}

type usage struct{ heapBytes, stackBytes, goroutines, files float64 }

func usageNow() usage {
	runtime.GC()
	runtime.GC() // a sync.Pool outlives one
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	files, _ := os.ReadDir("/proc/self/fd")
	return usage{float64(memory.HeapAlloc), float64(memory.StackInuse), float64(runtime.NumGoroutine()), float64(len(files))}
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
