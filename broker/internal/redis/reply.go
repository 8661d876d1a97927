package redis

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	lineEnd = "\r\n"
	// maxReplyBytes limits what one command returns.
	maxReplyBytes = 1 << 20
)

// refusal is an error reply, which starts with its code. A command that is refused has changed nothing.
type refusal string

func (r refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

const (
	errSyntax     refusal = "ERR syntax error"
	errNotInteger refusal = "ERR value is not an integer or out of range"
)

var errLongReply = refusef("ERR the reply would be longer than %d bytes; ask for fewer keys at a time, or use SCAN", maxReplyBytes)

// replies are those that have yet to be sent.
type replies struct {
	buf   []byte
	resp3 bool
}

func (r *replies) line(kind byte, text string) {
	r.buf = append(append(append(r.buf, kind), text...), lineEnd...)
}

func (r *replies) header(kind byte, n int64) {
	r.buf = append(strconv.AppendInt(append(r.buf, kind), n, 10), lineEnd...)
}

func (r *replies) status(text string) { r.line('+', text) }
func (r *replies) ok()                { r.status("OK") }
func (r *replies) integer(n int64)    { r.header(':', n) }
func (r *replies) array(length int)   { r.header('*', int64(length)) }

// oneLine keeps a client's text from passing for a reply of its own.
var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

func (r *replies) failure(err error) { r.line('-', oneLine.Replace(err.Error())) }

func (r *replies) flag(set bool) {
	if set {
		r.integer(1)
	} else {
		r.integer(0)
	}
}

func (r *replies) text(texts ...string) {
	for _, text := range texts {
		r.header('$', int64(len(text)))
		r.buf = append(append(r.buf, text...), lineEnd...)
	}
}

func (r *replies) textOrNull(text string, exists bool) {
	switch {
	case exists:
		r.text(text)
	case r.resp3:
		r.line('_', "")
	default:
		r.header('$', -1)
	}
}

func (r *replies) pairs(count int) {
	if r.resp3 {
		r.header('%', int64(count))
	} else {
		r.array(2 * count)
	}
}

func (r *replies) verbatim(text string) {
	const format = "txt:"
	r.header('=', int64(len(format)+len(text)))
	r.buf = append(r.buf, format+text+lineEnd...)
}
