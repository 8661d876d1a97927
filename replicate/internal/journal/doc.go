// Package journal keeps one copy of a volume in a directory:
//
//	state.a, state.b   two copies of the state, which lists the segments
//	00000001.segment   blocks; a file that the state does not list is a spare
//
// Files are allocated ahead, overwritten in place and never renamed, so a
// journal goes on working when the file system is full. Integers are
// little-endian, and every checksum is a CRC-32C.
//
// Start with [Journal.Store], which applies each kind of [Write]. [Open] recovers
// after a crash, and tail.go tells a torn write from damage.
//
// # State
//
//	0     4        8          16        20
//	| CRC | length | WARRENST | version | body ...
//
// Length counts, and CRC covers, all from the magic on. The version is that of
// the whole directory, and is believed only if the CRC is right. The body is a
// row of unsigned varints, in which a text or a list starts with its length:
//
//	serial, cluster, disk, promised, base first, base anchor, its epoch,
//	end, CRC at end, committed, shortened, next salt, open, void,
//	list of epochs:   epoch, first block
//	list of segments: file, size, salt, first block, last block, bytes used,
//	                  CRC before first, CRC of last, list of milestones
//
// Milestone i counts the segment's blocks that start before MiB i+1. One copy
// is synced before the other is touched, and the higher serial wins. The state
// is saved for a promise, a trim, a cut, a new epoch, a new segment and a pause
// in the writes, but not for a mere append: if open is 1, the last segment may
// hold more than the state says. It is the only one that Open reads. The last
// epoch may start just after the end: a promise lists its epoch so, and the
// state is then saved again only if the next block is of another. A segment
// with file 0 stands for blocks that this copy lacks, and a CRC of 0 there is
// unknown.
//
// # Segment
//
//	0          8         12     16      24    28
//	| WARRENSG | version | salt | first | CRC | frames ... | index | anything ...
//
// The header only labels the file. A frame holds one block:
//
//	0       4        12
//	| check | synced | block ...
//
// Synced is the last block that was on stable storage when the frame was
// written. Check covers it and the block's header, and starts from the salt
// XOR the frame's offset. Each use of a file has a new salt, so a frame can be
// recognised after a hole, and neither a file's old contents nor a message
// body can pass for one. A mended segment may have gaps between its frames.
//
// The index marks a frame about every 16 KiB. It is written when the segment
// is sealed, and made again from the frames if it is bad. Its CRC starts from
// the inverse of the salt XOR its offset.
//
//	0     4       8
//	| CRC | count | block - first (4), offset (4) | ...
//
// # Damage and torn tails
//
// A segment is synced before the next is started, so only an open one can be
// torn. A bad block there is damage if the state or a later frame shows that it
// was both committed and synced. Otherwise it is cut, with all that follows.
// Damage stays in place until it is mended.
//
// An append shares a sector with the frames before it. As in most logs, a power
// cut is trusted to leave each byte of that sector either old or new.
//
// Frames that are cut must not come back, so they are overwritten with zeros.
// Until that is done, void in the state is where they end.
package journal
