package journal_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk/disktest"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

func TestJournalTakesNothingAfterAFailure(t *testing.T) {
	r := filled(t)
	r.fake.FailAfter(0)
	failure := r.Store([]journal.Write{{Promise: 8}})
	r.fake.FailAfter(-1)
	if err := r.Store([]journal.Write{{Promise: 9}}); failure == nil || !errors.Is(err, failure) {
		t.Errorf("got %v after %v", err, failure)
	}
}

func TestBlockMustContinueTheChain(t *testing.T) {
	for _, number := range []uint64{3, 12, 13} {
		if filled(t).Store([]journal.Write{{Block: block.New(block.Header{Number: number, Epoch: 7}, nil)}}) == nil {
			t.Errorf("block %d of another log was stored", number)
		}
	}
}

func TestBytesIsRightToAMebibyte(t *testing.T) {
	r := newRig(t, journal.Options{})
	for range 2 {
		r.append(2, block.MaxPayloadBytes)
		r.append(1000, 0)
		r.append(3, 700<<10)
	}
	for range 2 {
		want := r.log.bytes()
		if got := r.Bytes(1); got != want {
			t.Errorf("the log takes %d bytes, want %d", got, want)
		}
		for i := range r.log {
			if got := r.Bytes(uint64(i + 1)); max(got-want, want-got) > 1<<20 {
				t.Fatalf("from block %d it takes %d bytes, want %d", i+1, got, want)
			}
			want -= r.log[i : i+1].bytes()
		}
		r.reopen()
	}
}

func TestKeptBlocksOutlastATrim(t *testing.T) {
	r := filled(t)
	wantTrimmed := func(number uint64, want bool) {
		t.Helper()
		if b, err := r.Read(number); errors.Is(err, journal.ErrTrimmed) != want || !want && !bytes.Equal(b, r.log[number-1]) {
			t.Errorf("block %d: %v", number, err)
		}
	}
	r.trim(10, block.Range{From: 2, Through: 2})
	r.append(20, 8)
	wantTrimmed(2, false)
	wantTrimmed(6, true)
	r.trim(9)
	wantTrimmed(2, false)
	r.trim(10)
	wantTrimmed(2, true)
	if r.reopen(); r.found.Base != (block.Base{First: 10, Anchor: 31}) || !slices.Equal(r.found.History.Runs, r.log.history().Runs) {
		t.Errorf("found %+v", r.found)
	}
}

func TestSpaceIsReusedAndGivenBack(t *testing.T) {
	const segmentBytes = 256 << 10
	r := newRig(t, journal.Options{SegmentBytes: segmentBytes})
	r.append(1, 8)
	if r.tidy(); r.fake.Used() > 68<<10 {
		t.Errorf("an idle journal takes %d bytes", r.fake.Used())
	}
	r.append(3000, 1000)
	r.trim(r.log.end())
	if r.tidy(); r.fake.Used() > 3*segmentBytes+4<<10 {
		t.Errorf("an emptied journal takes %d bytes", r.fake.Used())
	}
	files := r.segmentFiles()
	for range 30 {
		r.append(100, 1000)
		r.trim(r.log.end())
		r.tidy()
	}
	if got := r.segmentFiles(); !slices.Equal(got, files) {
		t.Errorf("the files were %v, and are %v", files, got)
	}
	r.reopen()
	r.wantBad(r.log.end())
}

func TestReserveCanBeSpentOnAFullDisk(t *testing.T) {
	const reserve = 200 << 10
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, journal.Options{SegmentBytes: 4 << 10 << random.IntN(8), ReserveBytes: reserve})
		r.append(random.IntN(1000), 500)
		r.tidy()
		r.fake.Limit(r.fake.Used())
		r.reopen()
		for spent := 0; ; {
			size := random.IntN(int(min(r.options.SegmentBytes/4, reserve)) - 48)
			if spent += size + 48; spent > reserve {
				break
			}
			if random.IntN(20) == 0 {
				r.epoch++
				r.store(journal.Write{Promise: r.epoch})
			}
			r.append(1, size)
			if err := r.Tidy(); err != nil && r.Untidy() {
				t.Fatalf("Tidy would spin on %v", err)
			}
		}
		r.trim(r.log.end())
		r.reopen()
		r.wantBad(r.log.end())
	}
}

func TestSetAsideKeepsTheTailAndItsHoles(t *testing.T) {
	for bad := uint64(4); bad <= 11; bad++ {
		r := filled(t)
		name, offset := r.find(bad)
		r.fake.FlipBit(name, 8*offset)
		into := disktest.New()
		must(t, r.SetAside(1, into))
		must(t, r.SetAside(3, into))

		into = into.AfterPowerLoss(rand.New(rand.NewPCG(bad, 0)))
		into.FailAfter(0)
		aside, found, err := journal.Inspect(into)
		must(t, err)
		if got := badBlocks(t, aside, r.log, 4); found.Base.First != 4 || found.Committed != 10 || !slices.Equal(got, []uint64{bad}) {
			t.Errorf("blocks %v are bad, want %d; found %+v", got, bad, found)
		}
	}
}

func TestReadersRaceWithReuseOnARealDisk(t *testing.T) {
	r := newRealRig(t, t.TempDir(), journal.Options{SegmentBytes: 16 << 10, ReserveBytes: 8 << 10})
	r.append(1, 8)
	descriptors, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	var (
		log     atomic.Pointer[chain]
		workers sync.WaitGroup
	)
	log.Store(new(r.log))
	work := func(step func(chain) error) {
		workers.Go(func() {
			for now := log.Load(); now != nil; now = log.Load() {
				if err := step(*now); err != nil {
					t.Error(err)
					return
				}
				runtime.Gosched()
			}
		})
	}
	work(func(chain) error { return r.Tidy() })
	for range 2 {
		work(func(now chain) error {
			number := now.end() - rand.Uint64N(min(now.end(), 80))
			b, err := r.Read(number)
			if errors.Is(err, journal.ErrTrimmed) {
				return nil
			} else if err == nil && !bytes.Equal(b, now[number-1]) {
				return errors.New("a reader got other bytes")
			}
			return err
		})
	}
	for i := range 40 {
		r.append(10, 700+i*25)
		log.Store(new(r.log))
		r.trim(max(r.log.end(), 30) - 29)
	}
	log.Store(nil)
	workers.Wait()

	r.append(100, 4000)
	r.wantBad(r.log.end() - 100)
	now, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	if len(now) > len(descriptors) {
		t.Errorf("%d files are open, and %d were", len(now), len(descriptors))
	}
}

func TestBatchOfMorePartsThanOneSystemCallTakes(t *testing.T) {
	r := newRealRig(t, t.TempDir(), journal.Options{ReserveBytes: 4 << 20})
	r.append(1500, 1100)
	r.reopen()
	r.wantBad(1)
}
