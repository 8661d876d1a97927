// Package store is the state that a volume's committed blocks add up to:
// definitions, and for each queue an index of where its messages lie. It is
// the same function of the same blocks on every node, and reads no clock.
//
// A block's payload is a run of entries:
//
//	kind (1) | size (4, little-endian) | fields (size)
//
// A number is a uvarint, and a string is a number and that many bytes. The
// Append functions give each kind's fields. Entries that are appended to a
// volume in one call share a block, and so take effect together or not at all.
// So do those of a group, which may span blocks: see [AppendBegin].
//
// Replay starts at the first block, at a [Trim], or at a checkpoint, which also
// holds the pages of the index that are not in use: see [Store.Save].
//
// Start at [Store.Apply], in apply.go. Then:
//
//	entry.go                    the kinds of entry, and how their fields are encoded
//	definitions.go, catalog.go  exchanges, queues and bindings; vhosts, users and policies
//	message.go, placement.go    messages, and the entries that put them in queues
//	index.go, lane.go, page.go  a queue's index: a lane for each priority, made of pages
//	pager.go, checkpoint*.go    keeping the index on disk, and starting from there
//	snapshot.go, loss.go        starting from a trim; going on past lost blocks
//	reader.go, visitor.go       reading messages back
package store
