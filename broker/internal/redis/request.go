package redis

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// requestLimit bounds one command: its words, and their bytes in all.
type requestLimit struct {
	words, bytes int
	when         string
}

var (
	limitBeforeAuth = requestLimit{words: 16, bytes: 4 << 10, when: " before AUTH"}
	// limitAfterAuth keeps all that a command writes within one block.
	limitAfterAuth = requestLimit{words: 4097, bytes: 256 << 10}
)

const (
	// readBufferBytes is also the longest inline command.
	readBufferBytes = 4 << 10
	// keptBufferBytes is the most of a request's or a reply's memory that is kept for the next.
	keptBufferBytes = 16 << 10
)

// protocolError ends a connection, since the next request cannot be found.
type protocolError string

func (e protocolError) Error() string { return "ERR Protocol error: " + string(e) }

// requestReader checks each size before it takes memory for it.
type requestReader struct {
	in    *bufio.Reader
	words [][]byte
	text  []byte
}

// next returns the words of a command, which are valid until the next call. There may be none.
func (r *requestReader) next(limit requestLimit) ([][]byte, error) {
	if cap(r.text) > keptBufferBytes {
		r.words, r.text = nil, nil
	}
	r.words, r.text = r.words[:0], r.text[:0]
	line, err := r.line()
	if err != nil {
		return nil, err
	}
	if len(line) == 0 || line[0] != '*' {
		if bytes.ContainsAny(line, `"'`) {
			return nil, protocolError("an inline command cannot have quotes; use a Redis client")
		}
		return bytes.Fields(bytes.Clone(line)), nil
	}
	count, err := strconv.Atoi(string(line[1:]))
	if err != nil {
		return nil, protocolError("invalid multibulk length")
	} else if count > limit.words {
		return nil, protocolError(fmt.Sprintf("a command may have %d arguments%s", limit.words-1, limit.when))
	}
	for range count {
		if err := r.word(limit); err != nil {
			return nil, err
		}
	}
	return r.words, nil
}

func (r *requestReader) word(limit requestLimit) error {
	line, err := r.line()
	if err != nil {
		return err
	} else if len(line) == 0 || line[0] != '$' {
		return protocolError("expected '$'")
	}
	start := len(r.text)
	size, err := strconv.Atoi(string(line[1:]))
	if err != nil || size < 0 {
		return protocolError("invalid bulk length")
	} else if size > limit.bytes-start {
		return protocolError(fmt.Sprintf("a command may have %d bytes%s", limit.bytes, limit.when))
	}
	end := start + size
	r.text = slices.Grow(r.text, size+len(lineEnd))[:end+len(lineEnd)]
	if _, err := io.ReadFull(r.in, r.text[start:]); err != nil {
		return err
	} else if string(r.text[end:]) != lineEnd {
		return protocolError("an argument is longer than its stated length")
	}
	r.words, r.text = append(r.words, r.text[start:end:end]), r.text[:end]
	return nil
}

func (r *requestReader) line() ([]byte, error) {
	line, err := r.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, protocolError(fmt.Sprintf("a line may have %d bytes", readBufferBytes))
	}
	return bytes.TrimRight(line, lineEnd), err
}
