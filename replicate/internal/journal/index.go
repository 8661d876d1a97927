package journal

import (
	"errors"
	"hash/crc32"
	"slices"
	"sort"
	"syscall"

	"github.com/warrenmq/warren/replicate/internal/block"
)

const (
	// strideBytes is the most that lies between two marks, unless it is one frame.
	strideBytes = 16 << 10
	markBytes   = 8
	// maxIndexes sealed segments have their marks in memory, at up to 32 KiB each.
	maxIndexes = 64
)

// mark says where to start looking for a block and those after it.
type mark struct {
	ordinal, offset uint32
}

func (m mark) tooFarFrom(f frame) bool {
	return f.from > int64(m.offset) && f.to-int64(m.offset) > strideBytes
}

func (s *segment) markOf(f frame) mark {
	return mark{ordinal: uint32(f.Number() - s.first), offset: uint32(f.from)}
}

// markFor returns the index of the last mark at or before a block.
func (s *segment) markFor(number uint64) int {
	return sort.Search(len(s.marks), func(i int) bool { return s.first+uint64(s.marks[i].ordinal) > number }) - 1
}

// span is a run of blocks, and the bytes of a segment that hold their frames.
type span struct {
	block.Range
	start, end int64
}

// between returns the span from one mark up to another, or to the segment's end.
func (s *segment) between(from, to int) span {
	in := s.whole()
	in.From, in.start = s.first+uint64(s.marks[from].ordinal), int64(s.marks[from].offset)
	if to < len(s.marks) {
		in.Through, in.end = s.first+uint64(s.marks[to].ordinal)-1, int64(s.marks[to].offset)
	}
	return in
}

func (s *segment) whole() span {
	return span{Range: block.Range{From: s.first, Through: s.last}, start: headerBytes, end: s.used}
}

// maxIndexBytes holds because any two strides in a row pass strideBytes.
func maxIndexBytes(segmentBytes int64) int64 { return 8 + markBytes*(2*segmentBytes/strideBytes+2) }

// indexCheck starts from the inverse of a frame's seed, or a frame that was cut could pass.
func (s *segment) indexCheck(index []byte) uint32 {
	return crc32.Update(^(s.salt ^ uint32(s.used)), block.Castagnoli, index[4:])
}

func (s *segment) encodeIndex() []byte {
	index := le.AppendUint32(make([]byte, 4), uint32(len(s.marks)))
	for _, m := range s.marks {
		index = le.AppendUint32(le.AppendUint32(index, m.ordinal), m.offset)
	}
	le.PutUint32(index, s.indexCheck(index))
	return index
}

// decodeIndex returns nil for one that is bad.
func (s *segment) decodeIndex(index []byte) []mark {
	if len(index) < 8 {
		return nil
	}
	count := int(le.Uint32(index[4:]))
	size := 8 + markBytes*count
	if count == 0 || size > len(index) || le.Uint32(index) != s.indexCheck(index[:size]) {
		return nil
	}
	marks := make([]mark, count)
	for i := range marks {
		marks[i] = mark{ordinal: le.Uint32(index[8+markBytes*i:]), offset: le.Uint32(index[12+markBytes*i:])}
	}
	return marks
}

// indexes lists the sealed segments that have their marks in memory, oldest
// first, and those whose marks should be written.
type indexes struct {
	loaded, due []*segment
}

func (x *indexes) markLoaded(s *segment) {
	if x.loaded = append(x.loaded, s); len(x.loaded) > maxIndexes {
		x.loaded[0].marks = nil
		x.forget(x.loaded[0])
	}
}

func (x *indexes) markDue(s *segment) {
	if !slices.Contains(x.due, s) {
		x.due = append(x.due, s)
	}
}

func (x *indexes) forget(s *segment) {
	same := func(other *segment) bool { return other == s }
	x.loaded, x.due = slices.DeleteFunc(x.loaded, same), slices.DeleteFunc(x.due, same)
}

// view is a copy of a segment, with its marks, that can be used without the lock.
type view struct {
	segment
	of    *segment
	moves uint64
}

// loadMarks reads a sealed segment's index, or makes it again.
func (j *Journal) loadMarks(v *view) error {
	index, err := j.fetch(v.file, v.used, v.used+maxIndexBytes(v.used), fromCache)
	if err != nil {
		return err
	}
	v.marks = v.decodeIndex(index.data)
	remade := v.marks == nil
	if remade {
		content, err := j.fetch(v.file, headerBytes, v.used, fromCache)
		if err != nil {
			return err
		}
		found := v.segment
		found.clear()
		for f := range v.frames(v.whole(), content.data) {
			found.add(f)
		}
		if v.marks = found.marks; found.empty() && content.lostTo > 0 {
			return nil // the disk may only be away, so nothing has been learnt
		}
	}
	j.change(func() {
		if j.moves == v.moves && v.of.marks == nil {
			v.of.marks = v.marks
			if j.indexes.markLoaded(v.of); remade {
				j.indexes.markDue(v.of)
			}
		}
	})
	return nil
}

// writeIndexes does not sync them, since a lost index is only made again.
func (j *Journal) writeIndexes() error {
	var due []segment
	j.change(func() {
		for _, s := range j.indexes.due {
			due = append(due, *s)
		}
		j.indexes.due = nil
	})
	for _, s := range due {
		if err := j.writeIndex(&s); err != nil && !errors.Is(err, syscall.ENOSPC) {
			return err
		}
	}
	return nil
}

// writeIndex leaves a truncated file short, which is how Open knows of its damage.
// Nor does it write over a page with frames that may yet be read another time.
func (j *Journal) writeIndex(s *segment) error {
	if size, err := fileSize(j.dir, s.file); err != nil || size < s.used {
		return err
	}
	file, err := j.dir.Open(s.file.name())
	if err != nil {
		return err
	}
	defer file.Close()
	if shared, err := readAt(file, pageStart(s.used), s.used); err != nil || shared.lostTo > 0 {
		return err
	}
	return patch(file, s.encodeIndex(), s.used)
}
