package dedup

import (
	"slices"
	"strconv"
	"testing"
)

func keyNumber(i int) Key { return KeyOf([]byte(strconv.Itoa(i))) }

func fill(f *Finder, runs, keysEach int) {
	for number := range runs {
		var run Run
		for i := range keysEach {
			run = run.Append(Record{Key: keyNumber(number*keysEach + i)})
		}
		f.Add(uint64(number), run)
	}
}

func TestAFinderOverlooksNoKeyAndSeldomErrs(t *testing.T) {
	for _, shape := range []struct{ runs, keysEach int }{{3 * maxRuns, 1}, {200, 64}, {12, MaxRunKeys}} {
		var f Finder
		fill(&f, shape.runs, shape.keysEach)
		forgotten, keys, wrong := shape.runs/2, shape.runs*shape.keysEach, 0
		f.Forget(uint64(forgotten))
		for i := forgotten * shape.keysEach; i < keys; i++ {
			if !slices.Contains(slices.Collect(f.Candidates(keyNumber(i))), uint64(i/shape.keysEach)) {
				t.Fatalf("%+v: key %d is overlooked", shape, i)
			}
			wrong += len(slices.Collect(f.Candidates(keyNumber(keys + i))))
		}
		if f.Forget(uint64(shape.runs)); wrong > keys/500 || len(f.tables) > 0 {
			t.Errorf("%+v: %d runs were named for unknown keys, and %d tables are left", shape, wrong, len(f.tables))
		}
	}
}

func TestAKeyThatComesAgainOutlastsItsFirstTime(t *testing.T) {
	var r Recent
	again, other := keyNumber(1), keyNumber(2)
	r.Add(Single{Record{again, 10}, 1})
	r.Add(Single{Record{other, 15}, 2})
	r.Add(Single{Record{again, 30}, 3})
	r.Forget(3)
	if !r.Has(again, 29) || r.Has(again, 30) || r.Has(other, 0) {
		t.Errorf("it has %+v", r)
	}
}

// BenchmarkTenMillionKeys looks for new keys, as nearly every publish does.
func BenchmarkTenMillionKeys(b *testing.B) {
	const runs = 10_000_000 / MaxRunKeys
	var f Finder
	fill(&f, runs, MaxRunKeys)
	slots, wrong := 0, 0
	for _, t := range f.tables {
		slots += len(t.slots)
	}
	for i := -1; b.Loop(); i-- {
		for range f.Candidates(keyNumber(i)) {
			wrong++
		}
	}
	b.ReportMetric(float64(4*slots)/(runs*MaxRunKeys), "B/key")
	b.ReportMetric(1e6*float64(wrong)/float64(b.N), "wrong/million")
}
