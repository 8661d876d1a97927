package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

const (
	adminChannel = 1
	// maxAdminFrameBytes bounds arguments and properties, as the default frame_max does for a client.
	maxAdminFrameBytes = 128 << 10
)

// adminSession is a session with no socket, through which an operator does one thing as a client would.
// It is in no list, and counts against no limit. One goroutine is both its reader and its writer.
type adminSession struct {
	*Session
	life context.Context
	end  context.CancelCauseFunc
	// taken is the outbox's last batch, and unread the rest of it.
	taken, unread []Output
	messages      store.Reader
}

// isOperator reports whether the session is an admin session, or the far end of a tap that an operator has opened.
func (s *Session) isOperator() bool { return s.isAdmin || s.guest != nil && s.guest.operator }

// Describe implements Peer.
func (*adminSession) Describe() admin.Connection { return admin.Connection{} }

// Disconnect implements Peer.
func (r *adminSession) Disconnect(why *wire.Exception) { r.end(why) }

// inSession returns once the outcome of the work, a refusal too, is sure to stand.
func (a actor) inSession(ctx context.Context, vhost string, work func(*adminSession) error) error {
	ctx, cancel := a.whileAlive(ctx)
	defer cancel()
	r := &adminSession{}
	r.life, r.end = context.WithCancelCause(ctx)
	defer r.end(nil)
	err := a.locked(func() error { return a.openSession(r, vhost) })
	if err == nil {
		err = work(r)
		r.Release()
	}
	if _, refused := errors.AsType[*admin.Error](err); refused {
		return a.confirm(ctx, err)
	}
	return err
}

func (a actor) openSession(r *adminSession, vhost string) error {
	v, err := a.findVhost(vhost)
	if err != nil {
		return err
	}
	r.Session = a.newSession(Client{User: a.user, Vhost: vhost, Peer: r}, v)
	r.isAdmin, r.owner.Host = true, a.self
	if a.user == admin.Unrestricted {
		r.allowEverything()
	} else if refusal := r.admit(); refusal != nil {
		return admin.ErrNotAuthorised.Errorf("%s", refusal.Detail)
	}
	r.addChannel(adminChannel)
	a.sessions[r.Session] = struct{}{}
	return nil
}

// send puts the method through the wire format first, which holds it to every limit that a client's is under.
func (r *adminSession) send(m wire.Method) error {
	var frames wire.Encoder
	var encoded bytes.Buffer
	frames.Method(adminChannel, m)
	if err := frames.Flush(&encoded); err != nil {
		return admin.ErrInvalid.Errorf("%v", err)
	}
	frame, err := wire.NewReader(&encoded, maxAdminFrameBytes).Next()
	if err != nil {
		return admin.ErrInvalid.Errorf("the arguments take more than %d bytes", maxAdminFrameBytes)
	}
	m, malformed := new(wire.Decoder).Method(frame.Payload)
	if malformed != nil {
		return admin.ErrInvalid.Errorf("%s", malformed.Detail)
	}
	return r.pauseAfter(r.Method(r.life, adminChannel, m))
}

func (r *adminSession) pauseAfter(refusal *wire.Exception) error {
	if refusal != nil {
		return adminError(refusal)
	}
	r.Pause(r.life)
	return nil
}

// receive returns the next output, which lasts until the next call.
func (r *adminSession) receive() (*Output, error) {
	for len(r.unread) == 0 {
		if r.taken = r.Outbox.Take(r.taken); len(r.taken) > 0 {
			r.unread = r.taken
		} else if err := r.awaitOutput(); err != nil {
			return nil, err
		}
	}
	out := &r.unread[0]
	r.unread = r.unread[1:]
	if closed, refused := out.Method.(*wire.ChannelClose); refused {
		return nil, adminError(closed.Exception())
	}
	return out, nil
}

func (r *adminSession) awaitOutput() error {
	r.engine.mu.Lock()
	dropped := r.Outbox.idle() // as a drain or an eviction does, without a word
	r.engine.mu.Unlock()
	if dropped {
		return cmp.Or(context.Cause(r.life), errNotServing)
	}
	select {
	case <-r.Outbox.Ready():
		return nil
	case <-r.life.Done():
		return context.Cause(r.life)
	}
}

func (r *adminSession) call(m wire.Method) error {
	err := r.send(m)
	if err == nil {
		_, err = r.receive()
	}
	return err
}

// look reads the live topology.
func (r *adminSession) look(at func(*vhost)) {
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	at(r.vhost)
}

// adminError leaves as it is an exception after which the outcome is open.
func adminError(refusal *wire.Exception) error {
	kind := admin.ErrInvalid
	switch refusal.Code {
	case wire.ConnectionForced, wire.InternalError:
		return refusal
	case wire.AccessRefused:
		kind = admin.ErrNotAuthorised
	case wire.NotFound:
		kind = admin.ErrNotFound
	}
	return kind.Errorf("%s", refusal.Detail)
}
