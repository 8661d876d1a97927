// Package backup writes and reads backup files. A backup is a volume with no
// garbage: a snapshot of the store, and then blocks that hold its messages.
// Mirrored queues are in it as if they were on home. Each master sends its volume
// in this same format, and the active merges those into its own.
//
//	file    magic "WARRENBK" (8) | version (4) | header | snapshot... | block... | trailer
//	record  kind (1) | size (4) | payload (size, at most 1 MiB) | checksum (4)
//
//	kind  record    payload
//	'H'   header    JSON: when and where it was taken, the snapshot's size, what was left out
//	'S'   snapshot  the next piece of [store.Store.Snapshot]
//	'B'   block     the store's chunk and move entries, or nothing, to show that the writer lives
//	'T'   trailer   JSON: how many blocks and messages there are, and how many messages are missing
//	'X'   abort     in place of the trailer: why the writer gave up, as text
//
// Numbers are little-endian. A checksum is the CRC-32C of all the file up to
// there, less the earlier checksums. So no record can be changed, dropped or
// moved, and the trailer's checksum vouches for the whole file.
//
// Blocks are numbered from 1, and a move names its chunks by those numbers. The
// chunks of a body come just before its move, in order. A message that was being
// copied forward may have two moves, of which the last holds. A message that the
// snapshot lists and no move supplies could not be read: it is missing.
//
// [Write] makes a file. A [Reader] checks one or loads it into a volume, and [Index] opens one for an export.
package backup
