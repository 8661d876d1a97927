// Package peer is how the brokers of different nodes address each other. The
// agent supplies the streams. Each starts with a greeting, which says what follows.
package peer

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"

	"github.com/warrenmq/warren/broker/internal/store"
)

// Purpose says what a stream carries.
type Purpose string

const (
	// Copy is a link between two copies of a mirrored queue's volume.
	Copy Purpose = "copy"
	// Attend is a node's calls to home's primary. The node counts as present while it is open.
	Attend Purpose = "attend"
	// Inquire is a call from home's primary about what a node holds.
	Inquire Purpose = "inquire"
	// Publish is AMQP publishes with confirms, each after a frame that names its queues.
	Publish Purpose = "publish"
	// Tap is an AMQP channel that uses one queue.
	Tap Purpose = "tap"
	// Backup is a queue's volume, in the format of a backup.
	Backup Purpose = "backup"
	// Compare is a call for the stamps of blocks in a node's copies of mirrored queues.
	Compare Purpose = "compare"
)

// Site is an engine that holds queues. Any change to it ends the streams that lead there.
type Site struct {
	// Host has no Life for home, and none for a mirrored queue with no master.
	store.Host
	// Volume is that of a mirrored queue, and Epoch is its or home's.
	Volume store.VolumeID `json:",omitempty"`
	Epoch  uint64         `json:",omitempty"`
	Home   bool           `json:",omitempty"`
	Spool  bool           `json:",omitempty"`
}

// Vacant reports whether there is nobody to dial.
func (s Site) Vacant() bool { return s.Node == "" || s.Volume != 0 && s.Life == 0 }

// Greeting is JSON after a 16-bit length.
type Greeting struct {
	Purpose Purpose
	From    store.Host
	Disk    string `json:",omitempty"`
	To      Site
	// A Tap is for Queue or, if that is zero, for the direct reply-to queue of that name.
	Queue       store.QueueID `json:",omitempty"`
	Vhost, Name string        `json:",omitempty"`
	// Operator is set if agentctl is behind a Tap.
	Operator bool `json:",omitempty"`
}

// Dialer opens a stream to the broker of a node, which may be the caller's own.
type Dialer func(ctx context.Context, node string) (net.Conn, error)

// Open greets the node in g.To. The stream is closed when ctx ends, which it must.
func (d Dialer) Open(ctx context.Context, g Greeting) (net.Conn, error) {
	conn, err := d(ctx, g.To.Node)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, Greet(conn, g)
}

// Greet sends a greeting.
func Greet(w io.Writer, g Greeting) error {
	text, err := json.Marshal(g)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(text))), text...))
	}
	return err
}

// ReadGreeting reads no byte beyond it.
func ReadGreeting(r io.Reader) (g Greeting, err error) {
	var length uint16
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return g, err
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return g, err
	}
	return g, json.Unmarshal(text, &g)
}

// MaxFrameBytes has room for the properties of a dead letter, and for a label.
const MaxFrameBytes = 1 << 20

// Channel is the one that a Publish or a Tap uses. It is open from the start.
const Channel = 1
