package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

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
	image, version, err := unseal(content.data)
	if err == nil && version != formatVersion {
		err = fmt.Errorf("%s has format version %d, and this release reads version %d: run the release that wrote it", dir.Path(name), version, formatVersion)
	}
	return image, err
}

// save overwrites one copy only while the other is whole.
func (j *Journal) save() error {
	j.serial++
	j.saved.end, j.saved.committed = j.history.End, j.committed
	first := stateA
	if _, err := readImage(j.dir, stateB); err != nil {
		first = stateB
	}
	return j.writeCopies(first, j.encode())
}

func (j *Journal) writeCopies(first string, image []byte) error {
	if err := j.writeCopy(first, image); err != nil {
		return err
	}
	return j.writeCopy(otherCopy(first), image)
}

// writeCopy keeps room in the file for all that the reserve can add to the state.
func (j *Journal) writeCopy(name string, image []byte) error {
	const epochsBytes, segmentEntryBytes, milestoneBytes = 256, 48, 3
	growth := epochsBytes + (j.spares.reserveSegments()+maxSpareSegments)*segmentEntryBytes + j.spares.reserveBytes/mileBytes*milestoneBytes

	file, err := openOrCreate(j.dir, name)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Size()
	if wanted := int64(len(image)) + growth; err == nil && size < wanted {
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
