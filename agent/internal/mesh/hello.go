package mesh

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"
)

// hello opens a volume link or a trunk in both directions, as JSON after a 16-bit length.
type hello struct {
	// Charter keeps apart copies that go by the records of different etcds.
	Charter string `json:"charter"`
	Disk    string `json:"disk"`
	// Since keeps out a forgotten node whose name has gone to another.
	Since uint64 `json:"since,omitempty"`
}

// meet closes the connection unless the peer goes by the same charter, and is the one that has its seat.
func (own hello) meet(p *peer, conn net.Conn) (theirs hello, met bool) {
	theirs, err := exchange(conn, own)
	if met = err == nil && theirs.Charter == own.Charter && theirs.Since == p.seat.Since; !met {
		_ = conn.Close()
	}
	return theirs, met
}

func exchange(conn net.Conn, own hello) (theirs hello, err error) {
	text, err := json.Marshal(own)
	if err != nil {
		return theirs, err
	}
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return theirs, err
	}
	if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(text))), text...)); err != nil {
		return theirs, err
	}
	var length uint16
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return theirs, err
	}
	text = make([]byte, length)
	if _, err := io.ReadFull(conn, text); err != nil {
		return theirs, err
	}
	return theirs, errors.Join(json.Unmarshal(text, &theirs), conn.SetDeadline(time.Time{}))
}
