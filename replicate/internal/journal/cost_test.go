package journal_test

import (
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/disk/disktest"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// syncCounter counts the syncs of a directory and its files.
type syncCounter struct {
	disk.Dir
	syncs int
}

func (d *syncCounter) Sync() error {
	d.syncs++
	return d.Dir.Sync()
}

func (d *syncCounter) Open(name string) (disk.File, error)   { return d.watch(d.Dir.Open(name)) }
func (d *syncCounter) Create(name string) (disk.File, error) { return d.watch(d.Dir.Create(name)) }

func (d *syncCounter) watch(file disk.File, err error) (disk.File, error) {
	return syncCountedFile{file, d}, err
}

type syncCountedFile struct {
	disk.File
	dir *syncCounter
}

func (f syncCountedFile) Sync() error {
	f.dir.syncs++
	return f.File.Sync()
}

func TestSmallJournalTakesFewSyncs(t *testing.T) {
	dir := &syncCounter{Dir: disktest.New()}
	r := &rig{TB: t, dir: dir}
	takeOver := func() {
		r.epoch++
		r.store(journal.Write{Promise: r.epoch})
		r.append(1, 0)
	}
	for _, step := range []struct {
		name  string
		do    func()
		syncs int
	}{
		{"starting", r.reopen, 3},
		{"the first epoch", takeOver, 7},
		{"a takeover", takeOver, 3},
		{"settling", func() { must(t, r.Settle(r.log.end())) }, 2},
		{"opening", r.reopen, 3},
		{"a rest and a block", func() { r.Rest(); r.append(1, 8) }, 1},
	} {
		dir.syncs = 0
		if step.do(); dir.syncs != step.syncs {
			t.Errorf("%s takes %d syncs, want %d", step.name, dir.syncs, step.syncs)
		}
	}
}

func TestRestGivesUpTheSparesOfALogThatHasShrunk(t *testing.T) {
	r := newRig(t, journal.Options{SegmentBytes: 1 << 20})
	r.append(40, 100_000)
	r.store(journal.Write{Restart: &journal.Origin{Base: block.Base{First: r.log.end() + 1}, History: r.log.history(), LastCRC: r.log.lastCRC()}})
	r.tidy()
	busy := r.fake.Used()
	r.Rest()
	r.tidy()
	if resting := r.fake.Used(); busy < 1<<20 || resting > 140<<10 {
		t.Errorf("the files take %d bytes, and at rest %d", busy, resting)
	}
}
