package replicate

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

func TestArchiveReadsADamagedCopyAndChangesNothing(t *testing.T) {
	path := t.TempDir()
	dir, err := disk.Durable(path)
	must(t, err)
	j, _, err := journal.Open(dir, journal.Owner{Cluster: "another", Disk: "another"}, journal.Options{SegmentBytes: 256})
	must(t, err)
	var previous uint32
	for number := range uint64(9) {
		b := block.New(block.Header{Previous: previous, Number: number + 1, Epoch: 1, Commit: number}, fmt.Appendf(nil, "payload %d", number+1))
		must(t, j.Store([]journal.Write{{Block: b}}))
		if previous = b.CRC(); b.Number() == 6 {
			must(t, j.Store([]journal.Write{{Trim: &journal.Trim{Base: Base{First: 4, Anchor: 5}}}}))
		}
	}
	must(t, j.Close())
	for name, content := range filesIn(t, path) {
		for _, spoilt := range []string{"payload 5", "payload 9"} { // damage, and a torn tail
			content = bytes.ReplaceAll(content, []byte(spoilt), []byte("payload ?"))
		}
		must(t, os.WriteFile(name, content, 0o600))
	}
	before := filesIn(t, path)

	archive, err := OpenArchive(path)
	must(t, err)
	if archive.Base() != (Base{First: 4, Anchor: 5}) || archive.End() != 8 || archive.Committed() != 8 {
		t.Errorf("got base %v, end %d and commit point %d", archive.Base(), archive.End(), archive.Committed())
	}
	for number, want := range map[uint64]error{1: ErrTrimmed, 4: nil, 5: ErrLost, 6: nil, 8: nil} {
		if payload, err := archive.Read(number); !errors.Is(err, want) || err == nil && string(payload) != fmt.Sprint("payload ", number) {
			t.Errorf("block %d: got %q, %v, want %v", number, payload, err, want)
		}
	}
	must(t, archive.Close())
	if !maps.EqualFunc(before, filesIn(t, path), bytes.Equal) {
		t.Error("the files have changed")
	}
}

func TestArchiveMustExist(t *testing.T) {
	if _, err := OpenArchive(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func filesIn(t *testing.T, dir string) map[string][]byte {
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := map[string][]byte{}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		files[name], err = os.ReadFile(name)
		must(t, err)
	}
	return files
}
