package journal_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// survives wants a harmed journal to open, and to be whole once it has been given what it lacks.
func (r *rig) survives(harm string) (bad []uint64, lost int) {
	r.Helper()
	r.reopen()
	end := r.found.History.End
	if r.found.Promised != 7 || !slices.Equal(r.found.History.Runs, r.log[:end].history().Runs) {
		r.Fatalf("%s: found %+v", harm, r.found)
	}
	bad = badBlocks(r, r.Journal, r.log[:end], 1)
	found := r.found
	r.mend(bad...)
	for _, b := range r.log[end:] {
		r.store(journal.Write{Block: b})
	}
	r.fake = r.fake.AfterPowerLoss(rand.New(rand.NewPCG(1, 1)))
	r.dir = r.fake
	r.reopen()
	if r.wantBad(1); r.found.Damaged != nil || r.found.History.End != r.log.end() {
		r.Fatalf("%s: after mending, found %+v", harm, r.found)
	}
	r.found = found
	return bad, len(r.log) - int(end)
}

// eachByte tries a copy of a stopped journal for each byte of each file.
func eachByte(t *testing.T, try func(r *rig, name string, offset int64)) {
	sample := filled(t)
	names, err := sample.dir.List()
	must(t, err)
	for _, name := range names {
		for offset := range sample.content(name) {
			r := *sample
			r.fake = sample.fake.AfterPowerLoss(rand.New(rand.NewPCG(1, 1)))
			r.dir = r.fake
			try(&r, name, int64(offset))
		}
	}
}

// framesIn returns the blocks whose frames overlap some bytes of a file.
func (r *rig) framesIn(name string, from, to int64) (overlapping []uint64) {
	for _, b := range r.log {
		if file, at := r.find(b.Number()); file == name && at < to && from < at+frameBytes+int64(len(b)) {
			overlapping = append(overlapping, b.Number())
		}
	}
	return overlapping
}

func TestFlippedBitCostsAtMostItsBlock(t *testing.T) {
	eachByte(t, func(r *rig, name string, offset int64) {
		want, wantLost := r.framesIn(name, offset, offset+1), 0
		r.fake.FlipBit(name, 8*offset+offset%8)
		if slices.Equal(want, []uint64{11}) { // which looks just like a torn write
			want, wantLost = nil, 1
		}
		if bad, lost := r.survives(name); !slices.Equal(bad, want) || lost != wantLost || r.found.Shortened {
			t.Fatalf("byte %d of %s: blocks %v are bad, want %v; found %+v", offset, name, bad, want, r.found)
		}
	})
}

func TestLastBatchOfASettledLogIsDamagedRatherThanTorn(t *testing.T) {
	for at := range int64(frameBytes + block.HeaderBytes + 8) {
		r := filled(t)
		must(t, r.Settle(11))
		r.fake.FailAfter(0)
		must(t, r.Settle(11)) // with no news, it writes nothing
		r.fake.FailAfter(-1)
		name, offset := r.find(11)
		r.fake.FlipBit(name, 8*(offset+at))
		if bad, lost := r.survives(name); !slices.Equal(bad, []uint64{11}) || lost > 0 || r.found.Committed != 11 || r.found.Shortened {
			t.Fatalf("byte %d: blocks %v are bad and %d lost; found %+v", at, bad, lost, r.found)
		}
	}
}

func TestTruncatedOrDeletedFileCostsOnlyWhatItHeld(t *testing.T) {
	eachByte(t, func(r *rig, name string, size int64) {
		want := r.framesIn(name, size, 1<<20)
		if r.fake.Shorten(name, size); size == 0 {
			r.fake.Delete(name)
		}
		bad, lost := r.survives(name)
		known := slices.Equal(numbers(r.found.Damaged...), bad) && (lost == 0 || r.found.Shortened)
		if len(bad)+lost != len(want) || !slices.Equal(bad, want[:len(bad)]) || !known {
			t.Fatalf("%s at %d bytes: blocks %v are bad and %d lost, want %v; found %+v", name, size, bad, lost, want, r.found)
		}
	})
}

func TestUnreadablePageIsDamageAndIsMended(t *testing.T) {
	for _, number := range []uint64{1, 100, 250} {
		r := newRig(t, journal.Options{SegmentBytes: 64 << 10})
		r.store(journal.Write{Promise: 7})
		for range 30 {
			r.append(10, 300)
		}
		name, offset := r.find(number)
		page := offset &^ 4095
		want := r.framesIn(name, page, page+4096)
		r.fake.Spoil(name, offset)
		r.wantBad(1, want...)
		if bad, lost := r.survives(name); !slices.Equal(bad, want) || lost > 0 {
			t.Errorf("blocks %v are bad and %d lost, want %v", bad, lost, want)
		}
	}
}

