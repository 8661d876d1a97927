package journal_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/disk/disktest"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// moodyDir has faults that pass. Each that is set may fail a call on the named file.
type moodyDir struct {
	disk.Dir
	read, write, sync func(name string) error
}

type moodyFile struct {
	disk.File
	dir  *moodyDir
	name string
}

func (r *rig) moody() *moodyDir {
	dir := &moodyDir{Dir: r.dir}
	r.dir = dir
	r.reopen()
	return dir
}

func (d *moodyDir) Open(name string) (disk.File, error) {
	file, err := d.Dir.Open(name)
	return moodyFile{file, d, name}, err
}

func (f moodyFile) fault(hook func(string) error) error {
	if hook == nil {
		return nil
	}
	return hook(f.name)
}

func (f moodyFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.fault(f.dir.read); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func (f moodyFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.fault(f.dir.write); err != nil {
		return 0, err
	}
	return f.File.WriteAt(p, offset)
}

func (f moodyFile) Sync() error {
	if err := f.fault(f.dir.sync); err != nil {
		return err
	}
	return f.File.Sync()
}

func failing(file string, err error) func(string) error {
	return func(name string) error {
		if name == file {
			return err
		}
		return nil
	}
}

func TestReadErrorThatPassesLeavesNoTrace(t *testing.T) {
	r := newRig(t, journal.Options{SegmentBytes: 256 << 10})
	r.append(2000, 300)
	name, _ := r.find(900)
	before, read := r.content(name), 0
	r.dir = countingDir{r.dir, &read}
	dir := r.moody()

	dir.read = failing(name, syscall.EIO)
	if _, err := r.Read(900); !errors.Is(err, journal.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	r.append(1, 8)
	dir.read, read = nil, 0
	if _, err := r.Read(900); err != nil || read > 20<<10 {
		t.Errorf("a small block takes %d bytes to read: %v", read, err)
	}
	if r.wantBad(1); !slices.Equal(r.content(name), before) {
		t.Error("the file has changed")
	}
}

func TestIndexSparesThePageThatItCannotRead(t *testing.T) {
	r := newRig(t, journal.Options{SegmentBytes: 64 << 10})
	r.append(100, 300)
	name, _ := r.find(1)
	dir := r.moody()
	dir.read = failing(name, syscall.EIO)
	r.append(100, 300)
	dir.read = nil
	r.wantBad(1)
}

func TestBadSectorInASpareIsWrittenOver(t *testing.T) {
	r := newRig(t, journal.Options{SegmentBytes: 64 << 10, ReserveBytes: 1})
	r.tidy()
	r.fake.Spoil(r.segmentFiles()[0], 8192)
	for range 100 {
		r.append(1, 300)
	}
	r.reopen()
	r.wantBad(1)
}

func TestFailedSyncOfAMendFailsTheJournal(t *testing.T) {
	r := filled(t)
	first, offset := r.find(2)
	r.fake.FlipBit(first, 8*offset)
	second, offset := r.find(6)
	r.fake.FlipBit(second, 8*offset)
	r.moody().sync = failing(first, syscall.ENOSPC)
	if err := r.Store([]journal.Write{{Mend: r.log[1]}, {Mend: r.log[5]}}); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}

func TestAMendThatDidNotReachTheDiskIsStillDamage(t *testing.T) {
	r := filled(t)
	name, offset := r.find(2)
	r.fake.FlipBit(name, 8*offset)
	damaged := r.content(name)[offset]
	r.moody().sync = func(string) error {
		r.fake.FailAfter(0) // so the sync goes ahead, and drops what is dirty
		return nil
	}
	if err := r.Store([]journal.Write{{Mend: r.log[1]}}); !errors.Is(err, disktest.ErrInjected) {
		t.Fatalf("got %v", err)
	}
	if r.content(name)[offset] != damaged {
		t.Error("the cache shows what the disk does not have")
	}
}

// A disk may ruin the sector that it is writing when the power goes, even if
// no byte of it was to change.
func TestOpenSparesTheOnlyWholeCopyOfTheState(t *testing.T) {
	for _, torn := range []string{"state.a", "state.b"} {
		r := filled(t)
		r.fake.FlipBit(torn, 0)
		dir := &moodyDir{Dir: r.fake, write: func(name string) error {
			r.fake.FlipBit(name, 1)
			return disktest.ErrInjected
		}}
		if _, _, err := journal.Open(dir, owner, r.options); !errors.Is(err, disktest.ErrInjected) {
			t.Fatalf("got %v", err)
		}
		r.dir = r.fake.AfterPowerLoss(rand.New(rand.NewPCG(1, 1)))
		if r.reopen(); r.found.Promised != 7 {
			t.Errorf("found %+v", r.found)
		}
	}
}

// fullDir fails so many syncs of the directory itself, as a full file system may.
type fullDir struct {
	disk.Dir
	failures int
}

func (d *fullDir) Sync() error {
	if d.failures > 0 {
		d.failures--
		return syscall.ENOSPC
	}
	return d.Dir.Sync()
}

func TestASegmentMadeAtTheSecondTrySurvivesAPowerCut(t *testing.T) {
	r := newRig(t, journal.Options{})
	dir := &fullDir{Dir: r.fake}
	r.dir = dir
	r.reopen()
	dir.failures = 1
	r.append(3, 100)
	for seed := range uint64(16) {
		r.dir = r.fake.AfterPowerLoss(rand.New(rand.NewPCG(seed, 1)))
		if r.reopen(); r.found.History.End != 3 {
			t.Fatalf("after a power cut the log ends at block %d, want 3", r.found.History.End)
		}
		r.wantBad(1)
	}
}
