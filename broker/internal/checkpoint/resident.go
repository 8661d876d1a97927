package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
)

const (
	// maxMappedGrowthBytes of tables may become resident before they are let go.
	maxMappedGrowthBytes = 4 << 20
	residentPoll         = 50 * time.Millisecond
	residentWatch        = time.Second
)

// limitResidentMemory runs in the child only. Badger maps every table, so without it the
// process would seem to grow to the size of the data. The pages stay in the kernel's cache.
func (e *service) limitResidentMemory() {
	floor := residentFileBytes()
	for range e.used {
		for until := time.Now().Add(residentWatch); time.Now().Before(until); time.Sleep(residentPoll) {
			now := residentFileBytes()
			if floor = min(floor, now); now-floor > maxMappedGrowthBytes {
				e.releaseTables()
				floor, until = residentFileBytes(), time.Now().Add(residentWatch)
			}
		}
	}
}

func residentFileBytes() int {
	var size, resident, shared int
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &size, &resident, &shared)
	return shared * os.Getpagesize()
}

// releaseTables must touch only tables that cannot be unmapped meanwhile: if
// their addresses were reused, the advice would zero someone's memory. An
// iterator pins the tables of its time, which include all that are listed both
// before and after it is made.
func (e *service) releaseTables() {
	e.swapping.RLock()
	defer e.swapping.RUnlock()
	if e.db == nil {
		return
	}
	before := tableNames(e.db)
	txn := e.db.NewTransaction(false)
	defer txn.Discard()
	pin := txn.NewIterator(badger.IteratorOptions{})
	defer pin.Close()
	after := tableNames(e.db)

	mappings, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(mappings)) {
		if name := filepath.Base(strings.TrimSpace(line)); before[name] && after[name] {
			var start, end uintptr
			if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err == nil {
				_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_DONTNEED)
			}
		}
	}
}

func tableNames(db *badger.DB) map[string]bool {
	names := map[string]bool{}
	for _, info := range db.Tables() {
		names[table.IDToFilename(info.ID)] = true
	}
	return names
}
