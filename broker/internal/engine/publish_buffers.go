package engine

import (
	"bytes"

	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	// maxBufferedBytes is where a connection's channels give up their buffers.
	maxBufferedBytes = 32 << 20
	// maxUnfinishedBytes limits what they may hold even then: the properties of
	// half-sent messages, and scraps of their bodies.
	maxUnfinishedBytes = 16 << 20
	// minSpillBytes keeps a body from being stored in crumbs.
	minSpillBytes = 4 << 10
	// maxSpills keeps the list of a body's blocks short enough for its enqueue entry.
	maxSpills = 16 << 10
)

// boundBuffers follows each content frame. A channel holds up to a chunk and a
// frame, which is too much if a client leaves thousands of messages half sent.
func (ch *channel) boundBuffers() *wire.Exception {
	s := ch.session
	held := ch.incoming.heldBytes()
	s.buffered += held - ch.buffered
	if ch.buffered = held; s.buffered <= maxBufferedBytes {
		return nil
	}
	s.buffered = 0 // a fresh count leaves out the channels that have closed
	for _, other := range s.channels {
		other.freeBuffers()
		other.buffered = other.incoming.heldBytes()
		s.buffered += other.buffered
	}
	if s.buffered > maxUnfinishedBytes {
		return wire.Errorf(wire.ResourceError, "half-sent messages hold %d bytes, and the limit is %d: finish some before starting more", s.buffered, maxUnfinishedBytes)
	}
	return nil
}

func (in *incoming) heldBytes() int {
	return cap(in.body) + cap(in.properties) + len(in.headers) + len(in.cc) + len(in.bcc)
}

func minSpill(bodyBytes uint64) int { return max(minSpillBytes, int(bodyBytes/maxSpills)) }

// freeBuffers frees what a channel keeps for reuse, and moves a half-sent body to the volumes.
func (ch *channel) freeBuffers() {
	in := &ch.incoming
	if in.stage != awaitBody {
		in.body, in.properties = nil, nil
		return
	}
	if len(in.body) >= minSpill(in.bodyBytes) {
		var refusal *wire.Exception
		if in.upload == nil {
			refusal = ch.beginUpload()
		}
		if refusal != nil {
			ch.engine.mu.Lock()
			defer ch.engine.mu.Unlock()
			_ = ch.handleError(refusal, &wire.BasicPublish{}) // one that ends the connection comes again with the last frame
			return
		}
		ch.storeChunk(in.body)
		in.body = nil
	}
	in.body, in.properties = bytes.Clone(in.body), bytes.Clone(in.properties)
	in.headers, in.cc, in.bcc = bytes.Clone(in.headers), bytes.Clone(in.cc), bytes.Clone(in.bcc)
}
