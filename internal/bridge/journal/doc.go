// Package journal is the bridge's write-ahead log: one writer commits opaque
// entries, and any number of readers pull them from the files.
//
// An entry is a record or a note. Records are numbered from 1 without gaps and
// are what readers see, once synced. Notes have no number and are seen only in
// recovery. A commit is atomic: after a crash it is there whole or not at all.
// Every segment but the very first begins with a checkpoint, so recovery reads
// only the last one.
//
// # Format, version 1
//
// A journal is a directory of segments named INDEX-FIRST-BASE.seg, in padded
// decimal. INDEX counts segments from 1, FIRST is the number of the segment's
// first record, and BASE is the size of all segments before it, so a listing
// alone gives the range and size of each. Integers are little-endian and
// checksums are CRC32C.
//
//	segment  header [checkpoint] commit mark { {record | note} commit mark } zeros
//	header   "PIJOURNL" version:u32 index:u64 first:u64 salt:u64 crc:u32
//	entry    kind<<28|length:u32 data crc:u32
//
//	kind          data
//	1 record      the writer's
//	2 note        the writer's
//	3 checkpoint  the writer's
//	4 commit      chain:u64
//	5 mark        salt:u64
//	6 seal        salt:u64
//
// A checksum covers the fields before it. That of an entry starts from the low
// 32 bits of salt + offset + next*0x9E3779B1, where offset is the entry's place
// in the file and next is the number of the first record at or after it (0 for
// marks and seals). The salt is random. So an entry is valid only in its place,
// and no data can pose as one.
//
// The chain starts as the salt, and each record, note and checkpoint makes it
// (chain XOR crc) * 0x100000001B3. It ties a commit to exactly the entries that
// were written before it, whatever earlier attempts left at the same offsets.
//
// # Torn tails and damage
//
// A mark is the synced watermark. It is written once the commit before it has
// been synced, and reaches the disk with the next commit or the kernel's own
// writeback, so it costs no flush. A bad entry with a valid mark anywhere after
// it is damage, and is refused. With none it is a torn tail, which recovery
// overwrites with zeros back to the last whole commit. Damage that also destroys
// every later mark, such as a file cut short, can't be told from a torn tail.
//
// Once the next segment exists, a seal replaces the last mark. A journal that
// ends with a seal has lost a segment.
package journal
