package journal_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/disk/disktest"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

var owner = journal.Owner{Cluster: "warren", Disk: "one"}

const (
	stateFile    = "state.json"
	firstSegment = "00000000000000000001.segment"
	// The layout of a journal that fill has written.
	headerBytes, frameBytes = 28, 12 + block.HeaderBytes + 2
	oneSegment, twoBlocks   = 1 << 20, headerBytes + 2*frameBytes
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fill stores a promise and six blocks, of which the last calls the fourth committed.
func fill(t *testing.T, segmentBytes int64) (*disktest.Dir, *journal.Journal) {
	t.Helper()
	dir := disktest.New()
	j, _, err := journal.Open(dir, owner, journal.Options{SegmentBytes: segmentBytes})
	must(t, err)
	must(t, j.Store([]journal.Write{{Promise: 7}}))
	var previous uint32
	for i := range uint64(6) {
		b := block.New(block.Header{Previous: previous, Number: i + 1, Epoch: 7, Commit: max(i, 1) - 1}, []byte("hi"))
		must(t, j.Store([]journal.Write{{Block: b}}))
		previous = b.CRC()
	}
	return dir, j
}

func readAll(t *testing.T, j *journal.Journal, end uint64) (blocks []block.Block) {
	t.Helper()
	for number := range end {
		b, err := j.Read(number + 1)
		must(t, err)
		blocks = append(blocks, b)
	}
	return blocks
}

func content(t *testing.T, dir disk.Dir, name string) []byte {
	t.Helper()
	file, err := dir.Open(name)
	must(t, err)
	data, err := disk.ReadAll(file)
	must(t, err)
	return data
}

func flip(t *testing.T, dir disk.Dir, name string, offset int) {
	t.Helper()
	file, err := dir.Open(name)
	must(t, err)
	_, err = file.WriteAt([]byte{content(t, dir, name)[offset] ^ 2}, int64(offset))
	must(t, err)
}

func TestBadByteIsDamageUpToTheCommitPointAndATornTailAfter(t *testing.T) {
	for offset := headerBytes; offset < headerBytes+6*frameBytes; offset++ {
		dir, running := fill(t, oneSegment)
		flip(t, dir, firstSegment, offset)
		before := content(t, dir, firstSegment)
		bad := uint64((offset-headerBytes)/frameBytes + 1)
		if _, err := running.Read(bad); !errors.Is(err, journal.ErrDamaged) {
			t.Fatalf("byte %d: reading block %d: %v", offset, bad, err)
		}

		_, found, err := journal.Open(dir, owner, journal.Options{SegmentBytes: oneSegment})
		if bad <= 4 {
			if !errors.Is(err, journal.ErrDamaged) || !bytes.Equal(content(t, dir, firstSegment), before) {
				t.Fatalf("byte %d, in committed block %d: got %v, want damage and no cut", offset, bad, err)
			}
		} else if err != nil || found.History.End != bad-1 || found.TornBytes != int64(7-bad)*frameBytes {
			t.Fatalf("byte %d, in block %d: got %+v, %v, want a cut", offset, bad, found, err)
		}
	}
}

func TestDamageToFiles(t *testing.T) {
	const secondSegment, thirdSegment = "00000000000000000003.segment", "00000000000000000005.segment"
	remove := func(names ...string) func(*testing.T, disk.Dir) {
		return func(t *testing.T, dir disk.Dir) {
			for _, name := range names {
				must(t, dir.Remove(name))
			}
		}
	}
	for name, harm := range map[string]func(*testing.T, disk.Dir){
		"no state":             remove(stateFile),
		"no first segment":     remove(firstSegment),
		"no middle segment":    remove(secondSegment),
		"no segment at all":    remove(firstSegment, secondSegment, thirdSegment),
		"a segment's header":   func(t *testing.T, dir disk.Dir) { flip(t, dir, thirdSegment, 12) },
		"a full segment's end": func(t *testing.T, dir disk.Dir) { flip(t, dir, secondSegment, twoBlocks-1) },
		"the promise": func(t *testing.T, dir disk.Dir) {
			flip(t, dir, stateFile, bytes.Index(content(t, dir, stateFile), []byte(":7,"))+1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, _ := fill(t, twoBlocks)
			harm(t, dir)
			if _, found, err := journal.Open(dir, owner, journal.Options{SegmentBytes: twoBlocks}); !errors.Is(err, journal.ErrDamaged) {
				t.Errorf("got %+v, %v", found, err)
			}
		})
	}
}

// An operator who is told of damage may well wipe the directory.
func TestRefusalsThatAreNotDamage(t *testing.T) {
	refused := func(dir disk.Dir, as journal.Owner, want string) {
		t.Helper()
		_, _, err := journal.Open(dir, as, journal.Options{SegmentBytes: oneSegment})
		if err == nil || errors.Is(err, journal.ErrDamaged) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	dir, _ := fill(t, oneSegment)
	refused(dir, journal.Owner{Cluster: "warren", Disk: "two"}, "belongs to disk one of cluster warren")
	refused(dir, journal.Owner{Cluster: "other", Disk: "one"}, "belongs to disk one of cluster warren")
	flip(t, dir, firstSegment, 8)
	refused(dir, owner, firstSegment+" has format version 3")
	must(t, disk.Put(dir, stateFile, []byte(`{"format": 2, "promised": {"epoch": 7}}`)))
	refused(dir, owner, stateFile+" has format version 2")
}

func TestJournalTakesNothingAfterAFailure(t *testing.T) {
	dir, j := fill(t, oneSegment)
	dir.FailAfter(0)
	failure := j.Store([]journal.Write{{Promise: 8}})
	dir.FailAfter(-1)
	if err := j.Store([]journal.Write{{Promise: 9}}); failure == nil || !errors.Is(err, failure) {
		t.Errorf("got %v after %v", err, failure)
	}
}

func TestBlockMustContinueTheChain(t *testing.T) {
	_, j := fill(t, oneSegment)
	if j.Store([]journal.Write{{Block: block.New(block.Header{Number: 7, Epoch: 7}, nil)}}) == nil {
		t.Error("a block of another log was stored")
	}
}
