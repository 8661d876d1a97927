// Package checkpoint keeps what the store could rebuild from its volume, but
// only slowly. It is a write-behind cache on Badger: after a crash each Shelf
// shows some whole prefix of its Puts and Clears, but after damage to the files
// keys may be absent or old, so the caller must check what it reads.
//
// Badger writes through mmap, so a full or failing disk kills its process and a
// hung one stops it. It therefore runs in a child process, which calls Serve.
//
// The directory holds:
//
//	lock     locked by the process that uses the directory
//	format   "warren checkpoint 1\n"; with anything else the directory is discarded
//	redo     a save too large for one transaction, until all of it is applied:
//	         gzip (for its checksum) of a gob stream of Parts
//	badger/  's' shelf name    -> 8 random bytes, the shelf's id, which Clear and Drop take away
//	         'k' id key        -> value; keys under an id that no shelf has are swept away
//	         'w'               -> bytes replaced or deleted since the last flattening (varint)
//
// Once it has settled, it takes at most about twice the live data plus 32 MiB.
//
// The parent's side starts at [Shelf], whose changes saving.go sends to the child that
// supervisor.go keeps running. The child's side starts at service.go.
package checkpoint
