package engine

import (
	"time"

	"github.com/warrenmq/warren/broker/internal/settings"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// maxCopies limits the routing keys in CC, and those in BCC.
const maxCopies = 1024

// envelope is what the broker acts on among a message's properties.
type envelope struct {
	headers, cc, bcc []byte // see address
	priority         uint8
	ttl              time.Duration
}

// readProperties checks the incoming message's properties, and changes them to
// what consumers are to get. As a rule that is the very same bytes.
func (ch *channel) readProperties() *wire.Exception {
	in := &ch.incoming
	p, err := wire.DecodeProperties(in.properties)
	if err != nil {
		return err
	}
	if user := ch.session.client.User; p.UserID != nil && string(p.UserID) != user && !ch.session.mayImpersonate() {
		return wire.Errorf(wire.PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", p.UserID, user)
	}
	in.envelope = envelope{headers: p.Headers, priority: p.Priority}
	if in.ttl, err = settings.Expiration(p.Expiration); err != nil {
		return err
	}
	if len(p.Headers) > 0 {
		if err := ch.readCopies(); err != nil {
			return err
		}
	}

	wantsReply := string(p.ReplyTo) == replyPseudoQueue
	if !wantsReply && in.bcc == nil {
		return nil
	}
	if wantsReply {
		if ch.replies.queue == "" {
			return wire.Errorf(wire.PreconditionFailed, "fast reply consumer does not exist")
		}
		p.ReplyTo = []byte(ch.replies.queue)
	}
	if in.bcc != nil {
		p.Headers = wire.Without(p.Headers, "BCC")
	}
	in.properties, in.headers = encodeProperties(&p), p.Headers
	return nil
}

func (ch *channel) readCopies() (err *wire.Exception) {
	in := &ch.incoming
	if in.cc, err = copies(in.headers, "CC"); err != nil {
		return err
	}
	if in.bcc, err = copies(in.headers, "BCC"); err != nil {
		return err
	}
	return ch.authorizeCopies()
}

// copies returns the elements of CC or BCC, or nil if there is no such header.
func copies(headers []byte, name string) ([]byte, *wire.Exception) {
	header, found := wire.Lookup(headers, name)
	if !found {
		return nil, nil
	}
	array, ok := header.Array()
	if !ok {
		return nil, wire.Errorf(wire.PreconditionFailed, "invalid message: {unacceptable_type_in_header,%q,%s}", name, wire.TypeName(header.Value()))
	}
	count := 0
	for range wire.Elements(array) {
		count++
	}
	if count > maxCopies {
		return nil, wire.Errorf(wire.PreconditionFailed, "the %s header has %d routing keys, and the limit is %d", name, count, maxCopies)
	}
	return array, nil
}

// encodeProperties is for properties that were decoded, and then given no text that is too long.
func encodeProperties(p *wire.Properties) []byte {
	raw, err := p.Append(nil)
	if err != nil {
		panic(err)
	}
	return raw
}
