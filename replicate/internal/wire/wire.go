// Package wire puts protocol messages on a stream.
//
//	0      1        2     6       14         22       30      38
//	| kind | afresh | CRC | epoch | position | commit | round |
//
//	38    46      54       62             70    78     82       86
//	| bad | first | anchor | anchor epoch | end | runs | blocks |
//
// The header is followed by so many runs of the history, each an epoch and its
// first block, and then by so many blocks. Integers are little-endian.
package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

const (
	headerBytes     = 86
	runBytes        = 16
	maxRuns         = 1 << 20
	maxMessageBytes = 16 << 20
)

var le = binary.LittleEndian

// numbers lists the header's 64-bit fields in order.
func numbers(m *protocol.Message) [9]*uint64 {
	return [...]*uint64{&m.Epoch, &m.Position, &m.Commit, &m.Round, &m.Bad, &m.Log.Base.First, &m.Log.Base.Anchor, &m.Log.AnchorEpoch, &m.Log.End}
}

// Size is how many bytes Write puts out.
func Size(m protocol.Message) int {
	size := headerBytes + runBytes*len(m.Log.Runs)
	for _, b := range m.Blocks {
		size += len(b)
	}
	return size
}

// Write leaves flushing to its caller.
func Write(w *bufio.Writer, m protocol.Message) error {
	head := append(w.AvailableBuffer(), byte(m.Kind), 0)
	if m.Afresh {
		head[1] = 1
	}
	head = le.AppendUint32(head, m.CRC)
	for _, field := range numbers(&m) {
		head = le.AppendUint64(head, *field)
	}
	head = le.AppendUint32(head, uint32(len(m.Log.Runs)))
	head = le.AppendUint32(head, uint32(len(m.Blocks)))
	for _, run := range m.Log.Runs {
		head = le.AppendUint64(le.AppendUint64(head, run.Epoch), run.First)
	}
	_, err := w.Write(head)
	for _, b := range m.Blocks {
		_, err = w.Write(b) // a bufio.Writer's first error sticks
	}
	return err
}

// Read returns the next message, with its history and its blocks checked.
func Read(r *bufio.Reader) (protocol.Message, error) {
	head, err := next(r, headerBytes)
	if err != nil {
		return protocol.Message{}, err
	}
	m := protocol.Message{Kind: protocol.Kind(head[0]), Afresh: head[1] != 0, CRC: le.Uint32(head[2:])}
	for i, field := range numbers(&m) {
		*field = le.Uint64(head[6+8*i:])
	}
	runs, blocks := le.Uint32(head[78:]), le.Uint32(head[82:])
	if m.Kind < protocol.Claim || m.Kind > protocol.Answer || runs > maxRuns || blocks > protocol.MaxBatchBlocks {
		return m, fmt.Errorf("malformed message of kind %d with %d runs and %d blocks", m.Kind, runs, blocks)
	}

	for range runs {
		run, err := next(r, runBytes)
		if err != nil {
			return m, err
		}
		m.Log.Runs = append(m.Log.Runs, block.Run{Epoch: le.Uint64(run), First: le.Uint64(run[8:])})
	}
	if !m.Log.Valid() {
		return m, errors.New("malformed history")
	}

	room := maxMessageBytes
	for range blocks {
		b, err := readBlock(r)
		if err != nil {
			return m, err
		}
		if room -= len(b); room < 0 {
			return m, fmt.Errorf("message of more than %d bytes", maxMessageBytes)
		}
		m.Blocks = append(m.Blocks, b)
	}
	return m, nil
}

// next returns bytes that are valid until the next read.
func next(r *bufio.Reader, count int) ([]byte, error) {
	data, err := r.Peek(count)
	if err == nil {
		_, err = r.Discard(count)
	}
	return data, err
}

func readBlock(r *bufio.Reader) (block.Block, error) {
	header, err := r.Peek(block.HeaderBytes)
	if err != nil {
		return nil, err
	}
	size, err := block.Size(header)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	return block.Parse(data)
}
