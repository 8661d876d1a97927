package ledger

import (
	"encoding/binary"
	"hash/crc32"
)

// A body is laid out as
//
//	| run (8) | number (8) | attempt (8) | filler | CRC-32 of all before it (4) |
const (
	stampBytes    = 24
	checksumBytes = 4
	minBodyBytes  = stampBytes + checksumBytes
)

// stamp says which publish a body came from. Numbers and attempts start at 1.
type stamp struct {
	run uint64
	// number is the message's place in the stream. A resend keeps it.
	number uint64
	// attempt is different for every publish of a run, resends included.
	attempt uint64
}

func (s stamp) write(body []byte) {
	end := len(body) - checksumBytes
	binary.BigEndian.PutUint64(body, s.run)
	binary.BigEndian.PutUint64(body[8:], s.number)
	binary.BigEndian.PutUint64(body[16:], s.attempt)
	// The filler varies, so that a body pieced together from two does not pass.
	for i := stampBytes; i < end; i++ {
		body[i] = byte(s.attempt>>(i%4*8)) + byte(i)
	}
	binary.BigEndian.PutUint32(body[end:], crc32.ChecksumIEEE(body[:end]))
}

func readStamp(body []byte) (s stamp, intact bool) {
	end := len(body) - checksumBytes
	if end < stampBytes || binary.BigEndian.Uint32(body[end:]) != crc32.ChecksumIEEE(body[:end]) {
		return stamp{}, false
	}
	return stamp{
		run:     binary.BigEndian.Uint64(body),
		number:  binary.BigEndian.Uint64(body[8:]),
		attempt: binary.BigEndian.Uint64(body[16:]),
	}, true
}
