package checkpoint

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestACrashLeavesAWholeSave(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 0)), t.TempDir()
	db := open(t, dir, childCommand())
	before := filled("k", 400, 4<<10, 0)
	save(t, db.Shelf("s"), maps.Clone(before))
	for round, redone := 1, 0; round <= 16 || redone < 3; round++ {
		if round > 200 {
			t.Fatal("too few crashes fell in the middle of a large save")
		}
		changes, after := filled("k", 1+random.IntN(800), 4<<10, byte(round)), maps.Clone(before)
		if round%3 == 0 {
			// Clear and Put are two steps, and this makes them one.
			db.Shelf("s").change(batch{cleared: true, changes: maps.Clone(changes)})
			clear(after)
		} else {
			db.Shelf("s").Put(maps.Clone(changes))
		}
		maps.Copy(after, changes)
		if round%2 == 0 {
			eventually(t, "the save is under way", func() bool { return directory(dir).has(redoName) || isSaved(db.Shelf("s")) })
		}
		time.Sleep(time.Duration(random.IntN(15_000)) * time.Microsecond)
		db.crash()
		if directory(dir).has(redoName) {
			redone++
		}

		db = open(t, dir, childCommand())
		if got := contents(t, db.Shelf("s"), ""); maps.EqualFunc(got, after, bytes.Equal) {
			before = after
		} else if !maps.EqualFunc(got, before, bytes.Equal) {
			t.Fatalf("round %d: the shelf holds part of a save", round)
		}
	}
}

func isSaved(s *Shelf) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.saved == s.made
}

func TestDamageIsDiscarded(t *testing.T) {
	remove := os.Remove
	cut := func(path string) error { return os.Truncate(path, 5) }
	flip := func(fromEnd int) func(string) error {
		return func(path string) error {
			data, err := os.ReadFile(path)
			must(t, err)
			data[len(data)-fromEnd] ^= 0x10
			return os.WriteFile(path, data, 0o600)
		}
	}
	create := func(name, content string) func(string) error {
		return func(dir string) error { return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600) }
	}
	for name, c := range map[string]struct {
		files    string
		harm     func(path string) error
		harmless bool
	}{
		"missing table":    {files: "badger/*.sst", harm: remove},
		"short table":      {files: "badger/*.sst", harm: cut},
		"flipped index":    {files: "badger/*.sst", harm: flip(40)},
		"missing manifest": {files: "badger/MANIFEST", harm: remove},
		"flipped manifest": {files: "badger/MANIFEST", harm: flip(1)},
		"missing format":   {files: formatName, harm: remove},
		"unknown format":   {harm: create(formatName, "warren checkpoint 2\n")},
		"bad redo file":    {harm: create(redoName, "nonsense")},
		"empty memtable":   {harm: create("badger/00009.mem", ""), harmless: true},
		"empty value log":  {harm: create("badger/000009.vlog", ""), harmless: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir, want := t.TempDir(), filled("k", 100, 1000, 1)
			db := open(t, dir, nil)
			save(t, db.Shelf("s"), maps.Clone(want))
			db.Close()
			files, _ := filepath.Glob(filepath.Join(dir, c.files))
			must(t, c.harm(files[0]))

			db = open(t, dir, childCommand())
			if !c.harmless {
				clear(want)
			}
			requireContents(t, db.Shelf("s"), want)
			eventually(t, "any discard is logged", func() bool { return (db.discards.Load() == 0) == c.harmless })
			save(t, db.Shelf("s"), filled("k", 100, 10, 2))
			requireContents(t, db.Shelf("s"), filled("k", 100, 10, 2))
		})
	}
}

func TestAChildThatKeepsCrashingStartsEmpty(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, nil)
	save(t, db.Shelf("s"), filled("k", 100, 1000, 1))
	db.Close()

	// Badger opens tables in goroutines of its own, where nothing can recover from a panic.
	tables, _ := filepath.Glob(filepath.Join(dir, badgerName, "*.sst"))
	must(t, os.WriteFile(tables[0], bytes.Repeat([]byte{0x7f}, 100), 0o600))
	db = open(t, dir, childCommand())
	requireContents(t, db.Shelf("s"), nil)
	eventually(t, "the discard is put down to crashes", db.blamedCrashes.Load)
}

