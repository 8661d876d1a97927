// Package wire puts protocol messages on a stream.
//
//	0      1       9          17       25      33    41     45       49
//	| kind | epoch | position | commit | round | end | runs | blocks |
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
	headerBytes     = 49
	runBytes        = 16
	maxRuns         = 1 << 20
	maxMessageBytes = 16 << 20
)

var le = binary.LittleEndian

// Write leaves flushing to its caller.
func Write(w *bufio.Writer, m protocol.Message) error {
	head := append(w.AvailableBuffer(), byte(m.Kind))
	for _, field := range [...]uint64{m.Epoch, m.Position, m.Commit, m.Round, m.History.End} {
		head = le.AppendUint64(head, field)
	}
	head = le.AppendUint32(head, uint32(len(m.History.Runs)))
	head = le.AppendUint32(head, uint32(len(m.Blocks)))
	for _, run := range m.History.Runs {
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
	m := protocol.Message{
		Kind:     protocol.Kind(head[0]),
		Epoch:    le.Uint64(head[1:]),
		Position: le.Uint64(head[9:]),
		Commit:   le.Uint64(head[17:]),
		Round:    le.Uint64(head[25:]),
		History:  block.History{End: le.Uint64(head[33:])},
	}
	runs, blocks := le.Uint32(head[41:]), le.Uint32(head[45:])
	if m.Kind < protocol.Claim || m.Kind > protocol.Refuse || runs > maxRuns || blocks > protocol.MaxBatchBlocks {
		return m, fmt.Errorf("malformed message of kind %d with %d runs and %d blocks", m.Kind, runs, blocks)
	}

	for range runs {
		run, err := next(r, runBytes)
		if err != nil {
			return m, err
		}
		m.History.Runs = append(m.History.Runs, block.Run{Epoch: le.Uint64(run), First: le.Uint64(run[8:])})
	}
	if !m.History.Valid() {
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
