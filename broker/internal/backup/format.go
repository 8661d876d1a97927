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
//	'X'   apology   in place of the trailer: why the writer gave up, as text
//
// Numbers are little-endian. A checksum is the CRC-32C of all the file up to
// there, less the earlier checksums. So no record can be changed, dropped or
// moved, and the trailer's checksum is that of the whole file.
//
// Blocks are numbered from 1, and a move names its chunks by those numbers. The
// chunks of a body come just before its move, in order. A message that was being
// copied forward may have two moves, of which the last holds. A message that the
// snapshot lists and no move supplies could not be read: it is missing.
package backup

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

const (
	magic   = "WARRENBK"
	version = 1

	headBytes       = 5
	maxPayloadBytes = replicate.MaxEntryBytes
	// pieceBytes is the size of a snapshot's pieces, and where a block counts as full.
	pieceBytes = 127 << 10
)

type kind byte

const (
	kindHeader   kind = 'H'
	kindSnapshot kind = 'S'
	kindBlock    kind = 'B'
	kindTrailer  kind = 'T'
	kindAbort    kind = 'X'
)

// Header is what a backup says of itself.
type Header struct {
	Taken             time.Time `json:"taken"`
	Node              string    `json:"node"`
	Release           string    `json:"release"`
	Block             uint64    `json:"block"`
	SnapshotBytes     int       `json:"snapshot_bytes"`
	TransientQueues   int       `json:"transient_queues"`
	TransientMessages uint64    `json:"transient_messages"`
	// Skipped are mirrored queues that had no master. The snapshot lists them as empty.
	Skipped []store.QueueID `json:"skipped,omitempty"`
}

type trailer struct {
	Blocks   uint64 `json:"blocks"`
	Messages uint64 `json:"messages"`
	Missing  uint64 `json:"missing"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// position is a place between records, with the checksum so far.
type position struct {
	offset int64
	sum    uint32
}

func (p *position) pass(covered []byte) {
	p.offset, p.sum = p.offset+int64(len(covered)), crc32.Update(p.sum, castagnoli, covered)
}

// recordWriter fails for good at its first error.
type recordWriter struct {
	out io.Writer
	position
	buf []byte
	err error
}

func newRecordWriter(out io.Writer) *recordWriter {
	return &recordWriter{out: out, buf: binary.LittleEndian.AppendUint32([]byte(magic), version)}
}

func (w *recordWriter) write(k kind, payload []byte) error {
	if w.err == nil {
		w.buf = append(binary.LittleEndian.AppendUint32(append(w.buf, byte(k)), uint32(len(payload))), payload...)
		w.pass(w.buf)
		_, w.err = w.out.Write(binary.LittleEndian.AppendUint32(w.buf, w.sum))
		w.buf, w.offset = w.buf[:0], w.offset+crc32.Size
	}
	return w.err
}

type recordReader struct {
	in io.Reader
	position
	buf []byte
}

func newRecordReader(in io.Reader) (*recordReader, error) {
	r := &recordReader{in: bufio.NewReader(in)}
	start, err := r.take(len(magic) + 4)
	switch {
	case len(start) >= len(magic) && string(start[:len(magic)]) != magic:
		return nil, errors.New("it is not a Warren backup")
	case err != nil:
		return nil, err
	}
	if found := binary.LittleEndian.Uint32(start[len(magic):]); found != version {
		return nil, fmt.Errorf("it has format version %d, and this release reads version %d: use the release that wrote it, or a later one", found, version)
	}
	r.pass(start)
	return r, nil
}

// take extends the buffer by so many bytes, and returns all of it.
func (r *recordReader) take(bytes int) ([]byte, error) {
	had := len(r.buf)
	r.buf = slices.Grow(r.buf, bytes)[:had+bytes]
	got, err := io.ReadFull(r.in, r.buf[had:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("it is cut short, after %d bytes", r.offset+int64(had+got))
	}
	return r.buf[:had+got], err
}

// read returns a payload that is good until the next call.
func (r *recordReader) read() (kind, []byte, error) {
	r.buf = r.buf[:0]
	head, err := r.take(headBytes)
	if err != nil {
		return 0, nil, err
	}
	size := binary.LittleEndian.Uint32(head[1:])
	if size > maxPayloadBytes {
		return 0, nil, fmt.Errorf("it is damaged: the record at byte %d has an impossible size", r.offset)
	}
	record, err := r.take(int(size) + crc32.Size)
	if err != nil {
		return 0, nil, err
	}
	start, covered := r.offset, record[:len(record)-crc32.Size]
	if r.pass(covered); r.sum != binary.LittleEndian.Uint32(record[len(covered):]) {
		return 0, nil, fmt.Errorf("it is damaged: the record at byte %d has a wrong checksum", start)
	}
	r.offset += crc32.Size
	if kind(record[0]) == kindAbort {
		return 0, nil, fmt.Errorf("it was not finished: %s", covered[headBytes:])
	}
	return kind(record[0]), covered[headBytes:], nil
}

func (r *recordReader) expect(want kind) ([]byte, error) {
	k, payload, err := r.read()
	if err == nil && k != want {
		err = r.malformed(fmt.Errorf("a record of kind %q stands where one of kind %q belongs", k, want))
	}
	return payload, err
}

// malformed is for what the checksums have let pass.
func (r *recordReader) malformed(err error) error {
	return fmt.Errorf("it is malformed before byte %d: %w", r.offset, err)
}
