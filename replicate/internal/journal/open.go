package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
)

// ErrDamaged marks the loss of bytes that had been stored.
var ErrDamaged = errors.New("is damaged")

func damaged(path, format string, args ...any) error {
	return fmt.Errorf("%s %w: %s", path, ErrDamaged, fmt.Sprintf(format, args...))
}

func unknownFormat(path string, found, known int) error {
	return fmt.Errorf("%s has format version %d, and this release reads version %d: run the release that wrote it", path, found, known)
}

// Contents is what Open found. All of it is on stable storage.
type Contents struct {
	Promised uint64
	History  block.History
	LastCRC  uint32
	// Committed is the last block that the log itself shows to be committed.
	Committed uint64
	// TornBytes were cut from the end.
	TornBytes int64
	Base      block.Base
	// Damaged has the bad blocks that are known without reading the whole log.
	Damaged []block.Range
	// Shortened says that the log is known to have lost its end.
	Shortened bool
}

// Open reads the journal in dir, or starts one. It starts a new segment
// whenever the last has reached its size.
func Open(dir disk.Dir, owner Owner, options Options) (*Journal, Contents, error) {
	j := &Journal{dir: dir, segmentBytes: cmp.Or(options.SegmentBytes, 32<<20), state: state{Owner: owner, Base: block.Untrimmed}}
	found, err := j.recover()
	if err != nil {
		return nil, Contents{}, errors.Join(err, j.Close())
	}
	j.end, j.synced, j.lastCRC = found.History.End, found.History.End, found.LastCRC
	return j, found, nil
}

func (j *Journal) recover() (found Contents, err error) {
	names, err := j.dir.List()
	if err != nil {
		return found, err
	}
	hasState := slices.Contains(names, stateName)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, segmentSuffix) })
	switch {
	case hasState:
		j.state, err = loadState(j.dir, j.state.Owner)
	case len(names) > 0:
		err = damaged(j.dir.Path(""), "%s is missing", stateName)
	}
	if err != nil {
		return found, err
	}
	// An earlier process may have died between a rename and its sync.
	if err := j.state.save(j.dir); err != nil {
		return found, err
	}
	found.Promised, found.Base = j.state.Promised, j.state.Base
	found.History, found.LastCRC = j.state.Origin.History.Clone(), j.state.Origin.LastCRC
	if first := fmt.Sprintf("%020d%s", found.History.End+1, segmentSuffix); found.History.End > 0 && !slices.Contains(names, first) {
		j.end = found.History.End // a restart was interrupted
		return found, j.roll()
	} else if found.History.End > 0 {
		names = names[slices.Index(names, first):]
	}

	if len(names) == 0 {
		if found.Promised > 0 { // the first segment is made before any promise, and stays
			return found, damaged(j.dir.Path(""), "its segments are missing")
		}
		return found, j.roll()
	}
	for i, name := range names {
		if err := j.recoverSegment(name, i == len(names)-1, &found); err != nil {
			return found, err
		}
	}
	return found, nil
}

func (j *Journal) recoverSegment(name string, isLast bool, found *Contents) error {
	s, content, err := openSegment(j.dir, name)
	if err != nil {
		return err
	}
	j.segments = append(j.segments, s)
	path := j.dir.Path(name)
	if s.first != found.History.End+1 {
		return damaged(j.dir.Path(""), "%s starts at block %d, and the segments before it end at block %d", name, s.first, found.History.End)
	}

	lastSafe := s.first - 1
	for s.size() < int64(len(content)) {
		number := found.History.End + 1
		b, safe, err := s.parseFrame(content[s.size():], s.size(), number)
		if err != nil {
			if isLast && !s.laterFrameCallsSafe(content, number) {
				break
			}
			return damaged(path, "block %d at byte %d: %v", number, s.size(), err)
		}
		if b.Previous() != found.LastCRC {
			return damaged(path, "block %d belongs to another log", number)
		}
		s.offsets = append(s.offsets, s.size()+frameBytes+int64(len(b)))
		found.History.Add(b.Epoch())
		found.LastCRC, found.Committed = b.CRC(), max(found.Committed, b.Commit())
		lastSafe = max(lastSafe, safe)
	}
	if !isLast {
		return nil
	}
	found.TornBytes = int64(len(content)) - s.size()
	return s.secureTail(content, lastSafe)
}

// secureTail cuts what is torn and syncs what is kept. It writes the frames
// past safe again, because Linux marks pages clean when their sync fails.
func (s *segment) secureTail(content []byte, safe uint64) error {
	from := s.offsets[safe+1-s.first]
	if _, err := s.file.WriteAt(content[from:s.size()], from); err != nil {
		return err
	}
	if err := s.file.Truncate(s.size()); err != nil {
		return err
	}
	return s.file.Sync()
}
