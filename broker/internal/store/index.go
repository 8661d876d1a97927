package store

// Item is a message in a queue.
type Item struct {
	Seq      Seq
	Ref      Ref
	Deadline Deadline
	Returns  uint32 // how often consumers have given it back, in a queue that counts
}

// Index is one queue's messages, in a lane for each priority.
type Index struct {
	Receipts Receipts

	queue QueueID
	pager *pager
	lanes []Lane // up to the highest priority that has been used
	// keyLanes are like lanes, for the numbers that are keys.
	keyLanes []Lane
	keys     keys

	// changed is set if the receipts or a lane's counters differ from the checkpoint's, whose checksums are savedSums.
	changed   bool
	savedSums []uint32
}

var unusedLane Lane

// Lanes returns a number above every priority that has been used.
func (x *Index) Lanes() int { return len(x.lanes) }

// Lane returns the messages of one priority. It is valid until the next Apply.
func (x *Index) Lane(priority uint8) *Lane { return x.LaneOf(FirstSeq(priority)) }

// LaneOf is Lane for any number, a key's too.
func (x *Index) LaneOf(seq Seq) *Lane {
	lanes := *x.lanesLike(seq)
	if int(seq.Priority()) >= len(lanes) {
		return &unusedLane
	}
	return &lanes[seq.Priority()]
}

func (x *Index) lanesLike(seq Seq) *[]Lane {
	if seq.IsKey() {
		return &x.keyLanes
	}
	return &x.lanes
}

// AllLanes yields those of messages, and then those of keys.
func (x *Index) AllLanes(yield func(*Lane) bool) {
	for _, lanes := range [...][]Lane{x.lanes, x.keyLanes} {
		for i := range lanes {
			if !yield(&lanes[i]) {
				return
			}
		}
	}
}

// change returns the lane of seq, for the caller to change.
func (x *Index) change(seq Seq) *Lane {
	lanes := x.lanesLike(seq)
	for len(*lanes) <= int(seq.Priority()) {
		*lanes = append(*lanes, Lane{index: x, end: FirstSeq(uint8(len(*lanes))) | seq&keyBit})
	}
	if x.noteChange(); seq.IsKey() {
		x.pager.unreadKeys[x] = struct{}{}
	}
	return &(*lanes)[seq.Priority()]
}

func (x *Index) noteChange() {
	if !x.changed {
		x.changed = true
		x.pager.changedIndexes[x] = struct{}{}
	}
}

// Blank reports whether nothing has happened to the queue since it was declared or cleared.
func (x *Index) Blank() bool { return len(x.lanes)+len(x.keyLanes)+len(x.Receipts.streams) == 0 }
