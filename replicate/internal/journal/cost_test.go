package journal_test

import (
	"bytes"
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

func TestBatchIsOneWriteAndOneSync(t *testing.T) {
	r := newRig(t, journal.Options{})
	r.append(1, 8)
	r.fake.FailAfter(2) // so a third write or sync fails the append
	r.append(20, 2000)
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

// countingDir counts the bytes that are read.
type countingDir struct {
	disk.Dir
	bytes *int
}

func (d countingDir) Open(name string) (disk.File, error) {
	file, err := d.Dir.Open(name)
	return countingFile{file, d.bytes}, err
}

type countingFile struct {
	disk.File
	bytes *int
}

func (f countingFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	*f.bytes += n
	return n, err
}

func TestLittleIsRead(t *testing.T) {
	const segmentBytes = 128 << 10
	r := newRig(t, journal.Options{SegmentBytes: segmentBytes})
	r.append(20000, 440) // more segments than keep their index in memory
	var read int
	r.dir = countingDir{r.dir, &read}
	reads := func(what string, most int64, do func()) {
		read = 0
		if do(); int64(read) > most {
			t.Errorf("%s reads %d bytes, want at most %d", what, read, most)
		}
	}
	readBlock := func(number uint64) {
		if b, err := r.Read(number); err != nil || !bytes.Equal(b, r.log[number-1]) {
			t.Fatalf("block %d: %v", number, err)
		}
	}
	reads("opening", 2*segmentBytes, r.reopen)
	reads("one block", 17<<10, func() { readBlock(10000) })
	reads("every block", r.log.bytes()*11/10, func() {
		for number := range r.log.end() {
			readBlock(number + 1)
		}
	})

	name, _ := r.find(1)
	_, lastAt := r.find(r.firstAfter(name) - 1)
	r.fake.FlipBit(name, 8*(lastAt+frameBytes+int64(len(r.log[0]))))
	r.reopen()
	readBlock(1)
	r.append(1, 8)
	r.reopen()
	reads("a block whose index was made again", 17<<10, func() { readBlock(1) })
}
