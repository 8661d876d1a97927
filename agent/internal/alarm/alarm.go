// Package alarm watches a node's memory and disk, and says when publishers must wait.
package alarm

import (
	"fmt"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// Interval is how often CheckMemory and CheckDisk should be called.
const Interval = 100 * time.Millisecond

// The resources, as status and connection.blocked name them.
const (
	disk   = "disk"
	memory = "memory"
)

// Watcher is one node's two alarms.
type Watcher struct {
	node, dataDir string
	// machineBytes is the memory that this process may have.
	machineBytes uint64
	memory, disk gauge
	// collectAfter is guarded by memory.checking.
	collectAfter time.Time

	// sharedDir is nil or empty unless the node has a shared disk mounted.
	sharedDir   atomic.Pointer[string]
	sharedIsLow atomic.Bool

	full       atomic.Bool
	hasBallast bool
}

type gauge struct {
	checking   sync.Mutex
	limitBytes atomic.Uint64
	raised     atomic.Bool
	// lastBytes is the disk's free space, as of the last check that had an answer.
	lastBytes atomic.Uint64
}

// NewWatcher returns a watcher that has checked nothing yet.
func NewWatcher(cfg *config.Config) *Watcher {
	w := &Watcher{node: cfg.Node, dataDir: cfg.DataDir, machineBytes: machineMemory()}
	w.memory.limitBytes.Store(cfg.MemoryWatermark.Bytes(w.machineBytes))
	w.disk.limitBytes.Store(cfg.DiskFreeLimit.Bytes(w.machineBytes))
	return w
}

// machineMemory is the RAM, or the cgroup's limit if that is less.
func machineMemory() uint64 {
	least := uint64(math.MaxInt64)
	for _, provider := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := provider(); err == nil {
			least = min(least, bytes)
		}
	}
	return least
}

// SetMemoryWatermark has taken effect when it returns.
func (w *Watcher) SetMemoryWatermark(limit config.Limit) {
	w.memory.checking.Lock()
	w.memory.limitBytes.Store(limit.Bytes(w.machineBytes))
	w.collectAfter = time.Time{}
	w.memory.checking.Unlock()
	w.CheckMemory()
}

// SetDiskFreeLimit has taken effect when it returns.
func (w *Watcher) SetDiskFreeLimit(limit config.Limit) {
	w.disk.limitBytes.Store(limit.Bytes(w.machineBytes))
	w.CheckDisk()
}

// Limits are those in force.
func (w *Watcher) Limits() (memoryBytes, diskFreeBytes uint64) {
	return w.memory.limitBytes.Load(), w.disk.limitBytes.Load()
}

// DiskFree may hang if the disk does.
func (w *Watcher) DiskFree() (bytes uint64, err error) { return freeBytes(w.dataDir) }

// CheckMemory collects garbage before it judges. Otherwise garbage would raise
// the alarm, and would then keep it up, since a blocked broker allocates too
// little to start a collection.
func (w *Watcher) CheckMemory() {
	w.memory.checking.Lock()
	defer w.memory.checking.Unlock()
	limit := w.memory.limitBytes.Load()
	if memoryInUse() <= limit {
		w.memory.raised.Store(false)
		return
	}
	began := time.Now()
	if began.Before(w.collectAfter) {
		return
	}
	debug.FreeOSMemory()
	rest := 4 * time.Since(began) // so that these collections take a fifth of the time at most
	raised := memoryInUse() > limit
	if raised {
		rest = max(rest, time.Second)
	}
	w.collectAfter = time.Now().Add(rest)
	w.memory.raised.Store(raised)
}

// memoryInUse is what the runtime holds from the kernel. With no cgo, that is
// all of the process that the kernel cannot take back.
func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}

// CheckDisk leaves the alarm as it was if the disk does not answer, which is for the volume to notice.
func (w *Watcher) CheckDisk() {
	w.disk.checking.Lock()
	defer w.disk.checking.Unlock()
	if free, err := freeBytes(w.dataDir); err == nil {
		w.disk.lastBytes.Store(free)
		w.disk.raised.Store(free < w.disk.limitBytes.Load())
	}
	if dir := w.sharedDir.Load(); dir == nil || *dir == "" {
		w.sharedIsLow.Store(false)
	} else if free, err := freeBytes(*dir); err == nil {
		w.sharedIsLow.Store(free < w.disk.limitBytes.Load())
	}
}

// WatchToo has the disk alarm cover a shared disk as well. The empty path ends that.
func (w *Watcher) WatchToo(dir string) { w.sharedDir.Store(&dir) }

// Levels are what the alarms go by, in bytes.
type Levels struct{ MemoryUsed, MemoryLimit, DiskFree, DiskFreeLimit uint64 }

// Levels does not wait for the disk.
func (w *Watcher) Levels() Levels {
	return Levels{memoryInUse(), w.memory.limitBytes.Load(), w.disk.lastBytes.Load(), w.disk.limitBytes.Load()}
}

// Raised lists the resources that are low, and a warning for each.
func (w *Watcher) Raised() (lowOn, warnings []string) {
	const effect = "which blocks publishers while it is in sync"
	if w.disk.raised.Load() || w.Full() {
		needed := w.disk.limitBytes.Load()
		if w.Full() {
			needed += ballastBytes(needed)
		}
		lowOn = append(lowOn, disk)
		warnings = append(warnings, fmt.Sprintf("disk alarm: %s has less than %s free in %s, %s; make room there, or lower disk_free_limit",
			w.node, humanize.IBytes(needed), w.dataDir, effect))
	} else if w.sharedIsLow.Load() {
		lowOn = append(lowOn, disk)
		warnings = append(warnings, fmt.Sprintf("disk alarm: the shared disk has less than %s free, which blocks publishers; let consumers catch up, or lower disk_free_limit",
			humanize.IBytes(w.disk.limitBytes.Load())))
	}
	if w.memory.raised.Load() {
		lowOn = append(lowOn, memory)
		warnings = append(warnings, fmt.Sprintf("memory alarm: %s uses more than %s, %s; let consumers catch up, or raise vm_memory_high_watermark",
			w.node, humanize.IBytes(w.memory.limitBytes.Load()), effect))
	}
	return lowOn, warnings
}

// Reason is why the node whose view this is must block publishers, in
// RabbitMQ's words. It is empty if it need not. Each node in sync counts, since
// each must store and replay all that is published. So does this one if it attends.
func Reason(view gossip.View) string {
	var lowOn []string
	for report := range view.Current {
		if stores(view, report) || report.Attends && report.Member == view.Self.Member {
			lowOn = append(lowOn, report.LowOn...)
		}
	}
	if len(lowOn) == 0 {
		return ""
	}
	slices.Sort(lowOn)
	return "low on " + strings.Join(slices.Compact(lowOn), " & ")
}

// stores reports whether a node takes all that is published. On a shared disk only the active does.
func stores(view gossip.View, r gossip.Report) bool {
	record := view.Self.Record
	return r.Member == record.Primary || record.InSync.Has(r.Member) && !record.OnSharedDisk()
}

// DiskIsLow reports whether a node that is in sync has its disk alarm up.
func DiskIsLow(view gossip.View) bool {
	_, low := view.Find(func(r gossip.Report) bool {
		return stores(view, r) && slices.Contains(r.LowOn, disk)
	})
	return low
}