func TestBadUncommittedBlockIsCutAndTheLossIsRemembered(t *testing.T) {
	r := newRig(t, journal.Options{})
	for range 3 {
		r.log = append(r.log, r.log.next(1, 0, []byte("never committed")))
		r.store(journal.Write{Block: r.log[len(r.log)-1]})
	}
	name, offset := r.find(2)
	r.fake.FlipBit(name, 8*offset)
	for range 2 {
		if r.reopen(); r.found.History.End != 1 || !r.found.Shortened || r.found.Damaged != nil {
			t.Fatalf("found %+v", r.found)
		}
	}
	r.store(journal.Write{Block: r.log[1]})
	if r.reopen(); r.found.History.End != 2 || r.found.Shortened {
		t.Fatalf("found %+v", r.found)
	}
}

func TestLostAnchorCanBeSeen(t *testing.T) {
	r := filled(t)
	r.store(journal.Write{Trim: &journal.Trim{Base: block.Base{First: 5, Anchor: 10}}})
	name, _ := r.find(11)
	r.fake.Delete(name)
	r.reopen()
	if found := r.found; !found.Shortened || found.History.End >= found.Base.Anchor || found.AnchorEpoch != 2 {
		t.Errorf("found %+v", found)
	}
}

func TestDeletedSegmentIsMendedInAnyOrderAcrossRestarts(t *testing.T) {
	for seed := range uint64(20) {
		r := filled(t)
		name, _ := r.find(2 + seed%2*4)
		bad := r.framesIn(name, 0, 1<<20)
		r.fake.Delete(name)
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(bad), func(a, b int) { bad[a], bad[b] = bad[b], bad[a] })
		for ; len(bad) > 0; bad = bad[1:] {
			r.reopen()
			r.wantBad(1, slices.Sorted(slices.Values(bad))...)
			r.mend(bad[0])
		}
		r.reopen()
		r.wantBad(1)
	}
}

func TestOverwrittenSegmentIsMendedFromTheBase(t *testing.T) {
	r := newRig(t, journal.Options{SegmentBytes: 64 << 10})
	r.append(600, 100)
	r.trim(100)
	name, _ := r.find(1)
	bad := numbers(block.Range{From: 100, Through: r.firstAfter(name) - 1})
	must(t, disk.Put(r.dir, make([]byte, len(r.content(name))), name))
	r.reopen()
	r.wantBad(100, bad...)
	r.mend(bad...)
	r.reopen()
	r.wantBad(100)
}

func TestOpenSegmentThatIsDeletedWhileInUseIsMended(t *testing.T) {
	r := filled(t)
	name, _ := r.find(11)
	r.fake.Delete(name)
	r.wantBad(1, 9, 10, 11)
	r.mend(9, 10, 11)
	r.append(1, 8)
	r.reopen()
	r.wantBad(1)
}

func TestMendRefusesABlockOfAnotherLog(t *testing.T) {
	r := filled(t)
	name, offset := r.find(6)
	r.fake.FlipBit(name, 8*offset)
	rotten := slices.Clone(r.log[5])
	rotten[len(rotten)-1]++
	for _, impostor := range []block.Block{
		r.log[:5].next(1, 5, []byte("stranger")),
		block.New(block.Header{Number: 6, Epoch: 1, Previous: 1}, r.log[5].Payload()),
		block.New(block.Header{Number: 99, Epoch: 1}, nil),
		rotten,
	} {
		r.store(journal.Write{Mend: impostor})
		r.wantBad(1, 6)
	}
	r.mend(6)
	r.wantBad(1)
}

// An operator who is told of damage may well wipe the directory.
func TestRefusals(t *testing.T) {
	refused := func(r *rig, as journal.Owner, isDamage bool, want string) {
		t.Helper()
		_, _, err := journal.Open(r.dir, as, r.options)
		if err == nil || errors.Is(err, journal.ErrDamaged) != isDamage || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	r := filled(t)
	refused(r, journal.Owner{Cluster: "warren", Disk: "two"}, false, "belongs to disk one of cluster warren")
	refused(r, journal.Owner{Cluster: "other", Disk: "one"}, false, "belongs to disk one of cluster warren")

	future := []byte("....\x0c\x00\x00\x00WARRENST\x09\x00\x00\x00")
	binary.LittleEndian.PutUint32(future, crc32.Checksum(future[8:], block.Castagnoli))
	must(t, disk.Put(r.dir, future, "state.b"))
	refused(r, owner, false, "state.b has format version 9")

	r.fake.Delete("state.a")
	r.fake.FlipBit("state.b", 0)
	refused(r, owner, true, "state.a is missing, and state.b is not a whole state")
	r.fake.Delete("state.b")
	refused(r, owner, true, "state.b is missing")
}

func TestSaveSparesTheOnlyWholeCopyOfTheState(t *testing.T) {
	for seed := range uint64(40) {
		r := filled(t)
		r.fake.FlipBit([]string{"state.a", "state.b"}[seed%2], 0)
		r.fake.FailAfter(int(seed / 2 % 4))
		if r.Store([]journal.Write{{Promise: 8}}) == nil {
			t.Fatal("the disk did not fail")
		}
		r.dir = r.fake.AfterPowerLoss(rand.New(rand.NewPCG(seed, 0)))
		if r.reopen(); r.found.Promised < 7 {
			t.Fatalf("found %+v", r.found)
		}
	}
}
