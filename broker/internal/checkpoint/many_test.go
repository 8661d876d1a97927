package checkpoint

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"
)

func TestAThousandShelvesComeAndGo(t *testing.T) {
	const shelves = 1000
	dir := t.TempDir()
	var db *rig
	name := func(i int) string { return fmt.Sprint("q", i) }
	want := func(i int) map[string][]byte { return filled("k", 3, 100, byte(i)) }
	timed := func(what string, passes ...func(i int)) {
		began := time.Now()
		for _, pass := range passes {
			for i := range shelves {
				pass(i)
			}
		}
		t.Log(what, "took", time.Since(began))
	}
	flushed := func(i int) { flush(t, db.Shelf(name(i))) }

	db = open(t, dir, childCommand())
	timed("saving", func(i int) { db.Shelf(name(i)).Put(want(i)) }, flushed)
	db.Close()

	db = open(t, dir, childCommand())
	timed("opening and scanning", func(i int) {
		if !maps.EqualFunc(contents(t, db.Shelf(name(i)), ""), want(i), bytes.Equal) {
			t.Fatalf("shelf %d has changed", i)
		}
	})
	db.Shelf("kept").Put(want(0))
	flush(t, db.Shelf("kept"))
	timed("dropping", func(i int) { db.Drop(name(i)) })
	eventually(t, "the dropped shelves are forgotten", func() bool { return len(db.allShelves()) == 1 })

	eventually(t, "only the kept shelf is on disk", func() bool {
		db.Close()
		// Its id, its keys, and the count of waste.
		if storedKeys(t, dir) == 1+len(want(0))+1 {
			return true
		}
		db = open(t, dir, nil) // Closing has cut the sweep short, and a save starts it again.
		db.Shelf("kept").Put(want(0))
		flush(t, db.Shelf("kept"))
		return false
	})
}

func storedKeys(t *testing.T, dir string) (count int) {
	db, err := openBadger(filepath.Join(dir, badgerName), false)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	txn := db.NewTransaction(false)
	defer txn.Discard()
	it := txn.NewIterator(badger.IteratorOptions{})
	defer it.Close()
	for it.Rewind(); it.Valid(); it.Next() {
		count++
	}
	return count
}
