package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
)

const stateA, stateB = "state.a", "state.b"

func otherCopy(name string) string {
	if name == stateA {
		return stateB
	}
	return stateA
}

// stateCopy is one of the two, as it was read.
type stateCopy struct {
	state
	image []byte
	// rewriteFirst is the copy to start with, so that the other is whole meanwhile:
	// one that is bad, or else the newer, which may be only in the page cache.
	rewriteFirst string
}

// loadState returns the newer of the copies that are whole.
func loadState(dir disk.Dir) (newest stateCopy, err error) {
	var (
		faults []string
		bad    string
	)
	for _, name := range []string{stateA, stateB} {
		found := stateCopy{rewriteFirst: name}
		if found.image, err = readImage(dir, name); err == nil {
			found.state, err = decodeState(found.image)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			bad, faults = name, append(faults, name+" is missing")
		case errors.Is(err, errBadState):
			bad, faults = name, append(faults, name+" "+err.Error())
		case err != nil:
			return newest, err
		case newest.image == nil || found.serial >= newest.serial:
			newest = found
		}
	}
	if newest.image == nil {
		return newest, fmt.Errorf("%s %w: %s", dir.Path(""), ErrDamaged, strings.Join(faults, ", and "))
	}
	newest.rewriteFirst = cmp.Or(bad, newest.rewriteFirst)
	return newest, nil
}

func readImage(dir disk.Dir, name string) ([]byte, error) {
	file, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	content, err := readAt(file, 0, size)
	if err != nil {
		return nil, err
	}
	image, version, err := checkImage(content.data)
	if err == nil && version != formatVersion {
		err = fmt.Errorf("%s has format version %d, and this release reads version %d: run the release that wrote it", dir.Path(name), version, formatVersion)
	}
	return image, err
}

// save overwrites one copy only while the other is whole. The second gets the
// higher serial, so that only the newer copy can ever be unsynced.
func (j *Journal) save() error { return j.saveWithNextRun(block.Run{}) }

// saveWithNextRun also names the epoch that the next block is expected to start.
func (j *Journal) saveWithNextRun(next block.Run) error {
	j.saved.end, j.saved.committed, j.saved.nextRun = j.history.End, j.committed, next
	first := j.rewriteFirst
	if j.rewriteFirst = ""; first == "" {
		first = stateA
		if _, err := readImage(j.dir, stateB); err != nil {
			first = stateB
		}
	}
	for _, name := range []string{first, otherCopy(first)} {
		j.serial++
		saved := j.state
		if next != (block.Run{}) {
			saved.history.Runs = append(slices.Clip(saved.history.Runs), next)
		}
		if err := j.writeCopy(name, saved.encode()); err != nil {
			return err
		}
	}
	return nil
}

// promise spares the epoch's first block a save of its own, if that comes next.
func (j *Journal) promise(epoch uint64) error {
	if j.promised = max(j.promised, epoch); j.promised <= j.history.LastEpoch() {
		return j.save()
	}
	return j.saveWithNextRun(block.Run{Epoch: j.promised, First: j.history.End + 1})
}

// roomFor is the size of a file that can take an image, and all that the reserve can add to it.
func (j *Journal) roomFor(image []byte) int64 {
	const epochsBytes, segmentEntryBytes, milestoneBytes = 256, 48, 3
	return int64(len(image)) + epochsBytes + (j.spares.reserveSegments()+maxSpareSegments)*segmentEntryBytes + j.spares.reserveBytes/mileBytes*milestoneBytes
}

func (j *Journal) writeCopy(name string, image []byte) error {
	file, err := openOrCreate(j.dir, name)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Size()
	if wanted := j.roomFor(image); err == nil && size < wanted {
		err = file.Allocate(wanted + wanted/4)
	}
	if err != nil && !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	if err := patch(file, image, 0); err != nil {
		return err
	}
	return file.Sync()
}
