package journal

import (
	"fmt"
	"hash/crc32"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/replicate/internal/block"
)

const (
	segmentSuffix = ".segment"
	segmentMagic  = "WARRENSG"
	headerBytes   = 28
	mileBytes     = 1 << 20
)

// fileID numbers segment files as they are made.
type fileID uint64

func (id fileID) name() string { return fmt.Sprintf("%08d%s", id, segmentSuffix) }

func parseFileID(name string) (fileID, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, segmentSuffix), 10, 63)
	return fileID(number), err == nil && number > 0 && fileID(number).name() == name
}

// segment is one use of a file, for a run of blocks.
type segment struct {
	file fileID
	salt uint32
	// size is the file's, and used is where the last frame ends.
	size, used int64
	// last is first-1 while there is no block.
	first, last          uint64
	previousCRC, lastCRC uint32
	milestones           []uint32

	// before is the bytes of the frames in earlier segments.
	before int64
	// marks is nil until it is needed. Readers share it, so it is only ever
	// appended to or replaced.
	marks []mark
}

func (s *segment) header() []byte {
	header := le.AppendUint32([]byte(segmentMagic), formatVersion)
	header = le.AppendUint32(header, s.salt)
	header = le.AppendUint64(header, s.first)
	return le.AppendUint32(header, crc32.Checksum(header, block.Castagnoli))
}

func (s *segment) empty() bool { return s.last < s.first }

// clear leaves the segment without blocks.
func (s *segment) clear() {
	s.last, s.lastCRC, s.used = s.first-1, s.previousCRC, headerBytes
	s.milestones, s.marks = nil, []mark{{offset: headerBytes}}
}

// add takes note of the frame that is now the last.
func (s *segment) add(f frame) {
	here := s.markOf(f)
	if s.marks[len(s.marks)-1].tooFarFrom(f) {
		s.marks = append(s.marks, here)
	}
	for int64(len(s.milestones)) < f.from/mileBytes {
		s.milestones = append(s.milestones, here.ordinal)
	}
	s.last, s.lastCRC, s.used = f.Number(), f.CRC(), f.to
}

// cut forgets the blocks after last.
func (s *segment) cut(last uint64, lastCRC uint32, used int64) {
	s.last, s.lastCRC, s.used = last, lastCRC, used
	count := uint32(last + 1 - s.first)
	s.milestones = slices.DeleteFunc(s.milestones, func(ordinal uint32) bool { return ordinal >= count })
	if s.marks != nil {
		s.marks = slices.Clone(s.marks[:s.markFor(max(last, s.first))+1])
	}
}

// bytesBefore estimates where a block starts, from the milestones on each side.
func (s *segment) bytesBefore(number uint64) int64 {
	if number <= s.first {
		return 0
	}
	ordinal := int64(number - s.first)
	mile := sort.Search(len(s.milestones), func(i int) bool { return int64(s.milestones[i]) > ordinal })
	low, high := int64(0), int64(s.last+1-s.first)
	if mile > 0 {
		low = int64(s.milestones[mile-1])
	}
	if mile < len(s.milestones) {
		high = int64(s.milestones[mile])
	}
	from := max(int64(mile)*mileBytes, headerBytes)
	to := min(int64(mile+1)*mileBytes, s.used)
	return from - headerBytes + (to-from)*(ordinal-low)/(high-low)
}

// segments rise by block. There are gaps only below the base.
type segments []*segment

func (all segments) last() *segment { return all[len(all)-1] }

// reaching returns the index of the first segment that ends at or after a block.
func (all segments) reaching(number uint64) int {
	return sort.Search(len(all), func(i int) bool { return all[i].last >= number })
}

func (all segments) holding(number uint64) *segment {
	if i := all.reaching(number); i < len(all) && all[i].first <= number {
		return all[i]
	}
	return nil
}

// bytes is what all the frames take.
func (all segments) bytes() int64 {
	if len(all) == 0 {
		return 0
	}
	return all.last().before + all.last().used - headerBytes
}

// tally brings before up to date.
func (all segments) tally() {
	for i, s := range all {
		s.before = all[:i].bytes()
	}
}
