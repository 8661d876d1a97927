package backup

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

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
