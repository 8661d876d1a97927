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
func (s *service) limitResidentMemory() {
	floor := residentFileBytes()
	for range s.used {
		for until := time.Now().Add(residentWatch); time.Now().Before(until); time.Sleep(residentPoll) {
			now := residentFileBytes()
			if floor = min(floor, now); now-floor > maxMappedGrowthBytes {
				s.releaseTables()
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
func (s *service) releaseTables() {
	s.swapping.RLock()
	defer s.swapping.RUnlock()
	if s.db == nil {
		return
	}
	before := tableNames(s.db)
	txn := s.db.NewTransaction(false)
	defer txn.Discard()
	pin := txn.NewIterator(badger.IteratorOptions{})
	defer pin.Close()
	after := tableNames(s.db)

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