func TestKillsAndHeldLocksDiscardNothing(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir, childCommand())
	for range maxCrashes + 1 {
		first.kill()
		save(t, first.Shelf("s"), filled("k", 10, 10, 1))
	}
	second := open(t, dir, childCommand())
	second.Shelf("other").Put(filled("k", 1, 1, 1))
	eventually(t, "the lock is missed", func() bool { return troubledBy(second, "still using") })
	first.Close()
	flush(t, second.Shelf("other"))
	requireContents(t, second.Shelf("s"), filled("k", 10, 10, 1))
}

func TestAChildThatNeverAnswersIsReplaced(t *testing.T) {
	t.Parallel()
	muteOnce := []string{"/bin/sh", "-c", `mkdir "$1" 2>/dev/null && exec sleep 100; exec "$0" serve`, os.Args[0], filepath.Join(t.TempDir(), "tried")}
	db := open(t, t.TempDir(), muteOnce)
	save(t, db.Shelf("s"), filled("k", 1, 1, 1))
}

func troubledBy(db *rig, words string) bool {
	err := db.Trouble()
	return err != nil && strings.Contains(err.Error(), words)
}

func TestADeletedDirectoryIsMadeAgain(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, childCommand())
	save(t, db.Shelf("s"), filled("old", 10, 10, 1))
	must(t, os.RemoveAll(dir))
	save(t, db.Shelf("s"), filled("new", 10, 10, 2))
	eventually(t, "the discard is logged", func() bool { return db.discards.Load() == 1 })
	db.Close()
	requireContents(t, open(t, dir, nil).Shelf("s"), filled("new", 10, 10, 2))
}

func TestAnOversizeValueHoldsUpItsShelfAlone(t *testing.T) {
	db := open(t, t.TempDir(), nil)
	db.Shelf("s").Put(filled("k", 1, maxValueBytes+1, 1))
	eventually(t, "the limit is named", func() bool { return troubledBy(db, "limits") })
	save(t, db.Shelf("other"), filled("k", 1, 1, 1))
	save(t, db.Shelf("s"), filled("k", 1, maxValueBytes, 1))
}

func TestAFullDiskStillServesReads(t *testing.T) {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=64m"); errors.Is(err, syscall.EPERM) {
		t.Skip("needs root, to mount a small file system")
	} else {
		must(t, err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	dir, filler, want := filepath.Join(disk, "checkpoint"), filepath.Join(disk, "filler"), filled("k", 3000, 1000, 1)
	db := open(t, dir, childCommand())
	save(t, db.Shelf("s"), maps.Clone(want))
	db.crash()
	if err := os.WriteFile(filler, make([]byte, 64<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal("the disk did not fill:", err)
	}
	// Unlike a disk, tmpfs needs a page even to read a hole in a mapped file.
	info, err := os.Stat(filler)
	must(t, err)
	must(t, os.Truncate(filler, info.Size()-64<<10))

	db = open(t, dir, childCommand())
	requireContents(t, db.Shelf("s"), want)
	db.Shelf("s").Put(filled("more", 10, 10, 2))
	maps.Copy(want, filled("more", 10, 10, 2))
	eventually(t, "the full disk is named", func() bool { return troubledBy(db, "is full") })
	db.kill()
	requireContents(t, db.Shelf("s"), want)

	must(t, os.Remove(filler))
	flush(t, db.Shelf("s"))
	eventually(t, "the trouble ends", func() bool { return db.Trouble() == nil })
	requireContents(t, db.Shelf("s"), want)
}

func TestSpaceComesBack(t *testing.T) {
	const count, size = 6000, 4 << 10
	for name, drop := range map[string]func(*Shelf){
		"delete": func(s *Shelf) { s.Put(filled("k", count, -1, 0)) },
		"clear":  (*Shelf).Clear,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			db := open(t, dir, childCommand())
			save(t, db.Shelf("kept"), filled("k", 10, 10, 1))
			save(t, db.Shelf("s"), filled("k", count, size, 1))
			drop(db.Shelf("s"))
			eventually(t, "the tables shrink", func() bool { return tableBytes(dir) < 2<<20 })
			requireContents(t, db.Shelf("s"), nil)
			requireContents(t, db.Shelf("kept"), filled("k", 10, 10, 1))
		})
	}
}

func tableBytes(dir string) (total int64) {
	tables, _ := filepath.Glob(filepath.Join(dir, badgerName, "*.sst"))
	for _, table := range tables {
		if info, err := os.Stat(table); err == nil {
			total += info.Size()
		}
	}
	return total
}
