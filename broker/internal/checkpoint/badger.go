package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

const (
	memTableBytes = 2 << 20
	// A transaction may take 15% of a memtable, and counts about 100 bytes against each entry.
	maxPartBytes       = memTableBytes * 14 / 100
	entryOverheadBytes = 128
)

func badgerOptions(dir string) badger.Options {
	o := badger.DefaultOptions(dir)
	o.SyncWrites, o.ChecksumVerificationMode = true, options.OnBlockRead
	o.MemTableSize, o.NumMemtables = memTableBytes, 1
	o.BaseTableSize, o.TableSizeMultiplier, o.BaseLevelSize = 512<<10, 1, 2<<20
	o.NumCompactors, o.NumLevelZeroTables, o.NumLevelZeroTablesStall = 2, 2, 6
	// The kernel's page cache is the only cache.
	o.Compression, o.BlockCacheSize = options.None, 0
	// No value reaches the value log, so there is no garbage to collect there.
	o.ValueThreshold, o.ValueLogFileSize = maxValueBytes+1, 1<<20
	// The service holds a lock of its own, and writes from one goroutine at a time.
	o.BypassLockGuard, o.DetectConflicts = true, false
	o.Logger, o.MetricsEnabled = nil, false
	return o
}

// untrimmedLog matches Badger's refusal to read a memtable that was not closed.
var untrimmedLog = regexp.MustCompile(`while opening fid: (\d+) .*end offset: (\d+) < size`)

// openBadger needs no free space unless writable is set.
func openBadger(dir string, writable bool) (db *badger.DB, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("opening it: %.200v", cause)
		}
	}()
	removeEmptyLogs(dir)
	for {
		db, err = badger.Open(badgerOptions(dir).WithReadOnly(!writable))
		if err == nil {
			return db, nil
		}
		// A writable Open would cut the log there too, but go on to write. Only
		// the error's text says where.
		match := untrimmedLog.FindStringSubmatch(err.Error())
		if match == nil {
			return nil, err
		}
		id, _ := strconv.Atoi(match[1])
		end, _ := strconv.ParseInt(match[2], 10, 64)
		if err := os.Truncate(filepath.Join(dir, fmt.Sprintf("%05d.mem", id)), end); err != nil {
			return nil, err
		}
	}
}

// removeEmptyLogs clears up after a crash in the making or deleting of a log,
// which would make Open fail.
func removeEmptyLogs(dir string) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if kind := filepath.Ext(file.Name()); kind == ".mem" || kind == ".vlog" {
			if info, err := file.Info(); err == nil && info.Size() == 0 {
				os.Remove(filepath.Join(dir, file.Name()))
			}
		}
	}
}
