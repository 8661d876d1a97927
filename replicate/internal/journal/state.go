package journal

import (
	"errors"
	"hash/crc32"
	"slices"

	"github.com/warrenmq/warren/replicate/internal/block"
)

const (
	formatVersion = 2
	stateMagic    = "WARRENST"
	// A state's CRC and length come before sealedFrom, and its body starts at bodyFrom.
	checkedFrom, bodyFrom = 8, 20
)

// Owner ties a copy to one disk of one cluster.
type Owner struct {
	Cluster, Disk string
}

// state is all that a journal knows without reading a segment.
type state struct {
	serial      uint64
	owner       Owner
	promised    uint64
	base        block.Base
	anchorEpoch uint64
	// history ends at the last synced block, but may have the run that starts with the next.
	history   block.History
	lastCRC   uint32
	committed uint64
	shortened bool
	nextSalt  uint32
	// open says that the last segment takes appends.
	open bool
	// void is where frames end that were cut from the open segment, or 0.
	void     int64
	segments segments
}

func (st *state) isOpen(s *segment) bool { return st.open && s == st.segments.last() }

// behindBase reports whether the log can do without a segment.
func (st *state) behindBase(s *segment) bool {
	return s.last < st.base.First && !st.isOpen(s)
}

// fields is the order of the body, for writing and for reading.
func (st *state) fields(c *codec) {
	number(c, &st.serial)
	text(c, &st.owner.Cluster)
	text(c, &st.owner.Disk)
	number(c, &st.promised, &st.base.First, &st.base.Anchor, &st.anchorEpoch, &st.history.End)
	number(c, &st.lastCRC)
	number(c, &st.committed)
	flag(c, &st.shortened)
	number(c, &st.nextSalt)
	flag(c, &st.open)
	number(c, &st.void)
	list(c, &st.history.Runs, func(run *block.Run) { number(c, &run.Epoch, &run.First) })
	list(c, &st.segments, func(entry **segment) {
		if c.reading {
			*entry = &segment{}
		}
		s := *entry
		number(c, &s.file)
		number(c, &s.size)
		number(c, &s.salt)
		number(c, &s.first, &s.last)
		number(c, &s.used)
		number(c, &s.previousCRC, &s.lastCRC)
		list(c, &s.milestones, func(ordinal *uint32) { number(c, ordinal) })
	})
}

func (st *state) encode() []byte {
	saved := *st
	saved.segments = slices.DeleteFunc(slices.Clone(st.segments), st.behindBase)
	c := codec{data: le.AppendUint32(append(make([]byte, checkedFrom), stateMagic...), formatVersion)}
	saved.fields(&c)
	le.PutUint32(c.data, crc32.Checksum(c.data[checkedFrom:], block.Castagnoli))
	le.PutUint32(c.data[4:], uint32(len(c.data)-checkedFrom))
	return c.data
}

var errBadState = errors.New("is not a whole state")

// checkImage returns the state that starts a file, if its checksum is right.
func checkImage(content []byte) (image []byte, version uint32, err error) {
	if len(content) < bodyFrom {
		return nil, 0, errBadState
	}
	size := checkedFrom + int(le.Uint32(content[4:]))
	if size < bodyFrom || size > len(content) || le.Uint32(content) != crc32.Checksum(content[checkedFrom:size], block.Castagnoli) {
		return nil, 0, errBadState
	}
	return content[:size], le.Uint32(content[bodyFrom-4:]), nil
}

func decodeState(image []byte) (st state, err error) {
	c := codec{data: image[bodyFrom:], reading: true}
	if st.fields(&c); c.short || st.open && len(st.segments) == 0 {
		return state{}, errBadState
	}
	st.segments.tally()
	return st, nil
}
