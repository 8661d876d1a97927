package block

// Base says where a log starts. Nothing below block First is needed, as block
// Anchor has recorded, so a log is of use only if it holds both.
type Base struct {
	First, Anchor uint64
}

// Untrimmed is the Base of a log that starts at its first block.
var Untrimmed = Base{First: 1}

// Range is a run of blocks with both its ends. The zero Range is empty.
type Range struct {
	From, Through uint64
}

// Has reports whether a block is in the range.
func (r Range) Has(number uint64) bool { return number != 0 && r.From <= number && number <= r.Through }
