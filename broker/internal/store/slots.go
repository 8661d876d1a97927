package store

// slotDeltas describe a slot by what it has in common with the one before. Most are
// the same from slot to slot, so a page is stored as a byte for each slot, whose
// bits say which deltas have changed, and after it the change in each of those.
type slotDeltas [8]uint64

func (s slot) deltasAfter(last slot, gap Seq) slotDeltas {
	r := s.ref
	return slotDeltas{
		uint64(gap), r.Block - last.ref.Block, uint64(s.deadline - last.deadline), uint64(r.Offset) - last.end(),
		uint64(r.BodyBytes), uint64(r.Length) - uint64(r.BodyBytes), uint64(r.Reach), uint64(s.share) - uint64(r.Length),
	}
}

func (t slotDeltas) slotAfter(last slot) (s slot, gap Seq) {
	s.ref = Ref{Block: last.ref.Block + t[1], Offset: uint32(last.end() + t[3]), BodyBytes: uint32(t[4]), Length: uint32(t[4] + t[5]), Reach: uint32(t[6])}
	s.deadline, s.share = last.deadline+Deadline(t[2]), uint32(t[4]+t[5]+t[7])
	return s, Seq(t[0])
}

func (s slot) end() uint64 { return uint64(s.ref.Offset) + uint64(s.ref.Length) }

func (p *page) encodeSlots() []byte {
	const usualSlotBytes = 4
	b, lastSeq, last, lastDeltas := builder{buf: make([]byte, 0, usualSlotBytes*p.count)}, p.first, slot{}, slotDeltas{}
	for seq := p.next(0); seq < p.end(); seq = p.next(seq + 1) {
		s := p.slot(seq)
		if s.ref.Block == 0 {
			continue
		}
		t, changed := s.deltasAfter(last, seq-lastSeq), len(b.buf)
		b.buf = append(b.buf, 0)
		for i := range t {
			if t[i] != lastDeltas[i] {
				b.buf[changed] |= 1 << i
				b.difference(t[i], lastDeltas[i])
			}
		}
		lastSeq, last, lastDeltas = seq, s, t
	}
	return b.buf
}

func (p *page) decodeSlots(encoded []byte) error {
	fields, seq, s, t := scanner{rest: encoded}, p.first, slot{}, slotDeltas{}
	for fields.more() {
		changed := fields.take(1)[0]
		for i := range t {
			if changed&(1<<i) != 0 {
				t[i] = fields.difference(t[i])
			}
		}
		var gap Seq
		if s, gap = t.slotAfter(s); gap >= p.end()-seq {
			return errMalformed
		}
		seq += gap
		*p.ensureSlot(seq) = s
	}
	return fields.err
}
