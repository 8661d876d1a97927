package store

import "slices"

// CatchUpEntries yields the entries that make a copy of a queue the same as x, given
// that the copy has had an enqueue for each of x's messages, and perhaps for others.
func (x *Index) CatchUpEntries(yield func(entry []byte) bool) {
	const maxPerEntry = 16 << 10
	var entries [][]byte
	for l := range x.AllLanes {
		var gone []Span
		from := l.end.Origin()
		for _, kept := range append(l.spans(), Span{l.end, l.end}) {
			if from < kept.From {
				gone = append(gone, Span{from, kept.From})
			}
			from = kept.To
		}
		for spans := range slices.Chunk(gone, maxPerEntry) {
			entries = append(entries, AppendRemove(nil, x.queue, spans))
		}
		b := l.begin(nil)
		b.number(0)
		entries = append(entries, b.end(0))
		for items := range slices.Chunk(l.returned(), maxPerEntry) {
			entries = append(entries, AppendReturns(nil, x.queue, items))
		}
	}
	slices.Values(slices.AppendSeq(entries, x.streamEntries))(yield)
}
