package sweep

import "sort"

const (
	// A trim frees at least this many times what its snapshot takes.
	stepsPerSnapshot = 8
	// When room is short, a step is this much smaller.
	shortDivisor = 8
)

// space is how a volume's bytes are used.
//
// Copying starts once garbage is half of what is live. Getting past an old
// backlog frees nothing until all of it has been copied, so publishers who
// outrun the copy are slowed, and the volume stays under twice what is live, plus six
// steps and the message or block that is being copied.
type space struct {
	total, live, step int64
	// tolerated is how much garbage is not worth copying for.
	tolerated int64
}

// measure needs the host's lock.
func (s *Sweeper) measure(roomIsShort bool) space {
	live := s.Store.LiveBytes()
	m := space{total: s.Volume.Bytes(s.Volume.Base().First), live: live, step: s.StepBytes}
	if roomIsShort {
		m.step /= shortDivisor
	}
	m.step = max(m.step, stepsPerSnapshot*s.snapshotBytes)
	m.tolerated = live/2 + 2*m.step
	if roomIsShort { // but a pass must not leave as much in snapshots as it frees
		m.tolerated = max(live/16, 2*s.snapshotBytes*(live/m.step)) + m.step
	}
	return m
}

func (m space) garbage() int64     { return m.total - m.live }
func (m space) worthCopying() bool { return m.garbage() > m.tolerated }

// pace is how many bytes must be copied for each that is published, or zero for no limit.
func (m space) pace() int64 {
	switch excess := m.garbage() - 4*m.step; {
	case excess > m.live*3/4:
		return 8
	case excess > m.live/2:
		return 2
	}
	return 0
}

// bytesBetween asks for the nearer end last, so that a block which is added meanwhile cannot make it fall short.
func (s *Sweeper) bytesBetween(from, to uint64) int64 {
	after := s.Volume.Bytes(to)
	return s.Volume.Bytes(from) - after
}

// blockAfter returns the first block that lies so many bytes after another, or the end of the store.
func (s *Sweeper) blockAfter(from uint64, bytes int64) uint64 {
	s.Host.Lock()
	end := s.Store.Applied + 1
	s.Host.Unlock()
	return from + uint64(sort.Search(int(end-from), func(n int) bool {
		return s.bytesBetween(from, from+uint64(n)) >= bytes
	}))
}
