package checkpoint

// These types pass between the two processes. They are exported only because
// net/rpc demands it.

// Setup is the first call to a child.
type Setup struct {
	Dir string
	// Crashes is how many children in a row have died young.
	Crashes int
	// Served says that an earlier child has served this parent. So any redo file
	// is of a save that the parent still holds, and reads need not wait for it.
	Served bool
}

// Entry is a key with its value, or its deletion.
type Entry struct {
	Key    string
	Value  []byte
	Absent bool
}

// value undoes gob's turning of an empty slice into nil.
func (e Entry) value() []byte {
	if e.Value == nil {
		return []byte{}
	}
	return e.Value
}

// Part is as much of a save as fits one transaction.
type Part struct {
	Shelf   string
	Index   int
	Last    bool
	Entries []Entry
	// Clear and TotalBytes are set in the first part only.
	Clear      bool
	TotalBytes int64
}

// Query asks for one key, or for the keys with a prefix from that one on.
type Query struct{ Shelf, Key, Prefix string }

// Page answers a Query.
type Page struct {
	Entries []Entry
	// Next is the key at which a scan goes on, or empty at its end.
	Next string
}
