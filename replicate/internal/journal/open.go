package journal

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
)

// Options may be left zero.
type Options struct {
	// SegmentBytes is the size to which segments grow: 32 MiB, unless it is less.
	SegmentBytes int64
	// ReserveBytes of frames can still be appended once the file system is full,
	// if Tidy has had its turn, and none is above a quarter of SegmentBytes.
	ReserveBytes int64
	// Salt makes a new journal's bytes repeatable. It is random if left zero.
	Salt uint32
}

// Contents is what Open found. All of it is on stable storage.
type Contents struct {
	Promised uint64
	// Base may lie beyond the end of a log that is Shortened.
	Base block.Base
	// AnchorEpoch is that of block Base.Anchor, even if the log lacks it.
	AnchorEpoch uint64
	// History starts at block 1, whatever has been trimmed.
	History block.History
	LastCRC uint32
	// Committed is the last block that the log itself shows to be committed.
	Committed uint64
	// TornBytes were cut from the end.
	TornBytes int64
	// Damaged has the bad blocks that are known without reading the whole log.
	Damaged []block.Range
	// Shortened says that the log may have lost blocks from its end that it had
	// reported stored. It is said again on each Open until a block is stored.
	Shortened bool
}

// Open opens the journal in dir, or starts one.
func Open(dir disk.Dir, owner Owner, options Options) (*Journal, Contents, error) {
	j := &Journal{dir: dir, spares: newSpares(dir, options)}
	found, err := j.recover(owner, options)
	if err != nil {
		return nil, Contents{}, errors.Join(err, j.Close())
	}
	return j, found, nil
}

// Inspect opens anybody's journal to be read, and changes nothing in dir.
func Inspect(dir disk.Dir) (*Journal, Contents, error) {
	if _, err := dir.List(); err != nil { // a wrong path is not damage
		return nil, Contents{}, err
	}
	saved, err := loadState(dir)
	if err != nil {
		return nil, Contents{}, err
	}
	j := &Journal{dir: dir, spares: newSpares(dir, Options{}), state: saved.state, failure: errReadOnly}
	tail, err := j.scanTail()
	if err != nil {
		return nil, Contents{}, err
	}
	found, err := j.contents(tail)
	return j, found, err
}

func (j *Journal) recover(owner Owner, options Options) (Contents, error) {
	files, blank, err := j.list()
	if err != nil {
		return Contents{}, err
	}
	if blank {
		return j.start(owner, options)
	}
	saved, err := loadState(j.dir)
	if err != nil {
		return Contents{}, err
	}
	if j.state = saved.state; j.owner != owner {
		return Contents{}, fmt.Errorf("%s belongs to disk %s of cluster %s, and this is disk %s of cluster %s: a data directory must be moved whole",
			j.dir.Path(""), j.owner.Disk, j.owner.Cluster, owner.Disk, owner.Cluster)
	}
	// What an earlier process left in the page cache may not be on the disk.
	if err := j.dir.Sync(); err != nil {
		return Contents{}, err
	}
	j.rewriteFirst = saved.rewriteFirst // for secureTail, which always saves
	if err := j.adoptSpares(files); err != nil {
		return Contents{}, err
	}
	tail, err := j.scanTail()
	if err != nil {
		return Contents{}, err
	}
	if err := j.secureTail(tail); err != nil {
		return Contents{}, err
	}
	return j.contents(tail)
}

// list returns the segment files.
func (j *Journal) list() (files []fileID, blank bool, err error) {
	names, err := j.dir.List()
	blank = true
	for _, name := range names {
		if id, ok := parseFileID(name); ok {
			files = append(files, id)
		}
		blank = blank && name != stateA && name != stateB && !strings.HasSuffix(name, segmentSuffix)
	}
	return files, blank, err
}

func (j *Journal) start(owner Owner, options Options) (Contents, error) {
	var random [4]byte
	_, _ = rand.Read(random[:]) // it cannot fail
	j.state = state{owner: owner, base: block.Untrimmed, nextSalt: cmp.Or(options.Salt, le.Uint32(random[:]))}
	image := j.encode()
	content := make([]byte, j.roomFor(image)*5/4)
	copy(content, image)
	if err := disk.Put(j.dir, content, stateA, stateB); err != nil {
		return Contents{}, err
	}
	return j.contents(tailScan{})
}

func (j *Journal) adoptSpares(files []fileID) error {
	listed := map[fileID]bool{}
	for _, s := range j.segments {
		listed[s.file] = true
		j.spares.noteID(s.file)
	}
	for _, id := range slices.DeleteFunc(files, func(id fileID) bool { return listed[id] }) {
		j.spares.noteID(id)
		if err := j.spares.adopt(id, -1); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) contents(tail tailScan) (Contents, error) {
	found := Contents{
		Promised: j.promised, Base: j.base, AnchorEpoch: j.anchorEpoch, History: j.history.Clone(), LastCRC: j.lastCRC,
		Committed: j.committed, TornBytes: tail.tornBytes, Shortened: j.shortened,
	}
	for _, s := range j.segments {
		if s == tail.segment {
			break
		}
		if err := j.findTruncated(s, &found); err != nil {
			return Contents{}, err
		}
	}
	for _, bad := range tail.damaged {
		found.addDamage(bad)
	}
	return found, nil
}

// findTruncated reads a sealed segment only if its file is too short.
func (j *Journal) findTruncated(s *segment, found *Contents) error {
	if size, err := fileSize(j.dir, s.file); err != nil || size >= s.used {
		return err
	}
	for number := max(s.first, j.base.First); number <= s.last; {
		got, err := j.Scan(number, maxSegmentBytes)
		if err != nil {
			return err
		}
		found.addDamage(got.Bad)
		number = got.Next
	}
	return nil
}

func (c *Contents) addDamage(bad block.Range) {
	bad.From = max(bad.From, c.Base.First)
	switch last := len(c.Damaged) - 1; {
	case bad.From > bad.Through:
	case last >= 0 && c.Damaged[last].Through+1 == bad.From:
		c.Damaged[last].Through = bad.Through
	default:
		c.Damaged = append(c.Damaged, bad)
	}
}
