package engine

import "github.com/warrenmq/warren/broker/internal/wire"

const (
	// chunkBytes is the most of a body that a channel holds in memory. Eight
	// chunks fill a block.
	chunkBytes = 127 << 10
)

type stage uint8

const (
	awaitMethod stage = iota
	awaitHeader
	awaitBody
)

// incoming gathers a publish from its frames. It takes no lock, and reuses its buffers.
type incoming struct {
	stage                     stage
	exchange, key, properties []byte
	envelope
	mandatory               bool
	bodyBytes, missingBytes uint64
	body                    []byte  // what has come and has not been stored
	upload                  *upload // set if the body is over chunkBytes
}

func (in *incoming) begin(m *wire.BasicPublish) {
	in.stage, in.mandatory = awaitHeader, m.Mandatory
	in.exchange = append(in.exchange[:0], m.Exchange...)
	in.key = append(in.key[:0], m.RoutingKey...)
}

func (in *incoming) unexpected() *wire.Exception {
	return wire.Errorf(wire.UnexpectedFrame, "%s", [...]string{
		awaitMethod: "expected method frame, got non method frame instead",
		awaitHeader: "expected content header for class 60, got non content header frame instead",
		awaitBody:   "expected content body, got non content body frame instead",
	}[in.stage])
}

func (ch *channel) content(frame wire.Frame) *wire.Exception {
	switch in := &ch.incoming; {
	case in.stage == awaitHeader && frame.Type == wire.FrameHeader:
		return ch.contentHeader(frame.Payload)
	case in.stage == awaitBody && frame.Type == wire.FrameBody:
		return ch.contentBody(frame.Payload)
	case in.stage == awaitMethod && frame.Type == wire.FrameBody && ch.session.guest != nil:
		return ch.session.guest.readLabel(frame.Payload)
	default:
		return in.unexpected()
	}
}

func (ch *channel) contentHeader(payload []byte) *wire.Exception {
	header, err := wire.DecodeContentHeader(payload)
	if err != nil {
		return err
	}
	in := &ch.incoming
	in.stage, in.bodyBytes, in.missingBytes = awaitBody, header.BodySize, header.BodySize
	in.properties = append(in.properties[:0], header.Properties...)
	if ch.session.guest != nil {
		err = ch.readCheckedProperties(ch.session.guest.label.BCC)
	} else {
		err = ch.checkContent()
	}
	if err != nil {
		return err
	}
	switch {
	case in.bodyBytes == 0:
		return ch.contentBody(nil)
	case in.bodyBytes > chunkBytes:
		return ch.beginUpload()
	}
	return nil
}

func (ch *channel) checkContent() *wire.Exception {
	if size, limit := ch.incoming.bodyBytes, ch.engine.limits.MessageBytes; size > limit {
		return wire.Errorf(wire.PreconditionFailed, "message size %d is larger than configured max size %d", size, limit)
	}
	if ch.injection != nil {
		return ch.checkInjected()
	}
	if err := ch.authorizePublish(); err != nil {
		return err
	}
	if err := ch.readProperties(); err != nil {
		return ch.firstFault(err)
	}
	return nil
}

// firstFault follows RabbitMQ, which looks for the exchange before it looks at the properties.
func (ch *channel) firstFault(inProperties *wire.Exception) *wire.Exception {
	ch.engine.mu.Lock()
	defer ch.engine.mu.Unlock()
	if _, err := ch.exchange(); err != nil && !inProperties.Code.ClosesConnection() {
		return err
	}
	return inProperties
}

func (ch *channel) contentBody(piece []byte) *wire.Exception {
	in := &ch.incoming
	if uint64(len(piece)) > in.missingBytes {
		return wire.Errorf(wire.FrameError, "the body is longer than the %d bytes that its header gave", in.bodyBytes)
	}
	in.missingBytes -= uint64(len(piece))
	for len(in.body)+len(piece) > chunkBytes {
		fits := chunkBytes - len(in.body)
		in.body, piece = append(in.body, piece[:fits]...), piece[fits:]
		ch.storeChunk(in.body)
		in.body = in.body[:0]
	}
	if in.missingBytes > 0 || len(in.body) > 0 {
		in.body = append(in.body, piece...)
		piece = in.body
	}
	if in.missingBytes > 0 {
		return nil
	}
	if in.upload != nil {
		ch.storeChunk(piece)
		piece = nil
	}
	err := ch.publish(piece)
	in.stage, in.body, in.upload, in.envelope = awaitMethod, in.body[:0], nil, envelope{}
	return err
}
