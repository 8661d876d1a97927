package block

import (
	"cmp"
	"slices"
)

// History says which epoch wrote each block of a log. An epoch has one writer,
// so two logs that agree on a block's epoch agree on all blocks up to it.
type History struct {
	// Runs rise strictly in both fields. The first starts at block 1.
	Runs []Run
	// End is the number of the last block, or 0.
	End uint64
}

// Run is the first block of an epoch.
type Run struct {
	Epoch, First uint64
}

// Add records the next block.
func (h *History) Add(epoch uint64) {
	h.End++
	if epoch != h.LastEpoch() {
		h.Runs = append(h.Runs, Run{Epoch: epoch, First: h.End})
	}
}

// Cut forgets the blocks after end.
func (h *History) Cut(end uint64) {
	h.Runs, h.End = h.Runs[:h.runsThrough(end)], end
}

// LastEpoch is 0 for an empty log.
func (h History) LastEpoch() uint64 {
	if len(h.Runs) == 0 {
		return 0
	}
	return h.Runs[len(h.Runs)-1].Epoch
}

// EpochOf is 0 for a block that the log lacks.
func (h History) EpochOf(number uint64) uint64 {
	if number == 0 || number > h.End {
		return 0
	}
	return h.Runs[h.runsThrough(number)-1].Epoch
}

// Common returns the last block that both logs hold.
func (h History) Common(other History) uint64 {
	var common uint64
	for i := range min(len(h.Runs), len(other.Runs)) {
		if h.Runs[i] != other.Runs[i] {
			break
		}
		common = min(h.lastOfRun(i), other.lastOfRun(i))
	}
	return common
}

// Outranks orders logs by last epoch, then by length.
func (h History) Outranks(other History) bool {
	return cmp.Or(cmp.Compare(h.LastEpoch(), other.LastEpoch()), cmp.Compare(h.End, other.End)) > 0
}

// Clone returns a History that later changes to h leave alone.
func (h History) Clone() History {
	return History{Runs: slices.Clone(h.Runs), End: h.End}
}

// Valid reports whether a History from elsewhere keeps the type's invariants.
func (h History) Valid() bool {
	var last Run
	for _, run := range h.Runs {
		if run.Epoch <= last.Epoch || run.First <= last.First {
			return false
		}
		last = run
	}
	if len(h.Runs) == 0 {
		return h.End == 0
	}
	return h.Runs[0].First == 1 && last.First <= h.End
}

// runsThrough counts the runs that start at or before number.
func (h History) runsThrough(number uint64) int {
	count, _ := slices.BinarySearchFunc(h.Runs, number+1, func(run Run, first uint64) int {
		return cmp.Compare(run.First, first)
	})
	return count
}

func (h History) lastOfRun(i int) uint64 {
	if i+1 < len(h.Runs) {
		return h.Runs[i+1].First - 1
	}
	return h.End
}
